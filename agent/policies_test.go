package agent_test

import (
	"bytes"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// TestSchedules runs the files in testdata/schedules. Each gives a cluster, some
// jobs, and then the schedule that the named policies must make of them. Run times
// are hidden if the jobs' heading says so.
func TestSchedules(t *testing.T) {
	for _, path := range must(filepath.Glob("testdata/schedules/*.txt")) {
		files := must(txtar.ParseFile(path)).Files
		cluster := must(env.NewCluster(must(env.ParseCluster(string(files[0].Data))), nil))
		jobs := must(trace.Read(bytes.NewReader(files[1].Data), path, trace.Options{})).Jobs
		options := env.DefaultOptions()
		options.HiddenRunTimes = files[1].Name == "jobs, with hidden run times"
		gym := must(env.NewGym(cluster, jobs, options))
		for _, want := range files[2:] {
			for name := range strings.FieldsSeq(want.Name) {
				var got strings.Builder
				for _, e := range must(gym.Play(must(agent.New(name, agent.DefaultOptions())), 1)).Schedule {
					fmt.Fprintf(&got, "%s %.0f %.0f %s\n", e.Job.Name, e.Start, e.End, strings.Join(cluster.GPUNames(e.On), " "))
				}
				if got.String() != string(want.Data) {
					t.Errorf("%s: %s made\n%swhere this was expected\n%s", path, name, &got, want.Data)
				}
			}
		}
	}
}

func generated(seed uint64, options env.Options) *env.Gym {
	cluster := must(env.NewCluster(must(env.ParseCluster(trace.DefaultCluster)), nil))
	return must(env.NewGym(cluster, must(trace.Generate(trace.Workload{}, seed)), options))
}

func TestAWarmGymStepsWithoutAllocating(t *testing.T) {
	gym := generated(1, env.DefaultOptions())
	for _, name := range []string{"packer", "network"} {
		policy := must(agent.New(name, agent.DefaultOptions()))
		// AllocsPerRun plays one episode first, which warms the buffers. It rounds
		// its mean down, which drops a chance allocation of the runtime's own.
		if allocations := testing.AllocsPerRun(5, func() {
			for step := gym.Reset(1); !step.Done(); {
				step = must(gym.Step(policy.Decide(step.State).Action))
			}
		}); allocations > 0 {
			t.Errorf("an episode under %s allocates %v times", name, allocations)
		}
	}
}

func TestEveryPolicyFinishesEveryScenario(t *testing.T) {
	options := env.DefaultOptions()
	options.EstimateError, options.MaxWait = 0.3, 4*3600
	for _, scenario := range trace.Scenarios() {
		cluster, jobs, err := trace.Scenario(scenario, 5)
		if err != nil {
			t.Fatal(err)
		}
		gym := must(env.NewGym(cluster, jobs[:min(len(jobs), 60)], options))
		for _, name := range agent.Names() {
			if _, err := gym.Play(must(agent.New(name, agent.DefaultOptions())), 1); err != nil {
				t.Errorf("%s on %s: %v", name, scenario, err)
			}
		}
	}
}

func TestTheScaleOfWeightsDoesNotMatter(t *testing.T) {
	cluster := must(env.NewCluster(must(env.ParseCluster(trace.DefaultCluster)), nil))
	for _, name := range []string{"packer", "agent"} {
		cost := func(scale float64) float64 {
			jobs := must(trace.Generate(trace.Workload{Jobs: 80, Load: 2}, 1))
			for i := range jobs {
				jobs[i].Weight = scale * float64(1+i%3)
			}
			return must(must(env.NewGym(cluster, jobs, env.DefaultOptions())).Play(must(agent.New(name, agent.DefaultOptions())), 1)).Cost
		}
		if small, large := cost(1), cost(1024); small != large {
			t.Errorf("%s costs %v, and %v with larger weights", name, small, large)
		}
	}
}

func longestWait(name, cluster string, jobs []env.Job) float64 {
	c := must(env.NewCluster(must(env.ParseCluster(cluster)), nil))
	return must(must(env.NewGym(c, jobs, env.DefaultOptions())).Play(must(agent.New(name, agent.DefaultOptions())), 1)).LongestWait
}

func TestAHugeJobStartsAtOnceOnAnIdleCluster(t *testing.T) {
	const month = 30 * 86400
	jobs := []env.Job{{Name: "service", GPUs: 1, Duration: month}, {Name: "big", Submit: 60000, GPUs: 64, Duration: month}}
	for i := range 100 {
		jobs = append(jobs, env.Job{Name: fmt.Sprint(i), Submit: 600 * float64(i), GPUs: 1, Duration: 300})
	}
	for _, name := range []string{"packer", "network", "agent"} {
		if wait := longestWait(name, "a100=24x8", jobs); wait > 0 {
			t.Errorf("%s holds a job for %.0f s", name, wait)
		}
	}
}

// Each type is one node, so each start takes a large share of its type.
func TestManySmallPoolsAreNotSaved(t *testing.T) {
	var pools []string
	for i := range 50 {
		pools = append(pools, fmt.Sprintf("kind%d=1x8", i))
	}
	var jobs []env.Job
	for i := range 60 {
		jobs = append(jobs, env.Job{Name: fmt.Sprint(i), Submit: 900 * float64(i), GPUs: 1 << (i % 4), Duration: 60 * math.Pow(3, float64(i%9))})
	}
	if wait := longestWait("packer", strings.Join(pools, ","), jobs); wait > 0 {
		t.Errorf("the packer holds a job for %.0f s", wait)
	}
}

// The gang has no room until the first node drains. The long job would fit there most closely.
func TestThePackerKeepsLongJobsOffTheNodeThatAGangWaitsFor(t *testing.T) {
	job := func(name string, gpus int, seconds float64) env.Job {
		return env.Job{Name: name, GPUs: gpus, Duration: seconds, PodGPUs: gpus, Exclusive: true}
	}
	s := must(env.Restore(env.Snapshot{
		Nodes: must(env.ParseCluster("a100=2x4")),
		Running: []env.RunningJob{
			{Job: job("soon", 3, 100), On: []string{"a100-0:0", "a100-0:1", "a100-0:2"}},
			{Job: job("later", 2, 2000), On: []string{"a100-1:0", "a100-1:1"}},
		},
		Pending: []env.Job{job("gang", 4, 1000), job("long", 1, 2000)},
	}, nil, env.DefaultOptions().Rules))
	on := s.Cluster().GPUNames(must(agent.New("packer", agent.DefaultOptions())).Decide(s).On)
	if len(on) != 1 || on[0] != "a100-1:2" {
		t.Errorf("the long job starts on %v", on)
	}
}
