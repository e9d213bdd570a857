package core

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/journal"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t testing.TB, data string) *Core {
	c := must(New(Config{
		Policy: "packer", Profile: profile.Builtin(), Rules: env.Rules{JCTWeight: env.DefaultJCTWeight, MaxWait: 3600},
		ReportTTL: time.Minute, Data: data, LogSize: journal.MinSize, Log: slog.New(slog.DiscardHandler),
	}))
	t.Cleanup(func() { c.Close() })
	return c
}

// record returns the types of the events that a round adds.
func record(t *testing.T, c *Core, r Round) string {
	t.Helper()
	before, _ := c.Journal().Last()
	if err := c.Record(r); err != nil {
		t.Fatal(err)
	}
	var types []string
	must(c.Journal().Events(before, func(event []byte) bool {
		var header api.Header
		types = append(types, must(&header, json.Unmarshal(event, &header)).Type)
		return true
	}))
	return strings.Join(types, " ")
}

var (
	nodes = []env.Node{{Name: "n", Type: "a100", GPUs: 1}}
	a     = env.Job{Name: "a", GPUs: 1, Duration: 100, Deadline: 150, Exclusive: true}
	b     = env.Job{Name: "b", GPUs: 1, Duration: 5000, Deadline: 5050, Exclusive: true}
)

func TestShadowDecisionsMoveNothing(t *testing.T) {
	c := open(t, "")
	snapshot := env.Snapshot{Nodes: nodes, Pending: []env.Job{a}}
	answer := must(c.Decide(t.Context(), snapshot, 0))
	if last, _ := c.Journal().Last(); last != 1 {
		t.Errorf("deciding alone logged %d events", last-1)
	}
	round := Round{Snapshot: snapshot, Decisions: answer.Decisions, State: answer.State, Shadow: true}
	if first, second := record(t, c, round), record(t, c, round); first != "nodes decision job totals" || second != "" {
		t.Errorf("the round gave %q, and then %q", first, second)
	}
	if report := must(c.Job("a")); report.Status != api.Waiting || !report.Decision.Shadow || report.Decision.Action != api.Start {
		t.Errorf("the job is %+v", report)
	}
	round.Comparisons = []api.Comparison{{Job: "a", Roost: answer.Decisions[0], Actual: api.Outcome{Action: api.Start}, Agrees: true}}
	if got := record(t, c, round); got != "shadow totals" || c.view.Totals.Agreed != 1 {
		t.Errorf("a comparison gave %q and %+v", got, c.view.Totals)
	}
}

func TestAJobPastItsDeadlineIsAtRiskWithNoEstimate(t *testing.T) {
	c := open(t, "")
	snapshot := env.Snapshot{Now: a.Deadline + 1, Nodes: nodes, Running: []env.RunningJob{{Job: a, On: []string{"n:0"}}}, Pending: []env.Job{b}}
	record(t, c, Round{Snapshot: snapshot})
	if c.view.Totals.AtRisk != 1 {
		t.Errorf("%d jobs are at risk, want only the overdue one", c.view.Totals.AtRisk)
	}
}

func TestAWaitingJobMayBeResized(t *testing.T) {
	c, resized := open(t, ""), a
	resized.GPUs, resized.Duration = 2, 50
	for _, job := range []env.Job{a, resized} {
		record(t, c, Round{Snapshot: env.Snapshot{Nodes: nodes, Pending: []env.Job{job}}})
	}
	if report, jobs := must(c.Job("a")), must(c.Trace()); report.GPUs != 2 || len(jobs) != 1 || jobs[0].Duration != 50 {
		t.Errorf("the job is %+v, and the trace %+v", report, jobs)
	}
}

func TestDeparturesAndRisk(t *testing.T) {
	c := open(t, "")
	snapshot := env.Snapshot{Nodes: nodes, Running: []env.RunningJob{{Job: a, On: []string{"n:0"}}}, Pending: []env.Job{b}}
	answer := must(c.Decide(t.Context(), snapshot, 0))
	record(t, c, Round{Snapshot: snapshot, Decisions: answer.Decisions, State: answer.State})
	if c.view.Totals.AtRisk != 1 {
		t.Errorf("b has 50 s to spare and 100 s to wait, and the totals are %+v", c.view.Totals)
	}
	measured := a
	measured.Duration = 120
	record(t, c, Round{Snapshot: env.Snapshot{Now: 999, Nodes: nodes}, Departures: map[string]Departure{"a": {At: 120, Job: &measured}}})
	if totals, jobs := c.view.Totals, must(c.Trace()); totals.Met != 1 || totals.Ended != 1 || len(jobs) != 2 || jobs[0].Duration != 120 {
		t.Errorf("the totals are %+v, and the trace %+v", totals, jobs)
	}

	snapshot.Now = 1000
	record(t, c, Round{Snapshot: snapshot})
	record(t, c, Round{Snapshot: env.Snapshot{Nodes: nodes}})
	if must(c.Job("a")).Status != api.Withdrawn {
		t.Error("a job ended when the clock went back")
	}
}

func TestValues(t *testing.T) {
	data := t.TempDir()
	c := open(t, data)
	record(t, c, Round{Values: map[string][]byte{"gang/a": []byte("1"), "gang/b": []byte("2"), "other": []byte("3")}})
	if c.Put(map[string][]byte{"gang/a": nil}) != nil || c.Put(map[string][]byte{"": {}}) == nil {
		t.Error("a deletion was refused, or an empty key taken")
	}
	c.Close()
	if got := must(open(t, data).Values("gang/")); len(got) != 1 || string(got["gang/b"]) != "2" {
		t.Errorf("got %q", got)
	}
}

func TestALogOfVersion1(t *testing.T) {
	data := t.TempDir()
	stored := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("testdata/v1.db.gz")))))))
	if err := os.WriteFile(filepath.Join(data, journal.FileName), stored, 0o600); err != nil {
		t.Fatal(err)
	}
	c := open(t, data)
	state, seq, err := c.State(false)
	if err != nil || seq != must(c.Journal().Events(0, func([]byte) bool { return true })) {
		t.Fatal(seq, err)
	}
	for _, part := range []string{`"now":100`, `"name":"n"`, `"job":"b","status":"running"`, `"deadlines_met":1`} {
		if !bytes.Contains(state, []byte(part)) {
			t.Errorf("%s lacks %s", state, part)
		}
	}
	if ended := must(c.Job("a")); ended.End != 100 || ended.Decision.Action != api.Start || ended.Request.Duration != 100 {
		t.Errorf("the job that ended is %+v", ended)
	}
}

// Whatever the body, a request is refused with a message, or else answered,
// encoded and recorded without the policy failing.
func FuzzRequest(f *testing.F) {
	const cluster = `{"now":4000,"nodes":[{"name":"n","gpu_type":"a100","gpus":4,"unavailable":[3]},{"name":"m","gpu_type":"t4","gpus":2,"gpu_memory":9000}],`
	f.Add(cluster + `"running":[{"job":"a","model":"BERT","gpus":1,"steps":9,"on":["n:0"]}],"pending":[{"job":"b","submit":990,"model":"A2C","gpus":1,"steps":50,"deadline":4e3,"weight":2}]}`)
	f.Add(cluster + `"running":[{"job":"a","gpus":1,"duration":0,"sliced":true,"share":2,"used":5,"on":["m:0"]}],"pending":[{"job":"b","gpus":1,"fraction":0.5,"run_times":{"t4":5}}]}`)
	f.Add(cluster + `"pending":[{"job":"b","model":"x","gpus":4,"min_gpus":2,"max_gpus":6,"pod_gpus":2,"mixed":true,"steps":1,"gradient_mb":9,"sync":"ps","nodes":["n","m"]}],"time_limit":1}`)
	f.Add(cluster + `"pending":[{"job":"b","gpus":1,"duration":1e-9,"submit":-1e12}],"history":{"jobs":1,"typical":{"ideal":0},"worth":{"t4":0}}}`)
	f.Add(cluster + `"running":[{"job":"a","gpus":1,"user":"u","start":-1e12,"on":["n:0"]}],"pending":[{"job":"b","gpus":2,"account":"x","name":"s-1","limit":60,"restart":"never"}]}`)
	f.Add(cluster + `"running":[{"job":"a","gpus":2,"min_gpus":1,"duration":9e4,"restart":9,"progress":{"stops":1,"held":5,"done":4},"on":["m:0","m:1"]}],` +
		`"pending":[{"job":"b","gpus":2,"duration":60,"deadline":4100,"restart":0}],"stopping":[{"job":"b","on":["n:0"]}]}`)
	f.Add(`{"gpus":[{"index":0,"memory_used":1200,"utilisation":0.4,"healthy":true}]}`)
	c := open(f, "")
	f.Fuzz(func(t *testing.T, body string) {
		c.decider.Failed = func(err error) { t.Error(err) }
		if gpus, err := api.ReadReport([]byte(body)); err == nil && c.Report("other", gpus) != nil {
			t.Error("a valid report was refused")
		}
		request, err := api.ReadRequest([]byte(body))
		var answer *api.Answer
		if err == nil {
			answer, err = c.DecideRound(t.Context(), Round{Snapshot: request.Snapshot, Stopping: request.Stopping}, 0)
		}
		if err != nil {
			if !strings.Contains(err.Error(), ": ") {
				t.Errorf("the error %q names no place", err)
			}
			return
		}
		must(json.Marshal(answer))
		stops := len(slices.DeleteFunc(slices.Clone(answer.Decisions), func(d api.Decision) bool { return d.Action != api.Stop }))
		if len(answer.Decisions) != len(request.Pending)+2*stops {
			t.Errorf("%d decisions for %d jobs", len(answer.Decisions), len(request.Pending))
		}
		if err := c.Record(Round{Snapshot: request.Snapshot, Decisions: answer.Decisions, State: answer.State}); err != nil {
			t.Error(err)
		}
		for _, job := range request.Pending {
			if err := trace.Write(io.Discard, []env.Job{job}); err != nil {
				t.Error(err)
			}
		}
	})
}
