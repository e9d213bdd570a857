// Package policytest helps to test the policies that plan.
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

// Play runs an episode under the benchmark's rules.
func Play(t testing.TB, p env.Policy, c *env.Cluster, jobs []env.Job) env.Result {
	t.Helper()
	gym, err := env.NewGym(c, jobs, env.DefaultOptions())
	if err != nil {
		t.Fatal(err)
	}
	result, err := gym.Play(p, 1)
	if err != nil {
		t.Fatal(err)
	}
	return result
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
