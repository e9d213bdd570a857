package trace

import (
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/internal/shareddata"
)

// steady returns n jobs of 100 s on one GPU, one every gap seconds.
func steady(n int, gap float64) []Trace {
	jobs := make([]env.Job, n)
	for i := range jobs {
		jobs[i] = env.Job{Name: fmt.Sprintf("%05d", i), Submit: float64(i) * gap, GPUs: 1, Duration: 100}
	}
	return []Trace{{Name: "log", Jobs: jobs}}
}

func names(episodes []Trace) (all []string) {
	for _, episode := range episodes {
		for _, job := range episode.Jobs {
			all = append(all, job.Name)
		}
	}
	return all
}

func TestSetsFollowEachOtherInTime(t *testing.T) {
	c, log := clusterOf("v100=1x4", nil), steady(2000, 1000)
	for _, r := range []Recipe{{Jobs: 100}, {Jobs: 100, Train: 50, Valid: 20, Test: 20}} {
		e := must(Cut(log, c, r, 1))
		train, valid, test := names(e.Train), names(e.Valid), names(e.Test)
		if slices.Max(train) >= slices.Min(valid) || slices.Max(valid) >= slices.Min(test) {
			t.Errorf("%+v: the sets overlap", r)
		}
		if r.Train == 0 && !slices.Equal(slices.Concat(train, valid, test), names(log)) {
			t.Error("end to end, the episodes are not the trace")
		}
		if r.Train > 0 && len(e.Train) != 50 || !reflect.DeepEqual(e, must(Cut(log, c, r, 1))) {
			t.Errorf("%+v: %d episodes, or the seed does not repeat", r, len(e.Train))
		}
		for _, episode := range e.Train {
			if s := Describe([]Trace{episode}, c); s.Load < 0.7 || s.Load > 1.3 || s.Deadlines < 50 || s.Hopeless > 0 {
				t.Errorf("%+v", s)
			}
		}
		if !strings.Contains(strings.Join(e.Notes, "\n"), "deadlines are drawn") {
			t.Errorf("notes: %q", e.Notes)
		}
	}
	if !reflect.DeepEqual(log, steady(2000, 1000)) {
		t.Error("Cut changed its input")
	}
}

func TestRealDeadlinesKeepTheirSlackAndMisfitsAreNoted(t *testing.T) {
	log := steady(21, 1000)
	log[0].Jobs[0].GPUs, log[0].Jobs[2].Deadline = 64, 2300
	e := must(Cut(log, clusterOf("v100=1x4", nil), Recipe{Test: 1, Longest: 50}, 1))
	jobs := e.Test[0].Jobs
	if deadlines, seconds := totals(jobs); deadlines != 1 || math.Abs(seconds-20*50) > 1e-6 || math.Abs(jobs[1].Deadline-jobs[1].Submit-150) > 1e-3 {
		t.Errorf("got %+v", jobs)
	}
	for _, want := range []string{"left out 1 job that the cluster cannot run", "clipped the ideal time of 20 jobs", "too short"} {
		if !strings.Contains(strings.Join(e.Notes, "\n"), want) {
			t.Errorf("%q lacks %q", e.Notes, want)
		}
	}
}

func TestCutRefusesWhatCannotBe(t *testing.T) {
	for want, r := range map[string]Recipe{
		"too few": {}, "jobs:": {Jobs: 1}, "load:": {MinLoad: 2}, "10 million": {Train: 1e6}, "deadlines:": {Deadlines: 70}, "shortest:": {Shortest: 2, Longest: 1},
	} {
		if _, err := Cut(steady(3, 1), clusterOf("v100=1x4", nil), r, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSavedEpisodesLoadAndAreNotOverwritten(t *testing.T) {
	e, dir := must(Cut(steady(100, 5), clusterOf("v100=1x4", nil), Recipe{Jobs: 10}, 1)), t.TempDir()
	if err := e.Save(dir); err != nil {
		t.Fatal(err)
	}
	if back := must(Load(filepath.Join(dir, "train"), Options{})); len(back) != 7 || !reflect.DeepEqual(back[6].Jobs, e.Train[6].Jobs) {
		t.Errorf("got %d episodes", len(back))
	}
	if err := e.Save(dir); err == nil {
		t.Error("saved over the old episodes")
	}
}

func TestStats(t *testing.T) {
	c := clusterOf("v100=1x4", nil)
	for gap, want := range map[float64]string{1000: "nothing would ever queue", 20: "", 2: "the queue only grows"} {
		s := Describe(steady(101, gap), c)
		warnings := strings.Join(s.Warnings, "\n")
		if math.Abs(s.Load-101/(4*gap)) > 1e-9 || s.Peak != math.Ceil(100/gap) || !strings.Contains(warnings, want) || (want == "") != (warnings == "") {
			t.Errorf("gap %v: %+v", gap, s)
		}
	}
}

func TestTheBenchmarksRecipe(t *testing.T) {
	c := clusterOf("v100=2x8,p100=2x8,k80=2x8", must(profile.Load(shareddata.Path(t, "data/gavel/simulation_throughputs.json.gz"))))
	raw := must(Load(shareddata.Path(t, "data/gavel/traces/0e4a51.trace"), Options{}))
	ours := must(Cut(raw, c, Recipe{Train: 30, KnownOnly: true, Shortest: 60, Longest: 48 * 3600}, 1)).Train
	for _, episode := range append(ours, must(Load(shareddata.Path(t, "bench/valid"), Options{}))...) {
		s := Describe([]Trace{episode}, c)
		if s.Jobs != 200 || s.Predicted > 0 || s.Load < 0.699 || s.Load > 1.301 || s.P99Ideal > 48*3600+5 {
			t.Errorf("%s: %+v", episode.Where(episode.Jobs[0].Name), s)
		}
	}
}
