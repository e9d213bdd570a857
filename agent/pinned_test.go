package agent_test

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/cpu"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

var repin = flag.Bool("repin", false, "rewrite testdata/pinned.txt with the schedules made now")

// A pinnedWorkload is small enough for every policy to play it twice in a test.
type pinnedWorkload struct {
	name          string
	cluster       *env.Cluster
	jobs          []env.Job
	estimateError float64
	restart       *env.Restart
	policies      []string
}

func pinnedWorkloads() []pinnedWorkload {
	const most = 90 // jobs: enough for a queue longer than one decision weighs
	cluster := must(env.NewCluster(must(env.ParseCluster(trace.DefaultCluster)), nil))
	all := agent.Names()
	workloads := []pinnedWorkload{
		{"calm", cluster, must(trace.Generate(trace.Workload{Jobs: most}, 1)), 0, nil, all},
		{"overloaded", cluster, must(trace.Generate(trace.Workload{Jobs: 2 * most, Load: 8}, 2)), 0, nil, all},
		{"misjudged", cluster, must(trace.Generate(trace.Workload{Jobs: most, Load: 3}, 3)), 0.7, nil, all},
		{"restarts", cluster, must(trace.Generate(trace.Workload{Jobs: most, Load: 3}, 4)), 0, new(env.Restart(120)), []string{"tiresias", "gavel"}},
	}
	for _, name := range trace.Scenarios() {
		cluster, jobs, err := trace.Scenario(name, 1)
		workloads = append(workloads, pinnedWorkload{"scenario-" + name, cluster, must(jobs, err)[:min(len(jobs), most)], 0, nil, all})
	}
	return workloads
}

// pin returns a hash of the schedule, to the millisecond, and the cost, which
// shows in a diff whether a change is for the better.
func (w pinnedWorkload) pin(policy string, guarded bool) string {
	options := env.DefaultOptions()
	options.EstimateError, options.Restart = w.estimateError, w.restart
	if guarded { // half the mean ideal time, so that jobs fall overdue at any scale of time
		for _, job := range w.jobs {
			options.MaxWait += must(w.cluster.Ideal(job)) / float64(2*len(w.jobs))
		}
	}
	gym := must(env.NewGym(w.cluster, w.jobs, options))
	result := must(gym.Play(must(agent.New(policy, agent.DefaultOptions())), 1))
	hash := sha256.New()
	for _, e := range result.Schedule {
		fmt.Fprintf(hash, "%s %.3f %.3f %v\n", e.Job.Name, e.Start, e.End, e.On)
	}
	return fmt.Sprintf("%x %.3f", hash.Sum(nil)[:6], result.Cost)
}

// TestPinnedSchedules fails when any policy's schedule changes. If that is meant,
// run it with -repin, and say why in the commit.
func TestPinnedSchedules(t *testing.T) {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		t.Skip("the schedules were pinned on x86 with AVX2 and FMA, and other processors round differently")
	}
	const path = "testdata/pinned.txt"
	lines := []string{"# workload, policy, then hash and cost without the guard and with it"}
	for _, w := range pinnedWorkloads() {
		for _, policy := range w.policies {
			lines = append(lines, fmt.Sprintf("%s %s %s %s", w.name, policy, w.pin(policy, false), w.pin(policy, true)))
		}
	}
	if *repin {
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	pinned := string(must(os.ReadFile(path)))
	for _, line := range lines {
		if !strings.Contains(pinned, line+"\n") {
			t.Errorf("%s lacks: %s", path, line)
		}
	}
	if n := strings.Count(pinned, "\n"); n != len(lines) {
		t.Errorf("%s has %d lines, want %d", path, n, len(lines))
	}
}
