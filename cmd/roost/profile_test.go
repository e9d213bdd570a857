package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
)

const sampleProfile = "../../env/profile/testdata/gavel.json"

func showProfile(args ...string) (string, error) {
	var out strings.Builder
	root := rootCommand()
	root.SetArgs(append([]string{"profile"}, args...))
	root.SetOut(&out)
	err := root.Execute()
	return strings.Join(strings.Fields(out.String()), " "), err
}

func TestProfileMarksWhatWasNotMeasured(t *testing.T) {
	for want, args := range map[string][]string{
		"modelled, not measured":       {},
		"1 Large - 0.50 2 Small 1.00":  {"--profile", sampleProfile, "--pairs", "V100"},
		"MiB Large ~":                  {sampleProfile, "--gpus", "2"},
		"Small 12.5 - Mean absolute e": {"--profile", sampleProfile, "--gpus", "2", "--spread"},
	} {
		if out, err := showProfile(args...); err != nil || !strings.Contains(out, want) {
			t.Errorf("%v gives %q, %v; want %q", args, out, err, want)
		}
	}
	if _, err := showProfile("--pairs", "k80"); err == nil || !strings.Contains(err.Error(), `no type "k80"`) {
		t.Errorf("an unknown type gives %v", err)
	}
}

func TestProfileConvertsWithoutChange(t *testing.T) {
	converted := filepath.Join(t.TempDir(), "profile.yaml")
	view := []string{"--json", "--gpus", "2", "--pairs", "v100", "--profile"}
	before, err := showProfile(append(view, sampleProfile, "--predict-pairs", "--save-profile", converted)...)
	if err != nil || !json.Valid([]byte(before)) {
		t.Fatalf("got %q, %v", before, err)
	}
	if after, err := showProfile(append(view, converted)...); err != nil || after != before {
		t.Errorf("before: %s\nafter: %s, %v", before, after, err)
	}
}
