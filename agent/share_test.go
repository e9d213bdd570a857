package agent_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
)

func TestWithFairShareAJobBehindAFloodGetsTheFirstFreeGPU(t *testing.T) {
	var jobs []env.Job
	for i := range 400 {
		jobs = append(jobs, env.Job{Name: fmt.Sprint(i), Account: "flood", GPUs: 1, Duration: float64(600 + i), Exclusive: true})
	}
	jobs = append(jobs, env.Job{Name: "late", Account: "other", Submit: 10, GPUs: 1, Duration: 50000, Exclusive: true})
	cluster := must(env.NewCluster(must(env.ParseCluster("v100=2x4")), nil))
	for _, policy := range []string{"agent", "packer", "fifo", "backfill"} {
		for _, hidden := range []bool{false, true} {
			options := env.DefaultOptions()
			options.FairShare, options.HiddenRunTimes, options.MaxWait = &env.FairShare{}, hidden, 300
			schedule := must(must(env.NewGym(cluster, jobs, options)).Play(must(agent.New(policy, agent.DefaultOptions())), 1)).Schedule
			free := math.Inf(1)
			for _, e := range schedule {
				free = min(free, e.End)
			}
			if start := schedule[400].Start; start > free {
				t.Errorf("%s, with run times hidden %v: a GPU is free at %v, and the job starts at %v", policy, hidden, free, start)
			}
		}
	}
}
