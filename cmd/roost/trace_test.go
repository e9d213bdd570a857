package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// runTrace returns the results, and the notes followed by any error.
func runTrace(args ...string) (results, messages string) {
	var out, notes strings.Builder
	root := rootCommand()
	root.SetArgs(append([]string{"trace"}, args...))
	root.SetOut(&out)
	root.SetErr(&notes)
	if err := root.Execute(); err != nil {
		notes.WriteString("error: " + err.Error())
	}
	return out.String(), notes.String()
}

func TestTraceCommands(t *testing.T) {
	dump := "JobID|Submit|ElapsedRaw|AllocTRES\n0|2024-01-01T00:00:00|60|cpu=1\n"
	for i := range 40 {
		dump += fmt.Sprintf("%d|2024-01-01T00:%02d:00|30|gres/gpu=1\n", i+1, i)
	}
	dir := t.TempDir()
	path := filepath.Join(dir, "sacct.txt")
	if err := os.WriteFile(path, []byte(dump), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args              []string
		results, messages string
	}{
		{[]string{"convert", path}, "job,submit,gpus,duration,deadline\n1,0,1,30,\n2,60,1,30,\n", "kept 40 of 41 rows"},
		{[]string{"stats", "--trace", path}, "jobs  ", "warning: nothing would ever queue"},
		{[]string{"episodes", path, "--jobs", "6", "--load", "2", "--deadlines", "0", "--out", dir}, "wrote 4 training, 1 validation and 1 test", "from 2 to 2"},
		{[]string{"stats", filepath.Join(dir, "train"), "--json"}, `{"episodes":4,"jobs":24,"deadlines":0,`, ""},
		{[]string{"episodes", path, "--out", dir}, "", "train is not empty"},
		{[]string{"episodes", path, "--split", "5"}, "", "error: --split takes three numbers"},
		{[]string{"convert"}, "", "error: name the trace"},
		{[]string{"covert"}, "", "error: unknown command"},
	} {
		if results, messages := runTrace(c.args...); !strings.HasPrefix(results, c.results) || !strings.Contains(messages, c.messages) {
			t.Errorf("%v gives\n%s%s", c.args, results, messages)
		}
	}
}
