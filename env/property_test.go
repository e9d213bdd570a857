package env_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may still override it
	os.Exit(m.Run())
}

// A world is a small random episode.
type world struct {
	cluster *env.Cluster
	jobs    []env.Job
	options env.Options
	seed    uint64
}

func drawWorld(t *rapid.T) world {
	catalogue := profile.Builtin()
	var nodes []env.Node
	cpus := rapid.SampledFrom([]map[string]float64{nil, {"cpu": 16}}).Draw(t, "resources")
	for i := range rapid.IntRange(1, 5).Draw(t, "nodes") {
		nodes = append(nodes, env.Node{
			Name: fmt.Sprint("n", i), Type: rapid.SampledFrom([]string{"v100", "a100", "h100"}).Draw(t, "type"),
			GPUs: rapid.SampledFrom([]int{1, 2, 4, 8}).Draw(t, "node size"), Resources: cpus,
		})
	}
	w := world{seed: rapid.Uint64().Draw(t, "seed"), options: env.DefaultOptions()}
	w.options.EstimateError = rapid.SampledFrom([]float64{0, 0, 0.7}).Draw(t, "estimate error")
	w.options.MaxWait = rapid.SampledFrom([]float64{0, 0, 500}).Draw(t, "max wait")
	w.options.HiddenRunTimes = w.options.EstimateError == 0 && rapid.Bool().Draw(t, "hidden")
	w.options.FairShare = rapid.SampledFrom([]*env.FairShare{
		nil, nil, {}, {Weights: map[string]float64{"a0": 3}, Quotas: map[string]int{"a1": 8}},
	}).Draw(t, "shares")
	users, priorities := rapid.SampledFrom([]int{0, 5}).Draw(t, "users"), rapid.SampledFrom([]int{1, 1, 3}).Draw(t, "priorities")
	w.options.Restart = rapid.SampledFrom([]*env.Restart{nil, nil, new(env.Restart(0)), new(env.Restart(60))}).Draw(t, "restart")
	w.options.Failures = rapid.SampledFrom([]*env.Failures{
		nil, nil, {Every: 4000, Repair: 300, SaveEvery: 50}, {Outages: []env.Outage{{Node: "n0", Down: 500, Up: 1500}, {Node: "n0", Down: 1000, Up: 1200}}},
	}).Draw(t, "failures")
	var err error
	w.cluster, err = env.NewCluster(nodes, catalogue)
	if err != nil {
		t.Fatal(err)
	}
	// Sometimes more jobs than one decision looks at.
	count, random := rapid.SampledFrom([]int{1, 5, 20, 20, 90}).Draw(t, "jobs"), rand.New(rand.NewPCG(w.seed, 0))
	for len(w.jobs) < count {
		job := env.Job{
			Name: fmt.Sprint("j", len(w.jobs)), Submit: float64(100 * random.IntN(20)), GPUs: 1 << max(random.IntN(6)-2, 0),
			Model: catalogue.Models()[random.IntN(len(catalogue.Models()))], Steps: float64(100 + random.IntN(20000)),
			Weight: float64(random.IntN(3)), Priority: random.IntN(priorities), Limit: []float64{0, 1, 600, 7200}[random.IntN(4)],
		}
		if users > 0 {
			user := random.IntN(users)
			job.User, job.Account = fmt.Sprint("u", user), fmt.Sprint("a", user%3)
		}
		if w.options.Restart != nil {
			job.Restart = []*env.Restart{nil, nil, new(env.Restart(10)), new(env.Restart(math.Inf(1)))}[random.IntN(4)]
		}
		if cpus != nil {
			job.Resources = map[string]float64{"cpu": float64(random.IntN(7))}
		}
		if ideal, err := w.cluster.Ideal(job); err == nil {
			if random.IntN(3) > 0 {
				job.Deadline = job.Submit + ideal*(0.5+3*random.Float64())
			}
			w.jobs = append(w.jobs, job)
		}
	}
	return w
}

func (w world) gym(t *rapid.T) *env.Gym {
	gym, err := env.NewGym(w.cluster, w.jobs, w.options)
	if err != nil {
		t.Fatal(err)
	}
	return gym
}

// reckless first tries actions made up at random, then takes any candidate.
func reckless(seed uint64) env.Policy {
	random := rand.New(rand.NewPCG(seed, 1))
	return env.PolicyFunc(func(s *env.State) env.Decision {
		for range 3 {
			a, jobs := env.Action{Kind: env.Start}, slices.Clone(s.Pending())
			for run := range s.Running() {
				if s.Stoppable() > 0 && random.IntN(2*s.Active()) == 0 {
					a.Stops, jobs = append(a.Stops, run.Job), append(jobs, run.Job)
				}
			}
			if len(jobs) == 0 || len(a.Stops) > 0 && random.IntN(10) == 0 {
				a.Kind = env.Stop
			} else {
				a.Job = jobs[random.IntN(len(jobs))]
				for range a.Job.GPUs {
					a.On = append(a.On, env.GPU(random.IntN(s.Cluster().GPUs()+1)))
				}
			}
			if s.Check(a) == nil {
				return env.Decision{Action: a}
			}
		}
		return env.Decision{Action: s.Action(&s.Candidates()[random.IntN(len(s.Candidates()))])}
	})
}

// play calls visit before each step, and returns the result and the sum of rewards.
func (w world) play(t *rapid.T, visit func(*env.Gym, *env.State)) (env.Result, float64) {
	gym, policy := w.gym(t), reckless(w.seed)
	step := gym.Reset(w.seed)
	rewards := step.Reward
	for !step.Done() {
		if visit != nil {
			visit(gym, step.State)
		}
		var err error
		step, err = gym.Step(policy.Decide(step.State).Action)
		if err != nil {
			t.Fatal(err)
		}
		rewards += step.Reward
	}
	result, err := gym.Result()
	if err != nil {
		t.Fatal(err)
	}
	return result, rewards
}

func overlap(a, b env.Entry) float64 {
	if a.Job == b.Job || !slices.ContainsFunc(a.On, func(g env.GPU) bool { return slices.Contains(b.On, g) }) {
		return 0
	}
	return max(min(a.End, b.End)-max(a.Start, b.Start), 0)
}

func TestNoGPUIsOverbooked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		result, _ := w.play(t, nil)
		for _, e := range result.Schedule {
			if len(e.On) != e.Job.GPUs || e.Start < e.Job.Submit {
				t.Fatalf("%s starts at %v on %v", e.Job.Name, e.Start, e.On)
			}
			partners := 0
			for _, other := range result.Schedule {
				if overlap(e, other) < 1e-5 || other.Start > e.Start {
					continue
				}
				memory := w.cluster.Nodes()[w.cluster.NodeOf(e.On[0])].Memory
				partners++
				if partners > 1 && other.Start < e.Start || partners > 2 || !slices.Equal(e.On, other.On) || e.Job.Memory+other.Job.Memory > memory {
					t.Fatalf("%s joins %s on %v", e.Job.Name, other.Job.Name, e.On)
				}
			}
		}
	})
}

func TestNoResourceOrQuotaIsOverdrawn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		result, _ := w.play(t, nil)
		for _, e := range result.Schedule {
			cpus, held := make([]float64, len(w.cluster.Nodes())), map[string]int{}
			for _, other := range result.Schedule {
				if other.Start > e.Start || other.End < e.Start+1e-5 {
					continue
				}
				held[other.Job.Account] += len(other.On)
				for _, g := range other.On {
					cpus[w.cluster.NodeOf(g)] += other.Job.Resources["cpu"]
				}
			}
			if shares := w.options.FairShare; slices.Max(cpus) > 16 || shares != nil && shares.Quotas != nil && held["a1"] > shares.Quotas["a1"] {
				t.Fatalf("at %v the nodes' CPUs in use are %v, and the accounts hold %v", e.Start, cpus, held)
			}
		}
	})
}

// The steps are counted from the schedule and the profile alone.
func TestWorkIsConserved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		result, _ := w.play(t, nil)
		steps, lost, again := map[*env.Request]float64{}, 0.0, map[*env.Request]bool{}
		for _, e := range result.Schedule {
			if again[e.Job] && e.Job.Restart != nil && !e.Job.Restart.Never() {
				e.Start = min(e.Start+float64(*e.Job.Restart), e.End)
			}
			first, last := w.cluster.NodeOf(e.On[0]), w.cluster.NodeOf(e.On[len(e.On)-1])
			gpuType, seconds := w.cluster.Nodes()[first].Type, e.End-e.Start
			for _, other := range result.Schedule {
				speed, _ := w.cluster.Profile().Pair(e.Job.Model, other.Job.Model, gpuType, e.Job.GPUs)
				seconds -= (1 - speed) * overlap(e, other)
			}
			if e.Failed && w.options.Failures.SaveEvery > 0 {
				unsaved := math.Mod(seconds+1e-7, w.options.Failures.SaveEvery)
				seconds, lost = seconds-unsaved, lost+unsaved*float64(len(e.On))
			}
			steps[e.Job] += seconds * w.cluster.Profile().Speed(e.Job.Model, gpuType, e.Job.GPUs, first != last)
			again[e.Job] = true
		}
		for job, done := range steps {
			if math.Abs(done-job.Steps) > 0.01 {
				t.Fatalf("%s did %v of %v steps", job.Name, done, job.Steps)
			}
		}
		if math.Abs(lost-result.LostGPUTime) > 0.01 {
			t.Fatalf("%v GPU-seconds were lost, and the result says %v", lost, result.LostGPUTime)
		}
	})
}

func TestOnlyAJobThatAllowsItIsStoppedAndNoneThrashes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		result, _ := drawWorld(t).play(t, nil)
		for i, e := range result.Schedule[:len(result.Schedule)-1] {
			if e.Failed || result.Schedule[i+1].Job != e.Job {
				continue
			}
			if e.Job.Restart == nil || e.Job.Restart.Never() || e.End <= e.Start ||
				i > 0 && result.Schedule[i-1].Job == e.Job && e.End-e.Start < 2*float64(*e.Job.Restart)-1e-6 {
				t.Fatalf("%s is stopped after %v", e.Job.Name, e.End-e.Start)
			}
		}
	})
}

func TestNothingRunsOnANodeThatIsDown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		w.options.Failures = &env.Failures{Outages: []env.Outage{{Node: "n0", Down: 500, Up: 1500}, {Node: "n0", Down: 1000, Up: 1200}}}
		result, _ := w.play(t, nil)
		for _, e := range result.Schedule {
			if w.cluster.NodeOf(e.On[0]) == 0 && e.Start < 1500 && e.End > 500 {
				t.Fatalf("%s runs from %v to %v", e.Job.Name, e.Start, e.End)
			}
		}
	})
}

func TestRewardsAddUpToMinusTheCost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		for _, o := range []env.Objective{env.DefaultObjective(), {Slowdown: 1}, {Tardiness: 1}, {Energy: 1}, {Deadlines: 2, JCT: 1, Slowdown: 0.1, Tardiness: 3, Energy: 0.5}} {
			w.options.SetObjective(o)
			if result, rewards := w.play(t, nil); math.Abs(rewards+result.Cost) > 1e-9 {
				t.Fatalf("with %+v: rewards %v, cost %v", o, rewards, result.Cost)
			}
		}
	})
}

func times(result env.Result) (all []any) {
	for _, e := range result.Schedule {
		all = append(all, e.Start, e.End, e.On)
	}
	return all
}

func TestASeedRepeatsExactlyWhateverClonesDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		plain, _ := w.play(t, nil)
		var branch env.Gym
		disturbed, _ := w.play(t, func(gym *env.Gym, s *env.State) {
			branch.Branch(gym, 3)
			for _, copied := range []*env.Gym{gym.Clone(), &branch} {
				if _, err := copied.Step(s.Action(&s.Candidates()[0])); err != nil {
					t.Fatal(err)
				}
			}
		})
		if !reflect.DeepEqual(times(plain), times(disturbed)) {
			t.Fatal("the schedules differ")
		}
	})
}

func TestEveryCandidateIsLegalAndEndsWhenItSays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		drawWorld(t).play(t, func(_ *env.Gym, s *env.State) {
			candidates := s.Candidates()
			if len(candidates) < 2 && s.Stoppable() == 0 || len(candidates) > env.MaxCandidates {
				t.Fatalf("asked with %d candidates", len(candidates))
			}
			for _, c := range candidates {
				staged := s.Clone()
				if err := staged.Apply(s.Action(&c)); err != nil {
					t.Fatal(err)
				}
				for run := range staged.Running() {
					if c.Job != nil && run.Job.ID == c.Job.ID && math.Abs(run.End-s.Now()-c.RunTime) > 1e-6 {
						t.Fatalf("%s was to take %v, and takes %v", c.Job.Name, c.RunTime, run.End-s.Now())
					}
				}
			}
		})
	})
}

// A start may spare the state a look at the whole queue, which a snapshot always gets.
func TestATurnIsAfterAStartAsItsSnapshotHasIt(t *testing.T) {
	describe := func(s *env.State) (names []string) {
		for _, r := range s.Pending() {
			names = append(names, r.Name)
		}
		slices.Sort(names)
		return append(names, fmt.Sprint(s.Backlog().GPUs, s.Backlog().Savable, s.Backlog().Others))
	}
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		snapshot := env.Snapshot{Now: 2000, Nodes: w.cluster.Nodes(), Pending: w.jobs}
		s, err := env.Restore(snapshot, nil, w.options.Rules)
		for err == nil && len(s.Candidates()) > 0 && s.Candidates()[0].Job != nil && s.Candidates()[0].Stops == 0 {
			if err := s.Apply(s.Action(&s.Candidates()[0])); err != nil {
				t.Fatal(err)
			}
			var restored *env.State
			restored, err = env.Restore(s.Snapshot(), nil, w.options.Rules)
			if err == nil && !slices.Equal(describe(s), describe(restored)) {
				t.Fatalf("the turn has %q, and that of its snapshot %q", describe(s), describe(restored))
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}

func describeCandidates(s *env.State) (lines []string) {
	for _, c := range s.Candidates() {
		if c.Job != nil {
			lines = append(lines, fmt.Sprintf("%s %v %.4f", c.Job.Name, s.Action(&c).On, c.AddedCost+1e-7))
		}
	}
	return lines
}

func TestASnapshotOffersTheSameCandidates(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		w.jobs = w.jobs[:min(len(w.jobs), 60)]
		// A learner is shown each instant once, as a server is, and follows the gym's decisions.
		gym, policy, last := w.gym(t), reckless(w.seed), math.Inf(-1)
		learner, _ := env.NewLearner(nil)
		see := func(s *env.State) {
			if s.Now() == last {
				return
			}
			last = s.Now()
			var snapshot env.Snapshot
			text, _ := json.Marshal(s.Snapshot())
			if err := json.Unmarshal(text, &snapshot); err != nil {
				t.Fatal(err)
			}
			restored, err := learner.Restore(snapshot, nil, w.options.Rules, nil)
			if err != nil {
				t.Fatal(err)
			}
			if want, got := describeCandidates(s), describeCandidates(restored); !slices.Equal(want, got) {
				t.Fatalf("at %v the gym offers\n%q\nand the snapshot\n%q", s.Now(), want, got)
			}
		}
		visit := func(s *env.State) {
			see(s)
			learner.Follow(s)
		}
		gym.Watch(func(s *env.State) { visit(s.Clone()) })
		if _, err := gym.Play(env.PolicyFunc(func(s *env.State) env.Decision {
			visit(s)
			return policy.Decide(s)
		}), w.seed); err != nil {
			t.Fatal(err)
		}
	})
}

// seenBefore returns all that a policy is shown before a time, and the schedule.
func (w world) seenBefore(t *rapid.T, horizon float64) (states []any, schedule []env.Entry) {
	result, _ := w.play(t, func(_ *env.Gym, s *env.State) {
		if s.Now() >= horizon {
			return
		}
		states = append(states, s.Snapshot(), describeCandidates(s), s.MeanIdeal(), s.Backlog())
		for _, c := range s.Candidates() {
			c.Job, c.Partner, c.Run = nil, nil, nil
			states = append(states, c)
		}
		for _, r := range s.Pending() {
			low, high := r.Spread()
			states = append(states, r.Job, r.Ideal, low, high)
		}
		for run := range s.Running() {
			states = append(states, run.Job.Job, run.End, s.Remaining(run), s.Used(run))
		}
	})
	return states, result.Schedule
}

func TestNothingPeeksAtHiddenRunTimes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, horizon := drawWorld(t), float64(rapid.IntRange(100, 6000).Draw(t, "horizon"))
		w.options.HiddenRunTimes, w.options.EstimateError = true, 0
		states, schedule := w.seenBefore(t, horizon)
		longer, random := w, rand.New(rand.NewPCG(w.seed, 2))
		longer.jobs = nil
		for i, e := range schedule {
			if i+1 < len(schedule) && schedule[i+1].Job == e.Job {
				continue
			}
			job := w.jobs[slices.IndexFunc(w.jobs, func(j env.Job) bool { return j.Name == e.Job.Name })]
			if e.End > horizon {
				job.Steps *= 1 + 9*random.Float64()
			}
			longer.jobs = append(longer.jobs, job)
		}
		otherStates, other := longer.seenBefore(t, horizon)
		starts := func(schedule []env.Entry) (early []string) {
			for _, e := range schedule {
				if e.Start < horizon {
					early = append(early, fmt.Sprint(e.Job.Name, e.Start, e.On))
				}
			}
			return early
		}
		if !slices.Equal(starts(schedule), starts(other)) {
			t.Fatalf("the starts are %q, or with longer jobs %q", starts(schedule), starts(other))
		}
		if !reflect.DeepEqual(states, otherStates) {
			t.Fatal("longer jobs changed a state before they ended")
		}
	})
}

// Whatever comes later, what a policy sees before it must be the same.
func TestAStateHoldsNothingOfTheFuture(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole := drawWorld(t)
		const horizon = 1000
		early := whole
		early.jobs = slices.DeleteFunc(slices.Clone(whole.jobs), func(j env.Job) bool { return j.Submit >= horizon })
		if len(early.jobs) == 0 {
			return
		}
		all, _ := whole.seenBefore(t, horizon)
		if some, _ := early.seenBefore(t, horizon); !reflect.DeepEqual(all, some) {
			t.Fatal("later jobs changed an earlier state")
		}
	})
}
