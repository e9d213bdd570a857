package env_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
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
