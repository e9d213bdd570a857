package dispatch_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/roost/roost/agent/cuckoo"
	"github.com/roost/roost/agent/hydra"
	"github.com/roost/roost/agent/plan"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
)

var policies = map[string]func() env.Policy{
	cuckoo.Name:     cuckoo.New,
	cuckoo.MuriName: func() env.Policy { return cuckoo.Muri(1) },
	hydra.Name:      hydra.New,
	plan.Name:       func() env.Policy { return plan.New(1) },
}

const workloads = 120

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func drawNodes(random *rand.Rand) []env.Node {
	nodes := make([]env.Node, 1+random.IntN(6))
	for i := range nodes {
		nodes[i] = env.Node{
			Name: fmt.Sprint("n", i), Type: pick(random, "t4", "v100", "a100"),
			GPUs: pick(random, 1, 2, 3, 4, 8), Memory: pick(random, 0, 0, 12000.0),
		}
		if i > 0 && random.IntN(4) == 0 {
			nodes[i].Unavailable = []int{random.IntN(nodes[i].GPUs)}
		}
	}
	return nodes
}

func drawJob(random *rand.Rand, nodes []env.Node, submit float64) env.Job {
	job := env.Job{
		Submit: submit, Model: pick(random, profile.Builtin().Models()...), GPUs: pick(random, 1, 1, 1, 2, 2, 4, 6, 12),
		Steps: 100 + 5000*random.Float64(), Weight: pick(random, 0, 0, 5.0), Deadline: pick(random, 0, submit+2000*random.Float64()),
	}
	for range 2 {
		switch random.IntN(16) {
		case 0:
			job.Nodes = []string{pick(random, nodes...).Name, pick(random, nodes...).Name}
		case 1:
			job.Types = []string{pick(random, nodes...).Type}
		case 2:
			job.Memory = pick(random, 5500, 14000, 40000.0)
		case 3:
			job.PodGPUs = pick(random, 2, job.GPUs)
		case 4:
			job.GPUs, job.Fraction = 1, pick(random, 0.25, 0.5)
		case 5:
			job.GPUs, job.Sliced, job.PeakMemory = 1, true, 2000
		case 6:
			job.MinGPUs, job.MaxGPUs = 1, 16
		case 7:
			job.Mixed, job.Gradients = true, pick(random, 0, 100.0)
		case 8:
			job.Exclusive = true
		case 9:
			job.Steps, job.RunTimes = 0, map[string]float64{"v100": 300, "t4": 700}
		}
	}
	return job
}

// drawGym returns a small cluster with awkward jobs, and at times wrong estimates and the guard.
func drawGym(t *testing.T, seed uint64) *env.Gym {
	random := rand.New(rand.NewPCG(seed, 0))
	nodes := drawNodes(random)
	cluster, err := env.NewCluster(nodes, nil)
	if err != nil {
		t.Fatal(err)
	}
	options := env.DefaultOptions()
	options.EstimateError, options.MaxWait, options.MaxSteps = pick(random, 0, 1.0), pick(random, 0, 400.0), 2000
	var jobs []env.Job
	for now := 0.0; len(jobs) < 25; {
		job := drawJob(random, nodes, now)
		job.Name = fmt.Sprint("j", len(jobs))
		if _, err := env.NewGym(cluster, []env.Job{job}, options); err == nil {
			jobs, now = append(jobs, job), now+pick(random, 0, 0, 150*random.Float64())
		}
	}
	gym, err := env.NewGym(cluster, jobs, options)
	if err != nil {
		t.Fatal(err)
	}
	return gym
}

// The gym refuses every illegal action, so an episode that ends was valid.
func TestEveryWorkloadGetsAValidSchedule(t *testing.T) {
	for name, build := range policies {
		veteran := build() // it carries over whatever it remembers
		for seed := range uint64(workloads) {
			signed := env.PolicyFunc(func(s *env.State) env.Decision {
				d := veteran.Decide(s)
				if d.Source != name || d.Confidence != 1 {
					t.Fatalf("%s decides as %q, with confidence %v", name, d.Source, d.Confidence)
				}
				return d
			})
			if _, err := drawGym(t, seed).Play(signed, seed); err != nil {
				t.Errorf("%s, seed %d: %v", name, seed, err)
			}
		}
	}
}

func TestAFreshPolicyDecidesFromAnyState(t *testing.T) {
	for name, build := range policies {
		fresh := env.PolicyFunc(func(s *env.State) env.Decision { return build().Decide(s) })
		for seed := range uint64(workloads / 6) {
			if _, err := drawGym(t, seed).Play(fresh, seed); err != nil {
				t.Errorf("%s, seed %d: %v", name, seed, err)
			}
		}
	}
}

func TestRunsRepeat(t *testing.T) {
	for name, build := range policies {
		for seed := range uint64(workloads / 12) {
			first, _ := drawGym(t, seed).Play(build(), seed)
			if second, err := drawGym(t, seed).Play(build(), seed); err != nil || !reflect.DeepEqual(first, second) {
				t.Errorf("%s, seed %d: two runs differ (%v)", name, seed, err)
			}
		}
	}
}
