package policytest_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
)

// The size of the checks.
const (
	workloads       = 72
	repeated        = 10 // workloads that are run twice
	jobsPerWorkload = 24
	// restoreEvery is the number of decisions between two checks on a snapshot.
	restoreEvery = 16
	// actionsPerInstant allows each job a stop, a start and a reslice, and each of those
	// a pass of each priority's two turns.
	actionsPerInstant = 3*jobsPerWorkload*(1+6) + 1
	maxSteps          = 200_000
)

// forEveryPolicy runs a subtest for each policy that has a name.
func forEveryPolicy(t *testing.T, test func(t *testing.T, name string, build func() env.Policy)) {
	shipped, err := checkpoints.Default()
	if err != nil {
		t.Fatal(err)
	}
	options := agent.DefaultOptions()
	options.Checkpoint, options.LookAhead = shipped, 4*jobsPerWorkload
	for _, name := range agent.Names() {
		t.Run(name, func(t *testing.T) {
			test(t, name, func() env.Policy {
				p, err := agent.New(name, options)
				if err != nil {
					t.Fatal(err)
				}
				return p
			})
		})
	}
}

// The gym refuses every illegal action, so an episode that ends was valid. Now
// and then a fresh policy is also asked about a snapshot, as in a server.
func TestEveryWorkloadGetsAValidSchedule(t *testing.T) {
	forEveryPolicy(t, func(t *testing.T, name string, build func() env.Policy) {
		p := build() // one for all, so that memory of another episode must do no harm
		for seed := range uint64(workloads) {
			if _, err := playChecked(varied(t, seed).gym(t), seed, name, p, build); err != nil {
				t.Fatalf("workload %d: %v", seed, err)
			}
		}
	})
}

func TestRunsRepeat(t *testing.T) {
	forEveryPolicy(t, func(t *testing.T, _ string, build func() env.Policy) {
		for seed := range uint64(repeated) {
			first, _ := varied(t, seed).gym(t).Play(build(), seed)
			if second, err := varied(t, seed).gym(t).Play(build(), seed); err != nil || !reflect.DeepEqual(first, second) {
				t.Errorf("workload %d: two runs differ (%v)", seed, err)
			}
		}
	})
}

// playChecked returns the result of an episode whose rewards add up to minus its cost.
func playChecked(gym *env.Gym, seed uint64, name string, p env.Policy, build func() env.Policy) (result env.Result, err error) {
	step := gym.Reset(seed)
	rewards := step.Reward
	for i := 0; !step.Done(); i++ {
		if i%restoreEvery == 0 {
			if err := decideOnSnapshot(step.State, build()); err != nil {
				return result, fmt.Errorf("snapshot at %v: %w", step.State.Now(), err)
			}
		}
		d := p.Decide(step.State)
		if learned := name == "agent" || name == "network"; !learned && (d.Source != name || d.Confidence != 1) {
			return result, fmt.Errorf("a decision has source %q and confidence %v", d.Source, d.Confidence)
		}
		step, err = gym.Step(d.Action)
		if err != nil {
			return result, err
		}
		rewards += step.Reward
	}
	result, err = gym.Result()
	if err == nil && !(math.Abs(rewards+result.Cost) <= 1e-6*max(math.Abs(result.Cost), 1)) {
		err = fmt.Errorf("the rewards add up to %v, and the cost is %v", rewards, result.Cost)
	}
	return result, err
}

func decideOnSnapshot(live *env.State, p env.Policy) error {
	s, err := env.Restore(live.Snapshot(), live.Cluster().Profile(), live.Rules())
	if err != nil {
		return err
	}
	for range actionsPerInstant {
		d := s.Next(p)
		if err := s.Apply(d.Action); err != nil || d.Kind == env.Wait {
			return err
		}
	}
	return errors.New("the policy does not come to a wait")
}

type workload struct {
	cluster *env.Cluster
	jobs    []env.Job
	options env.Options
}

func (w workload) gym(t *testing.T) *env.Gym {
	gym, err := env.NewGym(w.cluster, w.jobs, w.options)
	if err != nil {
		t.Fatal(err)
	}
	return gym
}

// varied returns a small cluster with awkward jobs. At times it has wrong or hidden
// run times, users and limits, the guard, and fair share with quotas.
func varied(t *testing.T, seed uint64) workload {
	random := rand.New(rand.NewPCG(seed, 0))
	nodes := []env.Node{{Name: "n0", Type: "v100", GPUs: 2}}
	for i := range random.IntN(6) {
		node := env.Node{
			Name: fmt.Sprint("n", i+1), Type: pick(random, "t4", "v100", "a100"), GPUs: pick(random, 1, 2, 3, 4, 8),
			Memory: pick(random, 0.0, 0, 8000), Bandwidth: pick(random, 0.0, 10, 100),
		}
		if random.IntN(4) == 0 {
			node.Unavailable = []int{random.IntN(node.GPUs)}
		}
		if random.IntN(2) == 0 {
			node.Resources = map[string]float64{"cpu": pick(random, 4.0, 10, 32)}
		}
		nodes = append(nodes, node)
	}
	cluster, err := env.NewCluster(nodes, nil)
	if err != nil {
		t.Fatal(err)
	}
	options := env.DefaultOptions()
	options.MaxWait, options.EstimateError, options.MaxSteps = pick(random, 0.0, 300), pick(random, 0.0, 1.5), maxSteps
	if random.IntN(3) == 0 {
		options.HiddenRunTimes, options.EstimateError = true, 0
	}
	if random.IntN(3) == 0 {
		options.FairShare = &env.FairShare{Weights: map[string]float64{"a": 3}, Quotas: map[string]int{"b": pick(random, 1, 4), "u1": 6}}
	}
	var jobs []env.Job
	for now := 0.0; len(jobs) < jobsPerWorkload; now += pick(random, 0, 0, 200*random.Float64()) {
		job := variedJob(random, nodes)
		if seed%3 == 0 {
			job.Priority, job.Resources = random.IntN(3)-1, map[string]float64{"cpu": pick(random, 0, 1, 3.5, 8)}
		}
		if seed%4 != 0 {
			job.User, job.Account = pick(random, "", "u1", "u2", "u3"), pick(random, "", "a", "b")
			job.Limit = pick(random, 0, 1, 60, 600, 3600, 1e9) // none, absurd, too short and ample
		}
		job.Name, job.Submit = fmt.Sprint("j", len(jobs)), now
		if _, err := env.NewGym(cluster, []env.Job{job}, options); err == nil { // or else the cluster cannot hold it
			jobs = append(jobs, job)
		}
	}
	return workload{cluster, jobs, options}
}

func variedJob(random *rand.Rand, nodes []env.Node) env.Job {
	job := env.Job{
		Model: pick(random, profile.Builtin().Models()...), GPUs: pick(random, 1, 1, 2, 3, 4, 6, 12),
		Weight: pick(random, 0.0, 0.01, 5), Deadline: pick(random, 0.0, 3000), Memory: pick(random, 0.0, 0, 2000, 20000),
	}
	switch work := 300 * math.Exp(random.NormFloat64()); random.IntN(4) {
	case 0:
		job.Duration = work
	case 1:
		job.RunTimes = map[string]float64{"v100": work, "t4": 3 * work}
	default:
		job.Steps, job.Gradients, job.Sync = 5*work, pick(random, 0.0, 200), pick(random, env.AllReduce, env.ParameterServer)
	}
	switch random.IntN(8) {
	case 0:
		job.GPUs, job.Fraction = 1, pick(random, 0.1, 0.4, 0.7, 1)
	case 1:
		job.GPUs, job.Sliced, job.PeakMemory = 1, true, pick(random, 0.0, 4000)
		job.Search = pick(random, "a", "b")
		for range pick(random, 0, 1, 12) {
			job.Accuracy = append(job.Accuracy, random.Float64())
		}
	case 2, 3, 4, 5:
		pod := pick(random, 1, 1, 1, 2, job.GPUs)
		job.PodGPUs, job.Mixed, job.Exclusive = pod, random.IntN(2) == 0, random.IntN(8) == 0
		job.MinGPUs, job.MaxGPUs = pick(random, 0, pod), pick(random, 0, 4*job.GPUs)
	}
	switch random.IntN(8) {
	case 0:
		job.Nodes = []string{pick(random, nodes...).Name, pick(random, nodes...).Name}
	case 1:
		job.Types = []string{pick(random, nodes...).Type}
	}
	return job
}

func pick[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }
