// Package policytest helps to test policies. Its own tests check what every
// policy must do.
package policytest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/env/trace"
)

// Cluster builds a cluster such as "v100=2x8". A nil profile is the catalogue.
func Cluster(t testing.TB, spec string, speeds *profile.Profile) *env.Cluster {
	t.Helper()
	nodes, err := env.ParseCluster(spec)
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := env.NewCluster(nodes, speeds)
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

// Scenario draws one episode of a named scenario.
func Scenario(t testing.TB, name string, seed uint64) (*env.Cluster, []env.Job) {
	t.Helper()
	cluster, jobs, err := trace.Scenario(name, seed)
	if err != nil {
		t.Fatal(err)
	}
	return cluster, jobs
}

func newGym(t testing.TB, c *env.Cluster, jobs []env.Job) *env.Gym {
	t.Helper()
	gym, err := env.NewGym(c, jobs, env.DefaultOptions())
	if err != nil {
		t.Fatal(err)
	}
	return gym
}

// Start returns the state in which a policy is first asked.
func Start(t testing.TB, c *env.Cluster, jobs []env.Job) *env.State {
	t.Helper()
	return newGym(t, c, jobs).Reset(1).State
}

// Play runs an episode under the benchmark's rules.
func Play(t testing.TB, p env.Policy, c *env.Cluster, jobs []env.Job) env.Result {
	t.Helper()
	result, err := newGym(t, c, jobs).Play(p, 1)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// Mean plays a scenario's episodes, of seeds from first on. It returns the means
// of the metrics that methods are judged by, and the total of searches. Change, if
// not nil, alters each job first.
func Mean(t testing.TB, p env.Policy, scenario string, first, count uint64, change func(*env.Job)) (mean env.Result) {
	t.Helper()
	n := float64(count)
	for i := range count {
		cluster, jobs := Scenario(t, scenario, first+i)
		for j := 0; change != nil && j < len(jobs); j++ {
			change(&jobs[j])
		}
		r := Play(t, p, cluster, jobs)
		mean.MeanJCT += r.MeanJCT / n
		mean.WeightedJCT += r.WeightedJCT / n
		mean.Fairness += r.Fairness / n
		mean.TimeToAccuracy += r.TimeToAccuracy / n
		mean.Searches += r.Searches
	}
	return mean
}

// Expect plays an episode and compares each job's start and GPU type with a
// list such as "a 0 v100, b 10 k80".
func Expect(t testing.TB, p env.Policy, c *env.Cluster, jobs []env.Job, want string) {
	t.Helper()
	var starts []string
	for _, e := range Play(t, p, c, jobs).Schedule {
		starts = append(starts, fmt.Sprintf("%s %.0f %s", e.Job.Name, e.Start, c.TypeName(c.TypeOf(c.NodeOf(e.On[0])))))
	}
	if got := strings.Join(starts, ", "); got != want {
		t.Errorf("the schedule is\n\t%s\nwant\n\t%s", got, want)
	}
}

// Job returns a job of one GPU with its run times on the types "fast" and "slow".
func Job(name string, fast, slow, deadline float64) env.Job {
	return env.Job{Name: name, GPUs: 1, RunTimes: map[string]float64{"fast": fast, "slow": slow}, Deadline: deadline}
}
