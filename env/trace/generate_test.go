package trace

import (
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func clusterOf(spec string, speeds *profile.Profile) *env.Cluster {
	return must(env.NewCluster(must(LoadCluster(spec)), speeds))
}

func TestASeedRepeats(t *testing.T) {
	a, b, other := must(Generate(Workload{}, 1)), must(Generate(Workload{}, 1)), must(Generate(Workload{}, 2))
	if len(a) != 200 || !reflect.DeepEqual(a, b) || reflect.DeepEqual(a, other) {
		t.Errorf("%d jobs; same seed equal: %v; other seed equal: %v", len(a), reflect.DeepEqual(a, b), reflect.DeepEqual(a, other))
	}
	checkRoundTrip(t, a)
}

func TestGeneratedJobsFitAndGiveTheLoad(t *testing.T) {
	odd := must(profile.New(profile.Table{Speeds: []profile.Speed{{Model: "m", Type: "x", GPUs: 3, Steps: 0.001}}}))
	for spec, speeds := range map[string]*profile.Profile{DefaultCluster: nil, "t4=1x1": nil, "a100=3x2,k80=1x8": nil, "x=2x4": odd} {
		c := clusterOf(spec, speeds)
		jobs := must(Generate(Workload{Jobs: 300, Load: 0.9, Nodes: c.Nodes(), Profile: speeds}, 3))
		s := Describe([]Trace{{Jobs: jobs}}, c)
		if s.Jobs != 300 || math.Abs(s.Load-0.9) > 1e-3 || s.Predicted+s.Hopeless+len(s.Warnings) > 0 {
			t.Errorf("%s: %+v", spec, s)
		}
	}
}

func TestGeneratedWorkHasBurstsTailsGangsAndDeadlines(t *testing.T) {
	jobs := must(Generate(Workload{Jobs: 5000}, 1))
	s := Describe([]Trace{{Jobs: jobs}}, clusterOf(DefaultCluster, nil))
	var squares float64
	for i := range jobs[1:] {
		gap := (jobs[i+1].Submit - jobs[i].Submit) / (s.Span / 5000)
		squares += gap * gap / 5000
	}
	// Poisson arrivals would give squares of 2.
	if squares < 3 || s.P99Ideal < 15*s.MedianIdeal || s.Sizes[8] < 50 || s.Sizes[1] < 3000 || s.Deadlines < 3400 || s.Deadlines > 3600 {
		t.Errorf("squared gaps %.1f; %+v", squares, s)
	}
}

// quickest starts whatever would end soonest on GPUs of its own.
func quickest(s *env.State) env.Decision {
	candidates := s.Candidates()
	best := &candidates[len(candidates)-1]
	for i, c := range candidates {
		if c.Job != nil && c.Partner == nil && (best.Job == nil || c.RunTime < best.RunTime) {
			best = &candidates[i]
		}
	}
	return env.Decision{Action: s.Action(best)}
}

func TestJobsQueueAtTheDefaultLoad(t *testing.T) {
	c := clusterOf(DefaultCluster, nil)
	for seed := range uint64(20) {
		gym := must(env.NewGym(c, must(Generate(Workload{}, seed)), env.DefaultOptions()))
		waited := 0
		for _, entry := range must(gym.Play(env.PolicyFunc(quickest), seed)).Schedule {
			if entry.Start > entry.Job.Submit {
				waited++
			}
		}
		if waited < 10 {
			t.Errorf("seed %d: only %d of 200 jobs wait", seed, waited)
		}
	}
}

func TestGenerateRefusesWhatCannotBe(t *testing.T) {
	for want, w := range map[string]Workload{
		"jobs: -1":       {Jobs: -1},
		"load: NaN":      {Load: math.NaN()},
		"too low":        {Load: 1e-30},
		"same GPU types": {Nodes: []env.Node{{Name: "n", Type: "abacus", GPUs: 1}}},
	} {
		if _, err := Generate(w, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func BenchmarkGenerate(b *testing.B) {
	w := Workload{Profile: profile.Builtin()}
	for seed := uint64(0); b.Loop(); seed++ {
		must(Generate(w, seed))
	}
}
