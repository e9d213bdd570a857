package outages

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/table"
)

// firstOfMarch is 2024-03-01 00:00 UTC.
const firstOfMarch = 1709251200

func read(t *testing.T, text string, origin float64) ([]env.Outage, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "down.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cluster, err := env.NewCluster([]env.Node{{Name: "a", Type: "v100", GPUs: 1}, {Name: "b", Type: "v100", GPUs: 1}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	file, err := Load(path, table.Locale{})
	if err != nil {
		return nil, err
	}
	return file.On(cluster, []env.Job{{}}, origin)
}

func TestSpellingsOfTheSameOutages(t *testing.T) {
	want := []env.Outage{{Node: "a", Down: 3600, Up: 5400}, {Node: "b", Down: 7200, Up: math.Inf(1)}}
	for _, text := range []string{
		"node,down,up\na,3600,5400\nb,7200,\n",
		"Outages\r\n\r\nUp (h);Node;Down (h)\r\n1,5;a;1\r\nnever;b;2\r\n",
		"node,down,up\na,2024-03-01 01:00,2024-03-01T02:30:00+01:00\nb,1 Mar 2024 2:00,\n",
		"node,down,up\na,1709254800,1709256600000\nb,1709258400,\n",
		"NodeName|TimeStart|TimeEnd|Reason\na|2024-03-01T01:00:00|2024-03-01T01:30:00|fan\nb|2024-03-01T02:00:00|Unknown|ECC\n",
	} {
		if got, err := read(t, text, firstOfMarch); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	for rows, want := range map[string]string{
		",1,2":                   "down.csv:2: node: the row names no node",
		"a,,2":                   "down.csv:2: down: the row does not say when",
		"a,soon,2":               `down.csv:2: down: "soon" is neither a number nor a date`,
		"a,3600,600":             `down.csv:2: up: "600" is before the node goes down`,
		"a,1e30,":                `down.csv:2: down: "1e30" is out of range`,
		"a,1,2\nb,2024-03-01,":   "down.csv:3: down: at \"2024-03-01\" the file mixes",
		"a,1,2\nc,1,2":           `down.csv:3: the cluster has no node "c"`,
		"a,2024-03-01 09:00:00,": "down.csv:2: the outages have dates and the jobs have none",
	} {
		if _, err := read(t, "node,down,up\n"+rows+"\n", 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", rows, err, want)
		}
	}
	if _, err := read(t, "node,down,up\na,45352.5,45353\n", firstOfMarch); err == nil || !strings.Contains(err.Error(), "serial date") {
		t.Errorf("with a spreadsheet's days: %v", err)
	}
	if _, err := read(t, "node,down\na,1\n", 0); err == nil || !strings.Contains(err.Error(), "node, down and up") {
		t.Errorf("without the column up: %v", err)
	}
}
