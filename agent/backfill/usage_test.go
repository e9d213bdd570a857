package backfill

import (
	"testing"

	"github.com/roost/roost/agent/internal/policytest"
	"github.com/roost/roost/env"
)

// The job that loses its node comes back at the head of the queue, ahead of one that has only waited.
func TestAJobThatWaitsBehindAFailedOneIsNotCharged(t *testing.T) {
	jobs := []env.Job{
		{Name: "failing", Account: "a", GPUs: 2, Duration: 1000},
		{Name: "other", Account: "a", GPUs: 2, Duration: 1000},
		{Name: "waiting", Account: "b", Submit: 10, GPUs: 2, Duration: 1000},
	}
	options := env.DefaultOptions()
	options.Restart = new(env.Restart(10))
	options.Failures = &env.Failures{Outages: []env.Outage{{Node: "v100-0", Down: 100, Up: 200}}}
	gym, err := env.NewGym(policytest.Cluster(t, "v100=2x2", nil), jobs, options)
	if err != nil {
		t.Fatal(err)
	}
	p, step := new(fairShare), gym.Reset(1)
	for looked := 0.0; looked < 100; {
		looked = step.State.Now()
		step, err = gym.Step(p.Decide(step.State).Action)
		if err != nil {
			t.Fatal(err)
		}
	}
	if used := p.usage.accounts[p.usage.index["b"]].used; used != 0 {
		t.Errorf("the account that only waited has used %v GPU-seconds", used)
	}
}
