package agent_test

import (
	"context"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/internal/policytest"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

// A fuse is a context that ends once it has been asked so many times.
type fuse struct {
	context.Context
	left int
}

func (f *fuse) Err() error {
	f.left--
	if f.left < 0 {
		return context.DeadlineExceeded
	}
	return nil
}

func TestPlannersGiveUpAtAnyPointOfTheirWork(t *testing.T) {
	cluster := must(env.NewCluster(must(env.ParseCluster(trace.DefaultCluster)), nil))
	jobs := must(trace.Generate(trace.Workload{Jobs: 100}, 1))
	for i := range jobs {
		jobs[i].Submit = 0
	}
	s := policytest.Start(t, cluster, jobs)
	for _, name := range []string{"hydra", "plan", "cuckoo", "muri"} {
		// Each must ask often in one decision, or it could not stop soon.
		for asked := 0; asked < 100; asked += 9 {
			policy := must(agent.New(name, agent.DefaultOptions()))
			policy.(interface{ GiveUpWith(context.Context) }).GiveUpWith(&fuse{t.Context(), asked})
			if d := policy.Decide(s); d.Kind != env.Wait {
				t.Errorf("%s made a plan though its context ended after %d looks", name, asked)
			}
		}
	}
}
