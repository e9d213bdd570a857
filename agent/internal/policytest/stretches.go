package policytest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/roost/roost/env"
)

// PlayWithRestart is [Play] where jobs that give no restart time have this one, in seconds.
func PlayWithRestart(t testing.TB, p env.Policy, c *env.Cluster, jobs []env.Job, restart env.Restart) env.Result {
	t.Helper()
	options := env.DefaultOptions()
	options.Restart = &restart
	gym, err := env.NewGym(c, jobs, options)
	if err != nil {
		t.Fatal(err)
	}
	result, err := gym.Play(p, 1)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// ExpectStretches compares each stretch's start, end and first node with a list such
// as "a 0-10 v100-0, a 30-50 k80-1, b 10-30 v100-0".
func ExpectStretches(t testing.TB, c *env.Cluster, result env.Result, want string) {
	t.Helper()
	var stretches []string
	for _, e := range result.Schedule {
		stretches = append(stretches, fmt.Sprintf("%s %.0f-%.0f %s", e.Job.Name, e.Start, e.End, c.Nodes()[c.NodeOf(e.On[0])].Name))
	}
	if got := strings.Join(stretches, ", "); got != want {
		t.Errorf("the schedule is\n\t%s\nwant\n\t%s", got, want)
	}
}

// Served returns a policy that decides as a server does: for each decision it builds a new
// one, and shows that a state restored from a snapshot.
func Served(t testing.TB, build func() env.Policy) env.Policy {
	return env.PolicyFunc(func(live *env.State) env.Decision {
		s, err := env.Restore(live.Snapshot(), live.Cluster().Profile(), live.Rules())
		if err != nil {
			t.Fatal(err)
		}
		byName := map[string]*env.Request{}
		for _, r := range live.Pending() {
			byName[r.Name] = r
		}
		for run := range live.Running() {
			byName[run.Job.Name] = run.Job
		}
		d := build().Decide(s)
		if d.Job != nil {
			d.Job = byName[d.Job.Name]
		}
		for i, r := range d.Stops {
			d.Stops[i] = byName[r.Name]
		}
		return d
	})
}
