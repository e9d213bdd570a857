package env_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
)

func gymOn(spec string, options env.Options, jobs ...env.Job) (*env.Gym, error) {
	nodes, err := env.ParseCluster(spec)
	if err != nil {
		return nil, err
	}
	cluster, err := env.NewCluster(nodes, nil)
	if err != nil {
		return nil, err
	}
	return env.NewGym(cluster, jobs, options)
}

func plainGym(t *testing.T, spec string, options env.Options, jobs ...env.Job) *env.Gym {
	t.Helper()
	gym, err := gymOn(spec, options, jobs...)
	if err != nil {
		t.Fatal(err)
	}
	return gym
}

func timed(name string, gpus int, duration float64) env.Job {
	return env.Job{Name: name, GPUs: gpus, Duration: duration}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func TestBadJobsAreRefused(t *testing.T) {
	for want, change := range map[string]func(*env.Job){
		"submit: NaN":                      func(j *env.Job) { j.Submit = math.NaN() },
		"gpus: -1":                         func(j *env.Job) { j.GPUs = -1 },
		"duration: +Inf":                   func(j *env.Job) { j.Duration = math.Inf(1) },
		"weight: 1e-300":                   func(j *env.Job) { j.Weight = 1e-300 },
		"has no work":                      func(j *env.Job) { j.Duration = 0 },
		"an earlier job has the same name": func(j *env.Job) { j.Name = "a" },
		"can hold the job's 9 GPUs":        func(j *env.Job) { j.GPUs = 9 },
		"needs 99000 MiB":                  func(j *env.Job) { j.Memory = 99000 },
		"not among its gpu_types":          func(j *env.Job) { j.Types = []string{"k80"} },
		"may use cannot hold it":           func(j *env.Job) { j.Nodes = []string{"gone"} },
		"a node has 4 GPUs":                func(j *env.Job) { j.GPUs, j.PodGPUs = 8, 8 },
		"above the maximum":                func(j *env.Job) { j.MinGPUs, j.MaxGPUs = 4, 2 },
		"a fraction is of one GPU":         func(j *env.Job) { j.GPUs, j.Fraction = 2, 0.5 },
	} {
		job := timed("b", 1, 10)
		change(&job)
		_, err := gymOn("v100=2x4", env.DefaultOptions(), timed("a", 1, 10), job)
		wantError(t, err, want)
	}
}

func TestBadClustersAreRefused(t *testing.T) {
	for spec, want := range map[string]string{
		"v100":                        "is not TYPE=NODESxGPUS",
		"v100=2x8,":                   "is not TYPE=NODESxGPUS",
		"v100=0x8":                    "at least one node",
		"v100=99999999999x9999999999": "passes the limit",
	} {
		_, err := env.ParseCluster(spec)
		wantError(t, err, want)
	}
}

func TestIllegalActionsChangeNothing(t *testing.T) {
	gym := plainGym(t, "v100=1x2,a100=1x2", env.DefaultOptions(), timed("pair", 2, 10), timed("one", 1, 10), timed("other", 2, 10))
	s := gym.Reset(1).State
	pair, one, other := s.Pending()[0], s.Pending()[1], s.Pending()[2]
	start := func(job *env.Request, on ...env.GPU) error {
		_, err := gym.Step(env.Action{Kind: env.Start, Job: job, On: on})
		return err
	}
	_, err := gym.Step(env.Action{})
	wantError(t, err, "cannot wait")
	wantError(t, start(pair, 0), "does not run on 1 GPUs")
	wantError(t, start(pair, 0, 0), "named twice")
	wantError(t, start(pair, 3, 4), "no such GPU")
	wantError(t, start(pair, 1, 2), "of one type")
	if err := start(pair, 1, 0); err != nil {
		t.Fatal(err)
	}
	wantError(t, start(pair, 2, 3), "not waiting")
	wantError(t, start(one, 0), "only in part")
	wantError(t, start(other, 0, 1), "cannot share")
	if len(s.Pending()) != 2 || s.Active() != 1 || s.Now() != 0 {
		t.Errorf("%d wait and %d run at time %v", len(s.Pending()), s.Active(), s.Now())
	}
}

func TestTruncatedIsNotTerminated(t *testing.T) {
	options := env.DefaultOptions()
	options.MaxSteps = 1
	gym := plainGym(t, "v100=1x1", options, timed("a", 1, 10), timed("b", 1, 10), timed("c", 1, 10))
	s := gym.Reset(1).State
	step, err := gym.Step(quickest{}.Decide(s).Action)
	if err != nil || !step.Truncated || step.Terminated {
		t.Fatalf("got %+v, %v", step, err)
	}
	_, err = gym.Step(env.Action{})
	wantError(t, err, "the episode is over")
	_, err = gym.Result()
	wantError(t, err, "run to its end")
}

func TestAPolicyIsWokenWhenItAsks(t *testing.T) {
	gym := plainGym(t, "v100=1x2", env.DefaultOptions(), timed("a", 1, 100), timed("b", 1, 200))
	s := gym.Reset(1).State
	for _, a := range []env.Action{quickest{}.Decide(s).Action, {Until: 30}} {
		if _, err := gym.Step(a); err != nil {
			t.Fatal(err)
		}
	}
	if s.Now() != 30 {
		t.Errorf("woken at %v", s.Now())
	}
}

func TestEstimatesAreWrongAsAskedAndRenewed(t *testing.T) {
	var jobs []env.Job
	for i := range 400 {
		jobs = append(jobs, timed(fmt.Sprint(i), 1, 100))
	}
	options := env.DefaultOptions()
	options.EstimateError = 0.5
	gym := plainGym(t, "v100=1x4", options, jobs...)
	squares := 0.0
	for _, r := range gym.Reset(7).State.Pending() {
		squares += math.Pow(math.Log(r.Ideal/100), 2) / 400
	}
	if sigma := math.Sqrt(squares); math.Abs(sigma-0.5) > 0.05 {
		t.Errorf("the errors have deviation %v", sigma)
	}
	result, err := gym.Play(env.PolicyFunc(func(s *env.State) env.Decision {
		for run := range s.Running() {
			if run.End <= s.Now() {
				t.Errorf("at %v, %s is still expected to end at %v", s.Now(), run.Job.Name, run.End)
			}
		}
		// Idling now and then staggers the jobs, so that some are seen past their estimate.
		if s.Active() > 0 && len(s.Pending())%7 == 0 && math.Mod(s.Now(), 10) < 1e-6 {
			return env.Decision{Action: env.Action{Until: s.Now() + 73}}
		}
		return quickest{}.Decide(s)
	}), 7)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range result.Schedule {
		if math.Abs(e.End-e.Start-100) > 1e-5 {
			t.Fatalf("%s truly took %v", e.Job.Name, e.End-e.Start)
		}
	}
}

func TestTheGuardEndsStarvation(t *testing.T) {
	jobs := []env.Job{timed("first", 1, 100), {Name: "gang", Submit: 1, GPUs: 4, Duration: 500}}
	for i := range 100 { // never all four GPUs are free at once
		jobs = append(jobs, env.Job{Name: fmt.Sprint(i), Submit: float64(50 + 50*i), GPUs: 1, Duration: 100})
	}
	for maxWait, want := range map[float64]float64{0: 5100, 1000: 1100} {
		options := env.DefaultOptions()
		options.MaxWait = maxWait
		result, err := plainGym(t, "v100=1x4", options, jobs...).Play(quickest{}, 1)
		if start := result.Schedule[1].Start; err != nil || math.Abs(start-want) > 1e-5 {
			t.Errorf("with a max-wait of %v the gang starts at %v, not %v (%v)", maxWait, start, want, err)
		}
	}
}

// hoarder starts jobs only on the first GPU type.
type hoarder struct{}

func (hoarder) Decide(s *env.State) env.Decision {
	for i, c := range s.Candidates() {
		if c.Job != nil && c.Type == 0 {
			return env.Decision{Action: s.Action(&s.Candidates()[i])}
		}
	}
	return env.Decision{}
}

func TestTheGuardSendsAJobWhereItEndsFirst(t *testing.T) {
	for slow, want := range map[float64]float64{300: 101, 5000: 1000} {
		options := env.DefaultOptions()
		options.MaxWait = 100
		result, err := plainGym(t, "a100=1x1,t4=1x1", options,
			env.Job{Name: "first", GPUs: 1, RunTimes: map[string]float64{"a100": 1000}},
			env.Job{Name: "overdue", Submit: 1, GPUs: 1, RunTimes: map[string]float64{"a100": 200, "t4": slow}},
		).Play(hoarder{}, 1)
		if err != nil {
			t.Fatal(err)
		}
		if start := result.Schedule[1].Start; math.Abs(start-want) > 1e-5 {
			t.Errorf("a job that takes %v s on the free GPU starts at %v, not %v", slow, start, want)
		}
	}
}

func TestALongQueueHidesNeitherOldNorUrgentJobs(t *testing.T) {
	jobs := []env.Job{timed("old", 1, 9000)}
	for i := range 3000 {
		jobs = append(jobs, env.Job{Name: fmt.Sprint(i), GPUs: 1, Duration: 10 + float64(i%50), Deadline: 50000})
	}
	jobs = append(jobs, env.Job{Name: "urgent", GPUs: 1, Duration: 8000, Deadline: 8001})
	s := plainGym(t, "v100=4x8,a100=4x8,t4=4x8", env.DefaultOptions(), jobs...).Reset(1).State
	for _, name := range []string{"old", "urgent"} {
		if !slices.ContainsFunc(s.Candidates(), func(c env.Candidate) bool { return c.Job != nil && c.Job.Name == name }) {
			t.Errorf("%s is not a candidate", name)
		}
	}
	if n := len(s.Window()); n > 64 {
		t.Errorf("one decision looks at %d jobs", n)
	}
}

func TestADecisionWeighsABoundedNumberOfJobsOfAnyNumberOfAccounts(t *testing.T) {
	var jobs []env.Job
	for i := range 3000 {
		jobs = append(jobs, env.Job{Name: fmt.Sprint(i), GPUs: 1, Duration: 10, Deadline: 50000, Account: fmt.Sprint(i % 500)})
	}
	if n := len(plainGym(t, "v100=4x8", env.DefaultOptions(), jobs...).Reset(1).State.Window()); n < env.MaxCandidates || n > 102 {
		t.Errorf("one decision looks at %d jobs", n)
	}
}

func TestBadSnapshotsNameTheField(t *testing.T) {
	for want, change := range map[string]func(*env.Snapshot){
		"nodes: the cluster has none":            func(s *env.Snapshot) { s.Nodes = nil },
		"nodes[1].name":                          func(s *env.Snapshot) { s.Nodes = append(s.Nodes, s.Nodes[0]) },
		"running[0].on: \"n:7\" is not among":    func(s *env.Snapshot) { s.Running[0].On = []string{"n:7"} },
		"running[0].on: it does not run on 0":    func(s *env.Snapshot) { s.Running[0].On = nil },
		"running[2].on: the GPUs are overbooked": func(s *env.Snapshot) { s.Running = append(s.Running, on("c"), on("d")) },
		"pending[0].job: an earlier job":         func(s *env.Snapshot) { s.Pending[0].Name = "a" },
		"pending[0].gpus: no set of nodes":       func(s *env.Snapshot) { s.Pending[0].GPUs = 3 },
		"history.jobs":                           func(s *env.Snapshot) { s.History = &env.History{Jobs: -1} },
	} {
		snapshot := env.Snapshot{
			Nodes:   []env.Node{{Name: "n", Type: "v100", GPUs: 2}},
			Running: []env.RunningJob{on("a")}, Pending: []env.Job{timed("b", 1, 10)},
		}
		change(&snapshot)
		_, err := env.Restore(snapshot, nil, env.Rules{})
		wantError(t, err, want)
	}
}

func on(name string) env.RunningJob {
	return env.RunningJob{Job: timed(name, 1, 10), On: []string{"n:0"}}
}

func TestABranchReusesItsMemoryAcrossClusters(t *testing.T) {
	few := plainGym(t, "v100=1x1", env.DefaultOptions(), timed("a", 1, 10))
	many := plainGym(t, "v100=1x1,a100=1x1,t4=1x1", env.DefaultOptions(), timed("a", 1, 10))
	var branch env.Gym
	if allocations := testing.AllocsPerRun(10, func() {
		branch.Branch(few, 1)
		branch.Branch(many, 1)
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestFitsBesideAgreesWithCheck(t *testing.T) {
	model := profile.Builtin().Models()[0]
	for peak, want := range map[float64]bool{0: true, 8000: false} {
		a := env.Job{Name: "a", Model: model, GPUs: 1, Duration: 10, Memory: 1000, PeakMemory: peak}
		b := a
		b.Name = "b"
		nodes := []env.Node{{Name: "n", Type: "v100", GPUs: 1, Memory: 16000}}
		snapshot := env.Snapshot{Nodes: nodes, Running: []env.RunningJob{{Job: a, On: []string{"n:0"}}}, Pending: []env.Job{b}}
		s, err := env.Restore(snapshot, nil, env.Rules{})
		if err != nil {
			t.Fatal(err)
		}
		waiting, running := s.Pending()[0], slices.Collect(s.Running())[0].Job
		err = s.Check(env.Action{Kind: env.Start, Job: waiting, On: []env.GPU{0}})
		if fits := waiting.FitsBeside(running, 0); fits != want || (err == nil) != want {
			t.Errorf("with peaks of %v MiB, FitsBeside says %v and Check %v", peak, fits, err)
		}
	}
}

func TestEstimatesAreRenewedWhereTheClockIsCoarse(t *testing.T) {
	var jobs []env.Job
	for i := range 600 { // the queue pushes the clock far past MaxTime
		jobs = append(jobs, timed(fmt.Sprint("long", i), 2, env.MaxTime))
	}
	for i := range 20 { // one ends at once, and the other outlives an estimate of no time
		jobs = append(jobs, timed(fmt.Sprint("brief", i), 1, 0.001), timed(fmt.Sprint("short", i), 1, 0.1))
	}
	gym := plainGym(t, "v100=1x2", env.Options{EstimateError: 2}, jobs...)
	oldest := env.PolicyFunc(func(s *env.State) env.Decision {
		r := s.Pending()[0]
		if on := s.Place(r, 0, r.GPUs); on != nil {
			return env.Decision{Action: env.Action{Kind: env.Start, Job: r, On: on}}
		}
		return env.Decision{}
	})
	if result, err := gym.Play(oldest, 1); err != nil || len(result.Schedule) != len(jobs) {
		t.Errorf("%d jobs ran: %v", len(result.Schedule), err)
	}
}

func TestANegativeBranchHasNoArrivals(t *testing.T) {
	late := timed("late", 1, 10)
	late.Submit = 100
	gym := plainGym(t, "v100=1x1", env.DefaultOptions(), timed("a", 1, 10), timed("b", 1, 10), late)
	gym.Reset(1)
	var branch env.Gym
	branch.Branch(gym, -1)
	if s := branch.State(); !perform(t, &branch, s.Action(&s.Candidates()[0])).Terminated {
		t.Error("the branch goes on after its two jobs")
	}
}

func TestAShortTypeNameCoversADriversName(t *testing.T) {
	job := timed("a", 1, 10)
	job.Types = []string{"A100"}
	plainGym(t, "NVIDIA A100-SXM4-80GB=1x1", env.DefaultOptions(), job)
	job.Types = []string{"V100M32"}
	_, err := gymOn("V100M16=1x1", env.DefaultOptions(), job)
	wantError(t, err, "not among its gpu_types")
}
