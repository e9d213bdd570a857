package env_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/roost/roost/env"
)

// trial takes so many seconds on a fast GPU of its own.
func trial(name string, seconds float64, accuracy ...float64) env.Job {
	return env.Job{Name: name, Model: "m", GPUs: 1, Steps: 10 * seconds, Sliced: true, Accuracy: accuracy}
}

// together starts the waiting jobs on one GPU, with these shares.
func together(t *testing.T, gym *env.Gym, shares ...float64) *env.State {
	t.Helper()
	s := gym.Reset(1).State
	for _, share := range shares {
		a := startOn(t, s, "a:0")
		a.Share = share
		perform(t, gym, a)
	}
	return s
}

func perform(t *testing.T, gym *env.Gym, a env.Action) env.Step {
	t.Helper()
	step, err := gym.Step(a)
	succeed(t, err)
	return step
}

func waitToTheEnd(t *testing.T, gym *env.Gym) env.Result {
	t.Helper()
	for !perform(t, gym, env.Action{}).Done() {
	}
	result, err := gym.Result()
	succeed(t, err)
	return result
}

func TestSlicesEndWhenExpected(t *testing.T) {
	gym := roundGym(t, env.DefaultOptions(), trial("x", 100), trial("y", 100), trial("z", 10))
	s := together(t, gym, 3, 1, 1)
	// By 50, x has done 30 and y 10. x then has 3/4 of the GPU, and y the rest.
	want := []float64{50 + 70/0.75, 210, 50}
	for i, name := range []string{"x", "y", "z"} {
		wantNear(t, "the expected end of "+name, runNamed(t, s, name).End, want[i])
	}
	wantNear(t, "the time at which the node drains", s.Drained(0), 210)
	projected := gym.Cost()
	result := waitToTheEnd(t, gym)
	for i, e := range result.Schedule {
		wantNear(t, "the end of "+e.Job.Name, e.End, want[i])
	}
	wantNear(t, "the projected cost", projected, result.Cost)
}

func TestResliceWhileJobsRun(t *testing.T) {
	gym := roundGym(t, env.DefaultOptions(), trial("x", 100), trial("y", 100))
	s := together(t, gym, 0, 0)
	perform(t, gym, env.Action{Until: 40})
	wantNear(t, "the time of waking", s.Now(), 40)
	reslice := env.Action{Kind: env.Reslice, Job: runNamed(t, s, "y").Job, On: []env.GPU{1}, Share: 4}
	wantError(t, s.Check(reslice), "not a sliced job that runs on that GPU")
	reslice.On[0] = 0
	for _, share := range []float64{-1, 1e10, math.NaN()} {
		wantError(t, s.Check(env.Action{Kind: env.Reslice, Job: reslice.Job, On: reslice.On, Share: share}), "share")
	}
	perform(t, gym, reslice)
	perform(t, gym, env.Action{Until: 90})
	for _, s := range []*env.State{s, throughJSON(t, s)} {
		y := runNamed(t, s, "y")
		wantNear(t, "y's share", y.Share, 4)
		wantNear(t, "what y has used", s.Used(y), 20+40)
		wantNear(t, "what y has left", s.Remaining(y), 40)
		wantNear(t, "y's end", y.End, 140)
		wantNear(t, "what x has used", s.Used(runNamed(t, s, "x")), 20+10)
	}
	schedule := waitToTheEnd(t, gym).Schedule
	wantNear(t, "x's end", schedule[0].End, 200)
	wantNear(t, "y's end", schedule[1].End, 140)
}

func TestFractions(t *testing.T) {
	fraction := func(name string, share float64) env.Job {
		return env.Job{Name: name, Model: "m", GPUs: 1, Steps: 100, Fraction: share}
	}
	measured := env.Job{Name: "measured", Model: "m", GPUs: 1, Duration: 30, Fraction: 0.25}
	gym := roundGym(t, env.DefaultOptions(), fraction("half", 0.5), fraction("quarter", 0.25), measured, fraction("tenth", 0.1))
	// The tenth finds the GPU full until the half ends. Nobody speeds up.
	for i, e := range playOn(t, gym, "a:0", "a:0", "a:0", "a:0").Schedule {
		wantNear(t, "the end of "+e.Job.Name, e.End, []float64{20, 40, 30, 20 + 100}[i])
	}
	restored := throughJSON(t, together(t, gym, 0, 0, 0))
	wantNear(t, "the quarter's end in a snapshot", runNamed(t, restored, "quarter").End, 40)
	wantNear(t, "the measured job's end in a snapshot", runNamed(t, restored, "measured").End, 30)
	wantError(t, restored.Check(startOn(t, restored, "a:0")), "no room")
}

func TestWhoMayShareAGPU(t *testing.T) {
	slice := func(memory, peak float64) env.Job { return env.Job{Sliced: true, Memory: memory, PeakMemory: peak} }
	half := func(memory, peak float64) env.Job { return env.Job{Fraction: 0.5, Memory: memory, PeakMemory: peak} }
	whole := func(memory, peak float64) env.Job { return env.Job{Memory: memory, PeakMemory: peak} }
	// Tenants may fill 9,000 MiB together.
	for _, c := range []struct {
		name          string
		first, second env.Job
		refusal       string
	}{
		{"slices count the largest peak", slice(2000, 5000), slice(2000, 4000), ""},
		{"the tenant's peak", slice(2000, 5001), slice(2000, 0), "memory"},
		{"the newcomer's peak", slice(2000, 0), slice(2000, 5001), "memory"},
		{"fractions that fit", half(2000, 2500), half(2000, 2500), ""},
		{"fractions may peak at once", half(2000, 3000), half(2000, 3000), "memory"},
		{"a pair that fits", whole(2000, 2500), whole(2000, 2500), ""},
		{"a pair may peak at once", whole(2000, 3000), whole(2000, 3000), "memory"},
		{"a slice beside a fraction", half(1, 0), slice(1, 0), "cannot share"},
		{"a slice beside a plain job", whole(1, 0), slice(1, 0), "cannot share"},
		{"a plain job beside a slice", slice(1, 0), whole(1, 0), "cannot share"},
	} {
		t.Run(c.name, func(t *testing.T) {
			jobs := []env.Job{c.first, c.second}
			for i := range jobs {
				jobs[i].Name, jobs[i].Model, jobs[i].GPUs, jobs[i].Steps = fmt.Sprint(i), "m", 1, 100
			}
			s := together(t, roundGym(t, env.DefaultOptions(), jobs...), 0)
			for _, s := range []*env.State{s, throughJSON(t, s)} {
				if err := s.Check(startOn(t, s, "a:0")); c.refusal == "" {
					succeed(t, err)
				} else {
					wantError(t, err, c.refusal)
				}
			}
		})
	}
}

func TestTimeToAccuracy(t *testing.T) {
	for _, c := range []struct {
		name     string
		searches []string
		mean     float64
		count    int
	}{
		{"the first trial to get there counts", []string{"s", "s", "s"}, 100, 1},
		{"a search that fails is left out", []string{"s", "t", "u"}, (150 + 100) / 2.0, 2},
		{"a trial without a search is its own", []string{"", "", ""}, (150 + 100) / 2.0, 2},
	} {
		for _, sigma := range []float64{0, 1} {
			// Each has a third of the GPU until the last ends, at 120, and then a half.
			jobs := []env.Job{trial("x", 55, 0.5, 0.8), trial("y", 100, 0.9, 0.7, 0.9), trial("z", 40, 0.1, 0.79)}
			for i := range jobs {
				jobs[i].Submit, jobs[i].Search, jobs[i].Target = 1000, c.searches[i], 0.8
			}
			result := playOn(t, roundGym(t, env.Options{EstimateError: sigma}, jobs...), "a:0", "a:0", "a:0")
			wantNear(t, c.name+": the time", result.TimeToAccuracy, c.mean)
			wantNear(t, c.name+": the count", float64(result.Searches), float64(c.count))
		}
	}
}

func TestPoliciesSeeOnlyEpochsThatAreOver(t *testing.T) {
	curve := []float64{0.1, 0.2, 0.3, 0.4}
	for _, sigma := range []float64{0, 1} {
		gym := roundGym(t, env.Options{EstimateError: sigma}, trial("x", 100, curve...), trial("y", 1000), trial("waits", 1, curve...))
		s := together(t, gym, 1, 1)
		// At half speed, an epoch ends every 50 s.
		for epochs, at := range []float64{49.9, 50, 149.9, 199.9} {
			perform(t, gym, env.Action{Until: at})
			for _, s := range []*env.State{s, s.Clone(), throughJSON(t, s)} {
				x := runNamed(t, s, "x")
				if seen := s.Accuracy(x); !slices.Equal(seen[:cap(seen)], curve[:epochs]) {
					t.Errorf("at %v a policy can see %v", at, seen[:cap(seen)])
				}
				if x.Job.Accuracy != nil || s.Pending()[0].Accuracy != nil || s.Snapshot().Pending[0].Accuracy != nil {
					t.Errorf("at %v a job shows its curve", at)
				}
			}
		}
	}
}

func TestLookingAheadShowsNoAccuracy(t *testing.T) {
	gym := roundGym(t, env.DefaultOptions(), trial("x", 100, 0.1, 0.2), trial("y", 100))
	var ahead env.Gym
	ahead.Imagine(together(t, gym, 1, 1))
	s := perform(t, &ahead, env.Action{Until: 150}).State
	for _, s := range []*env.State{s, s.Clone(), throughJSON(t, s)} {
		if seen := s.Accuracy(runNamed(t, s, "x")); len(seen) > 0 {
			t.Errorf("looking ahead shows %v", seen)
		}
	}
}

// Whatever a policy does, tenants fit in memory, a snapshot says what the gym
// does, and the rewards add up.
func TestSharingAtRandom(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		gym := roundGym(t, env.Options{Rules: env.DefaultOptions().Rules, EstimateError: float64(seed % 2)}, drawTenants(random)...)
		step := gym.Reset(seed)
		rewards := step.Reward
		for ; !step.Done(); rewards += step.Reward {
			checkTenants(t, step.State)
			step = perform(t, gym, anyAction(step.State, random))
		}
		result, err := gym.Result()
		succeed(t, err)
		wantNear(t, "the sum of rewards", rewards, -result.Cost)
		if t.Failed() {
			t.Fatalf("with seed %d", seed)
		}
	}
}

func drawTenants(random *rand.Rand) []env.Job {
	jobs := make([]env.Job, 30)
	for i := range jobs {
		job := trial(fmt.Sprint("j", i), 10+200*random.Float64(), 0.1, 0.2, 0.3)
		job.Submit, job.Deadline, job.Nodes = float64(10*random.IntN(20)), 500, []string{"a", "s"}
		job.Memory, job.PeakMemory = 3000*random.Float64(), 5000*random.Float64()
		if kind := random.IntN(4); kind < 2 {
			job.Sliced, job.Fraction = false, 0.3*float64(kind)
		}
		jobs[i] = job
	}
	return jobs
}

func anyAction(s *env.State, random *rand.Rand) env.Action {
	g := env.GPU(random.IntN(2))
	for run := range s.Tenants(g) {
		if run.Job.Sliced && random.IntN(4) == 0 {
			return env.Action{Kind: env.Reslice, Job: run.Job, On: []env.GPU{g}, Share: math.Exp(3 * random.NormFloat64())}
		}
	}
	a := s.Action(&s.Candidates()[random.IntN(len(s.Candidates()))])
	a.Until = s.Now() + 100*random.Float64()
	return a
}

func checkTenants(t *testing.T, s *env.State) {
	t.Helper()
	restored := throughJSON(t, s)
	for g := range env.GPU(s.Cluster().GPUs()) {
		var memory, turn, fractions float64
		for run := range s.Tenants(g) {
			memory, fractions = memory+run.Job.Memory, fractions+run.Job.Fraction
			if run.Job.Sliced {
				turn = max(turn, run.Job.PeakMemory)
			} else {
				memory += run.Job.PeakMemory
			}
			twin := runNamed(t, restored, run.Job.Name)
			wantNear(t, "an end in a snapshot", twin.End, run.End)
			if seen := s.Accuracy(run); !slices.Equal(restored.Accuracy(twin), seen) {
				t.Errorf("a snapshot turns the accuracy %v into %v", seen, restored.Accuracy(twin))
			}
		}
		if memory+turn > 10000 || fractions > 1 {
			t.Fatalf("GPU %d holds %.0f MiB, and fractions of %v", g, memory+turn, fractions)
		}
	}
}
