package report

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/schedule"
	"github.com/roost/roost/trainer"
)

func clusterOf(t *testing.T, spec string) *env.Cluster {
	t.Helper()
	nodes, err := env.ParseCluster(spec)
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := env.NewCluster(nodes, nil)
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

func evaluate(t *testing.T, episodes []trainer.Episode, policies ...string) *trainer.Evaluation {
	t.Helper()
	evaluation, err := trainer.Evaluate(t.Context(), episodes, policies, agent.DefaultOptions())
	if err != nil {
		t.Fatal(err)
	}
	return evaluation
}

// fifo runs jobs on one node of four GPUs.
func fifo(t *testing.T, jobs ...env.Job) *trainer.Evaluation {
	t.Helper()
	return evaluate(t, []trainer.Episode{{Name: "few", Cluster: clusterOf(t, "v100=1x4"), Jobs: jobs, Options: env.DefaultOptions()}}, "fifo")
}

func saved(t *testing.T, e *trainer.Evaluation, notes ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "new", "report.html")
	if err := SaveEvaluation(path, e, notes...); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFiguresOfAKnownSchedule(t *testing.T) {
	runs := fifo(t,
		env.Job{Name: "first", GPUs: 4, Duration: 600, Deadline: 600},
		env.Job{Name: "late", Submit: 100, GPUs: 3, Duration: 1000, Deadline: 1200},
		env.Job{Name: "easy", Submit: 200, GPUs: 1, Duration: 100},
	).Results[0].Runs
	expect := func(what string, got, want any) {
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", what, got, want)
		}
	}
	expect("by GPUs", bySize(runs, schedule.SizeClass), []class{{"1 GPU", 1, 0, 0, 500}, {"3 to 4 GPUs", 2, 2, 1, 1050}})
	expect("by time", bySize(runs, timeClass), []class{{"up to 10 min", 2, 1, 0, 550}, {"10 min to 1 h", 1, 1, 1, 1500}})
	at := percentiles(runs)
	expect("percentiles", []float32{at[0], at[50], at[100]}, []float32{500, 600, 1500})
	expect("bars", newTimeline(runs[0], 3).Bars, [][]float64{{0, 0, 6000, 0, 0, 3}, {1, 6000, 10000, 1, 0, 2}, {2, 6000, 1000, 0, 3, 3}})
}

func TestAStoppedJobIsOneJobWithABarForEachStretch(t *testing.T) {
	e := fifo(t, env.Job{Name: "stopped", GPUs: 1, Duration: 600, Deadline: 700})
	runs := e.Results[0].Runs
	job := runs[0].Schedule[0].Job
	runs[0].Schedule = []env.Entry{{Job: job, End: 100, On: []env.GPU{0}}, {Job: job, Start: 400, End: 900, On: []env.GPU{2}}}
	got := []any{bySize(runs, schedule.SizeClass), percentiles(runs)[0], newEpisode(e, 0).Jobs, newTimeline(runs[0], 1).Bars}
	want := []any{[]class{{"1 GPU", 1, 1, 1, 900}}, float32(900), []string{"stopped"}, [][]float64{{0, 0, 1000, markLate + markStopped, 0, 0}, {0, 4000, 5000, 1, 2, 2}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTypicalEpisode(t *testing.T) {
	if got := typicalEpisode([]env.Result{{Cost: 9}, {Cost: 1}, {Cost: 4}}); got != 2 {
		t.Errorf("got episode %d, want the median, 2", got)
	}
}

func TestSizeDoesNotGrowWithTheJobs(t *testing.T) {
	jobs := make([]env.Job, 80_000)
	for i := range jobs {
		jobs[i] = env.Job{Name: fmt.Sprint("job-", i), Submit: 100.5 * float64(i), GPUs: 1 + i%3, Duration: 90, User: fmt.Sprint(i % 5000), Account: fmt.Sprint(i % 2000)}
	}
	e := fifo(t, jobs...)
	e.Results = slices.Repeat(e.Results, len(agent.Names()))
	page, err := os.ReadFile(saved(t, e))
	if err != nil {
		t.Fatal(err)
	}
	if len(page) > 1<<20 || !strings.Contains(string(page), `"total":80000`) {
		t.Errorf("the report of %d policies has %d bytes; want at most 1 MiB, with a word of all 80,000 jobs", len(e.Results), len(page))
	}
}

func TestErrors(t *testing.T) {
	if err := SaveEvaluation("unwritten.html", &trainer.Evaluation{}); err == nil {
		t.Error("an empty evaluation was saved")
	}
	folder := t.TempDir()
	if err := SaveTraining(folder, &trainer.Training{}); err == nil || !strings.Contains(err.Error(), folder) {
		t.Errorf("saving over a folder: got %v, want an error that names it", err)
	}
}
