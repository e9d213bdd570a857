package packer_test

import (
	"testing"

	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestThePackerFollowsTheObjective(t *testing.T) {
	cluster := must(env.NewCluster(must(env.ParseCluster(trace.DefaultCluster)), nil))
	for restart, episodes := range map[*env.Restart]uint64{nil: 16, new(env.Restart(120)): 2} {
		play := func(o env.Objective) (terms []env.Objective) {
			options := env.Options{Restart: restart}
			options.SetObjective(o)
			for seed := range episodes {
				jobs := must(trace.Generate(trace.Workload{Load: 2.5}, seed))
				terms = append(terms, must(must(env.NewGym(cluster, jobs, options)).Play(packer.New(), seed)).Terms)
			}
			return terms
		}
		usual := play(env.DefaultObjective())
		for _, o := range []env.Objective{{Slowdown: 1}, {Tardiness: 1}, {Energy: 1}} {
			var with, without float64
			for i, terms := range play(o) {
				with, without = with+o.Cost(terms), without+o.Cost(usual[i])
			}
			if with >= without {
				t.Errorf("%+v, stops %v: the packer costs %.3f if it is told, and %.3f if not", o, restart != nil, with, without)
			}
		}
	}
}

func TestAShortJobNeedNotBeStoppableToStopALongOne(t *testing.T) {
	jobs := []env.Job{{Name: "long", GPUs: 4, Duration: 36_000, Restart: new(env.Restart(120))}, {Name: "short", Submit: 5000, GPUs: 1, Duration: 2200}}
	cluster := must(env.NewCluster(must(env.ParseCluster("v100=1x4")), nil))
	if wait := must(must(env.NewGym(cluster, jobs, env.DefaultOptions())).Play(packer.New(), 1)).LongestWait; wait > 2200 {
		t.Errorf("a job waits for %v s", wait)
	}
}
