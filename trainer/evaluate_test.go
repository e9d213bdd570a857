package trainer

import (
	"encoding/csv"
	"math"
	"os"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/internal/shareddata"
)

func TestAPolicysResultDoesNotDependOnItsCompany(t *testing.T) {
	options := env.DefaultOptions()
	options.EstimateError = 0.5
	cluster := must(env.NewCluster(must(env.ParseCluster(trace.DefaultCluster)), nil))
	episodes := must(GeneratedEpisodes(cluster, 3, options, 1))
	run := func(policies ...string) []Summary {
		results := must(Evaluate(t.Context(), episodes, policies, agent.DefaultOptions())).Results
		for i := range results {
			results[i].Runs = nil
		}
		return results
	}
	alone, together := run("sjf"), run("packer", "fifo", "sjf")
	if !reflect.DeepEqual(alone[0], together[2]) {
		t.Errorf("alone %+v, together %+v", alone[0], together[2])
	}
	if want := together[2].Cost - together[0].Cost; math.Abs(alone[0].VsPacker.Mean-want) > 1e-12 {
		t.Errorf("the difference from the packer is %v, not %v", alone[0].VsPacker.Mean, want)
	}
}

func TestFIFOMatchesTheExactReference(t *testing.T) {
	traces := must(trace.Load(shareddata.Path(t, "data/gavel/traces/ed69ec.trace"), trace.Options{}))
	episodes, _ := TraceEpisodes(gavelCluster(t, "v100=4x8"), traces, env.DefaultOptions())
	schedule := must(Evaluate(t.Context(), episodes, []string{"fifo"}, agent.DefaultOptions())).Results[0].Runs[0].Schedule

	file := must(os.Open(shareddata.Path(t, "data/gavel/reference/ed69ec_fifo_32v100.csv")))
	defer file.Close()
	rows := must(csv.NewReader(file).ReadAll())
	column := slices.Index(rows[0], "exact_event_jct_s")
	if len(schedule) != 951 || len(rows) != 952 {
		t.Fatalf("%d jobs against %d", len(schedule), len(rows)-1)
	}
	for i, e := range schedule {
		if want := must(strconv.ParseFloat(rows[1+i][column], 64)); math.Abs(e.End-e.Job.Submit-want) > 0.1 {
			t.Errorf("job %s has a JCT of %.3f, not %.3f", e.Job.Name, e.End-e.Job.Submit, want)
		}
	}
}

func TestValidationIsHeldOut(t *testing.T) {
	cluster := must(env.NewCluster(must(env.ParseCluster(trace.DefaultCluster)), nil))
	long := Episode{Name: "long", Cluster: cluster, Jobs: must(trace.Generate(trace.Workload{Jobs: 7000}, 1))}
	train, valid, notes, err := Split([]Episode{long}, nil, 1)
	if err != nil || len(train) < 2 || len(valid) == 0 || len(notes) == 0 {
		t.Fatalf("%d and %d episodes, notes %q, error %v", len(train), len(valid), notes, err)
	}
	trained := map[string]bool{}
	for _, e := range train {
		for _, job := range e.Jobs {
			trained[job.Name] = true
		}
	}
	for _, e := range valid {
		if slices.ContainsFunc(e.Jobs, func(job env.Job) bool { return trained[job.Name] }) {
			t.Fatalf("%s holds a training job", e.Name)
		}
	}
}

func TestVariedEpisodesKeepTheirRules(t *testing.T) {
	original := smallProblems()
	for i := range original {
		original[i].Options.HiddenRunTimes, original[i].Options.FairShare = true, &env.FairShare{}
	}
	train, _, err := Vary(original, original, 1)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range train {
		if e.Options.EstimateError > 0 || !e.Options.HiddenRunTimes || e.Options.FairShare == nil {
			t.Fatalf("%s has the options %+v", e.Name, e.Options)
		}
	}
}

func TestVariedEpisodesAreValidAndLeaveTheOriginalsAlone(t *testing.T) {
	original := smallProblems()
	train, valid, err := Vary(original, original, 1)
	if err != nil || len(train) <= len(original) || len(valid) <= len(original) {
		t.Fatalf("%d and %d episodes, error %v", len(train), len(valid), err)
	}
	if _, err := gymsOf(t.Context(), slices.Concat(train, valid)); err != nil {
		t.Error(err)
	}
	for i, fresh := range smallProblems() {
		if !reflect.DeepEqual(fresh.Jobs, original[i].Jobs) {
			t.Errorf("episode %d changed", i)
		}
	}
}
