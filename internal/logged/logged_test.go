package logged

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/roost/roost/agent/classic"
	"github.com/roost/roost/env"
)

var cluster, _ = env.NewCluster([]env.Node{{Name: "n", Type: "v100", GPUs: 4}}, nil)

func play(t *testing.T, jobs []env.Job) env.Result {
	t.Helper()
	gym, err := env.NewGym(cluster, jobs, env.DefaultOptions())
	if err != nil {
		t.Fatal(err)
	}
	result, err := gym.Play(classic.FIFO(), 1)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestTheLogOfARunScoresAsTheGymDoes(t *testing.T) {
	jobs := make([]env.Job, 40)
	for i := range jobs {
		submit := 50 * float64(i)
		jobs[i] = env.Job{Name: fmt.Sprint(i), Submit: submit, GPUs: 1 + i%4, Duration: float64(30 + i*37%200), Weight: float64(1 + i%3), Deadline: submit + 600}
	}
	played := play(t, jobs)
	for i, e := range played.Schedule {
		jobs[i].Start = new(e.Start)
	}
	figures := func(r env.Result) []float64 {
		return []float64{r.Cost, r.MeanJCT, r.WeightedJCT, r.LongestWait, r.Utilisation, r.Fairness, float64(r.Late), float64(r.Deadlines), r.MeanTardiness, r.Energy, r.Terms.Slowdown}
	}
	got, want := figures(Score(jobs, played, cluster, env.DefaultObjective())), figures(played)
	for i := range want {
		if want[i] == 0 || math.Abs(got[i]-want[i]) > 1e-6 {
			t.Fatalf("got %v, want %v, and none zero", got, want)
		}
	}
}

func TestAFewJobsMayLackAStart(t *testing.T) {
	for lacking, want := range map[int]string{0: "", 2: "", 3: `3 of 200 jobs lack a start beside a duration, the first "0"`, 200: "no job has a start"} {
		jobs := make([]env.Job, 200)
		for i := range jobs {
			jobs[i] = env.Job{Name: fmt.Sprint(i), Duration: 10}
			if i >= lacking {
				jobs[i].Start = new(0.0)
			}
		}
		missing, err := Check(jobs)
		if missing != lacking || (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%d lack a start: got %d and %v", lacking, missing, err)
		}
	}
}

func TestABriefOverlapIsNoPeak(t *testing.T) {
	job := &env.Request{Job: env.Job{GPUs: 8}}
	for start, want := range map[float64]float64{9995: 8, 9000: 16} {
		if got := Peak([]env.Entry{{Job: job, End: 10_000}, {Job: job, Start: start, End: 20_000}}); got != want {
			t.Errorf("where the second job starts at %v, the peak is %v, not %v", start, got, want)
		}
	}
}
