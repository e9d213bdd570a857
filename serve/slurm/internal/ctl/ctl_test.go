package ctl

import (
	"fmt"
	"strings"
	"testing"
)

func TestListsOfTasks(t *testing.T) {
	for list, want := range map[string]string{
		"0": "[3_[0-0]]", "1-1000%5": "[3_[1-1000]]", "1-5:2,6,9-10": "[3_[1-1,3-3,5-6,9-10]]",
		"1,2,...": "error", "5-1": "error", "2,1": "error", "1-9999999999": "error", "1-5:0": "error",
	} {
		tasks, err := readTasks(list)
		got := fmt.Sprint((&Job{Array: 3, Tasks: tasks}).Selectors())
		if err != nil {
			got = "error"
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", list, got, want)
		}
	}
}

func TestLongestLineFitsInScontrol(t *testing.T) {
	tasks, _ := readTasks("3990000-4000000:2")
	named := 0
	for _, selector := range (&Job{Array: 67_000_000, Tasks: tasks}).Selectors() {
		line, err := (&Change{Job: selector, Begin: 1, Nodes: []string{}, AdminComment: new(strings.Repeat("x", 1500))}).line()
		if err != nil || len(line) >= 4096 {
			t.Fatalf("%d bytes: %v", len(line), err)
		}
		named += strings.Count(selector, "-")
	}
	if named != len(tasks) {
		t.Errorf("%d of %d tasks are named", named, len(tasks))
	}
}

func TestNoTextBecomesACommand(t *testing.T) {
	for _, c := range []Change{
		{Job: "1", AdminComment: new("a Priority=0")},
		{Job: "1", AdminComment: new(`"a" Priority=0 "b"`)},
		{Job: "1", AdminComment: new("\"a\nhold 2\"")},
		{Job: "1", AdminComment: new("\"a\tb\"")},
		{Job: "1", Nodes: []string{"a Priority=0"}},
		{Job: "1 2", Requeue: true},
	} {
		if line, err := c.line(); err == nil {
			t.Errorf("scontrol would get %q", line)
		}
	}
}

func TestOnlyRefusalsOfAllJobsFailTheCall(t *testing.T) {
	for stderr, want := range map[string]string{
		"Job is no longer pending execution for job 1\nInvalid job id specified for job 9":                       "0 false",
		"Requested node configuration is not available for job 3_1\n3_[4-9]: Requested operation is disabled":    "2 false",
		"Unable to contact slurm controller (connect failure) for job 1":                                         "0 true",
		"scontrol: error: resolve_ctls_from_dns_srv: res_nsearch error\nscontrol: fatal: Could not establish it": "0 true",
	} {
		if refused, err := sortRefusals(stderr); fmt.Sprint(len(refused), err != nil) != want {
			t.Errorf("%s: %v, %v", stderr, refused, err)
		}
	}
}
