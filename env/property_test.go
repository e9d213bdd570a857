package env_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/roost/roost/env"
)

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
