package rl

import (
	"math/rand/v2"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestVisitsToALongEpisodeBeginOnAWarmCluster(t *testing.T) {
	cluster := must(env.NewCluster(must(env.ParseCluster(trace.DefaultCluster)), nil))
	gym := must(env.NewGym(cluster, must(trace.Generate(trace.Workload{Jobs: 5 * visitJobs}, 1)), env.DefaultOptions()))
	net := must(Settings{Hidden: 32, Features: agent.AllFeatures()}.NewNet(1))
	a, begun := must(newActor(net, []*env.Gym{gym}, rand.New(rand.NewPCG(1, 1)))), map[int]bool{}
	for range 4 {
		before := a.gym.State().History().Jobs
		if begun[before] || a.gym.State().Active() == 0 {
			t.Errorf("a visit begins after %d jobs, with %d running", before, a.gym.State().Active())
		}
		begun[before] = true
		for ended := false; !ended; {
			if seen := a.gym.State().History().Jobs - before; seen > visitJobs {
				t.Fatalf("a visit has gone on for %d jobs", seen)
			}
			_, ended = a.do(a.packer.Decide(a.gym.State()).Action)
		}
	}
}
