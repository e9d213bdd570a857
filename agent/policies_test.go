package agent_test

import (
	"bytes"
	"fmt"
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

// Gangs hold all of the fast nodes but one. In a small pool it is worth taking.
func TestALargePoolKeepsItsLastEmptyNodeForGangs(t *testing.T) {
	for fastNodes, want := range map[int]string{8: "fast", 40: "slow"} {
		times := map[string]float64{"fast": 1000, "slow": 1500}
		snapshot := env.Snapshot{
			Nodes:   must(env.ParseCluster(fmt.Sprintf("fast=%dx8,slow=2x8", fastNodes))),
			Pending: []env.Job{{Name: "small", GPUs: 1, RunTimes: times}},
		}
		for node := range fastNodes - 1 {
			gang := env.RunningJob{Job: env.Job{Name: fmt.Sprint(node), GPUs: 8, RunTimes: times}}
			for gpu := range 8 {
				gang.On = append(gang.On, fmt.Sprintf("fast-%d:%d", node, gpu))
			}
			snapshot.Running = append(snapshot.Running, gang)
		}
		s := must(env.Restore(snapshot, nil, env.DefaultOptions().Rules))
		for _, name := range []string{"packer", "agent"} {
			on := s.Cluster().GPUNames(must(agent.New(name, agent.DefaultOptions())).Decide(s).On)
			if (name == "packer" || want == "slow") && (len(on) != 1 || !strings.HasPrefix(on[0], want)) {
				t.Errorf("with %d fast nodes, %s chose %v", fastNodes, name, on)
			}
		}
	}
}
