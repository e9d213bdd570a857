package accounts

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/roost/roost/env"
)

func load(t *testing.T, text string) (*env.FairShare, []string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "accounts.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestATableReadsAlikeHoweverItIsSaved(t *testing.T) {
	want := &env.FairShare{Weights: map[string]float64{"vision": 2.5, "speech": 1}, Quotas: map[string]int{"speech": 8}}
	for _, text := range []string{
		"account,weight,quota\nvision,2.5,\nspeech,,8\n",
		"\ufeffOur teams\r\n\r\nQuota;Team;Weight\r\nunlimited;vision;2,5\r\n;;\r\n8; speech ;1\r\n",
		"Account|Share|max_gpus\nvision|2.5|none\nspeech|1|8\n",
	} {
		if got, _, err := load(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q reads as %+v, %v", text, got, err)
		}
	}
}

func TestAMisspeltColumnGetsANote(t *testing.T) {
	if _, notes, err := load(t, "account,weight,qouta\na,1,8\n"); err != nil || len(notes) != 1 || !strings.Contains(notes[0], `"qouta"`) {
		t.Errorf("notes %q, error %v", notes, err)
	}
}

func TestErrorsNameThePlaceAndTheCause(t *testing.T) {
	for text, want := range map[string][]string{
		"account,weight\na,1\na,2\n": {":3", "repeated from line 2"},
		"account,weight\na,0\n":      {":2", "weight", "0 is not between"},
		"account,weight\na,heavy\n":  {":2", "heavy"},
		"account,weight\n,2\n":       {":2", "names no account"},
		"account,quota\na,-1\n":      {":2", "leave it empty"},
		"account,quota\na,1.5\n":     {":2", "1.5"},
		"account,quota\n":            {"no accounts"},
		"job,gpus\na,1\n":            {"not a table of accounts"},
	} {
		_, _, err := load(t, text)
		for _, part := range want {
			if err == nil || !strings.Contains(err.Error(), part) {
				t.Errorf("%q: the error is %v, and should say %q", text, err, part)
			}
		}
	}
}
