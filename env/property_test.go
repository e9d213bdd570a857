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
	for i := range rapid.IntRange(1, 5).Draw(t, "nodes") {
		nodes = append(nodes, env.Node{
			Name: fmt.Sprint("n", i), Type: rapid.SampledFrom([]string{"v100", "a100", "h100"}).Draw(t, "type"),
			GPUs: rapid.SampledFrom([]int{1, 2, 4, 8}).Draw(t, "node size"),
		})
	}
	w := world{seed: rapid.Uint64().Draw(t, "seed"), options: env.DefaultOptions()}
	w.options.EstimateError = rapid.SampledFrom([]float64{0, 0, 0.7}).Draw(t, "estimate error")
	w.options.MaxWait = rapid.SampledFrom([]float64{0, 0, 500}).Draw(t, "max wait")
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
			Weight: float64(random.IntN(3)),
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
			a := env.Action{Kind: env.Start, Job: s.Pending()[random.IntN(len(s.Pending()))]}
			for range a.Job.GPUs {
				a.On = append(a.On, env.GPU(random.IntN(s.Cluster().GPUs()+1)))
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

// The steps are counted from the schedule and the profile alone.
func TestWorkIsConserved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		result, _ := w.play(t, nil)
		for _, e := range result.Schedule {
			first, last := w.cluster.NodeOf(e.On[0]), w.cluster.NodeOf(e.On[len(e.On)-1])
			gpuType, seconds := w.cluster.Nodes()[first].Type, e.End-e.Start
			for _, other := range result.Schedule {
				speed, _ := w.cluster.Profile().Pair(e.Job.Model, other.Job.Model, gpuType, e.Job.GPUs)
				seconds -= (1 - speed) * overlap(e, other)
			}
			if steps := seconds * w.cluster.Profile().Speed(e.Job.Model, gpuType, e.Job.GPUs, first != last); math.Abs(steps-e.Job.Steps) > 0.01 {
				t.Fatalf("%s did %v of %v steps", e.Job.Name, steps, e.Job.Steps)
			}
		}
	})
}

func TestRewardsAddUpToMinusTheCost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if result, rewards := drawWorld(t).play(t, nil); math.Abs(rewards+result.Cost) > 1e-9 {
			t.Fatalf("rewards %v, cost %v", rewards, result.Cost)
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
			if len(candidates) < 2 || len(candidates) > env.MaxCandidates {
				t.Fatalf("asked with %d candidates", len(candidates))
			}
			for _, c := range candidates {
				staged := s.Clone()
				if err := staged.Apply(s.Action(&c)); err != nil {
					t.Fatal(err)
				}
				for run := range staged.Running() {
					if run.Job == c.Job && math.Abs(run.End-s.Now()-c.RunTime) > 1e-6 {
						t.Fatalf("%s was to take %v, and takes %v", c.Job.Name, c.RunTime, run.End-s.Now())
					}
				}
			}
		})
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
		visits := 0
		w.play(t, func(_ *env.Gym, s *env.State) {
			visits++
			if visits%8 != 1 {
				return
			}
			var snapshot env.Snapshot
			text, _ := json.Marshal(s.Snapshot())
			if err := json.Unmarshal(text, &snapshot); err != nil {
				t.Fatal(err)
			}
			restored, err := env.Restore(snapshot, nil, w.options.Rules)
			if err != nil {
				t.Fatal(err)
			}
			restored.Next(quickest{}) // lets the guard reserve its nodes
			if want, got := describeCandidates(s), describeCandidates(restored); !slices.Equal(want, got) {
				t.Fatalf("the gym offers\n%q\nand the snapshot\n%q", want, got)
			}
		})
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
		seen := func(w world) (states []any) {
			w.play(t, func(_ *env.Gym, s *env.State) {
				if s.Now() < horizon {
					states = append(states, s.Snapshot(), describeCandidates(s))
				}
			})
			return states
		}
		if !reflect.DeepEqual(seen(whole), seen(early)) {
			t.Fatal("later jobs changed an earlier state")
		}
	})
}
