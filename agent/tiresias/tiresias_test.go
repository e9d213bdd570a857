package tiresias

import (
	"math"
	"testing"

	"github.com/roost/roost/agent/internal/policytest"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

func work(name string, submit float64, gpus int, seconds float64) env.Job {
	return env.Job{Name: name, Submit: submit, GPUs: gpus, PodGPUs: gpus, RunTimes: map[string]float64{"fast": seconds, "slow": 2 * seconds}}
}

func with(job env.Job, change func(*env.Job)) env.Job {
	change(&job)
	return job
}

// A job leaves the first of two queues after one GPU-hour, and a restart takes 100 s.
func TestSchedules(t *testing.T) {
	never := math.Inf(1)
	for name, c := range map[string]struct {
		cluster   string
		promotion float64
		jobs      []env.Job
		want      string
	}{
		"only a job of an earlier queue stops another": {
			"fast=1x1", never,
			[]env.Job{work("a", 0, 1, 5000), work("b", 10, 1, 5000)},
			"a 0-3600 fast-0, a 8600-10100 fast-0, b 3600-8600 fast-0",
		},
		"a gang uses its GPU time up sooner": {
			"fast=1x4", never,
			[]env.Job{work("a", 0, 4, 1000), work("b", 10, 1, 50)},
			"a 0-900 fast-0, a 950-1150 fast-0, b 900-950 fast-0",
		},
		"a gang clears one node, and stops no job in vain": {
			"fast=2x2", never,
			[]env.Job{work("a", 0, 1, 6000), work("b", 1, 1, 3999), work("c", 2, 2, 6000), work("d", 5000, 2, 100)},
			"a 0-6000 fast-0, b 1-4000 fast-0, c 2-5000 fast-1, c 5100-6202 fast-1, d 5000-5100 fast-1",
		},
		"a job that may not be stopped is not": {
			"fast=2x1", never,
			[]env.Job{work("a", 0, 1, 6000), with(work("b", 0, 1, 6000), func(j *env.Job) { j.Restart = new(env.Restart(never)) }), work("c", 5000, 1, 100)},
			"a 0-5000 fast-0, a 5100-6200 fast-0, b 0-6000 fast-1, c 5000-5100 fast-0",
		},
		"priority comes before queues": {
			"fast=1x1", never,
			[]env.Job{work("a", 0, 1, 100), with(work("b", 50, 1, 5000), func(j *env.Job) { j.Priority = 1 })},
			"a 0-50 fast-0, a 5050-5200 fast-0, b 50-5050 fast-0",
		},
		"the earlier queue has the faster type": {
			"fast=1x1,slow=1x1", never,
			[]env.Job{work("a", 0, 1, 6000), work("b", 4000, 1, 1100)},
			"a 0-4000 fast-0, a 4000-5100 slow-0, a 5100-6700 fast-0, b 4000-5100 fast-0",
		},
		"a job that has waited as long as it ran is promoted, for one more hour": {
			"fast=1x1", 1,
			[]env.Job{work("a", 0, 1, 8000), work("b", 10, 1, 9000)},
			"a 0-3600 fast-0, a 7200-10800 fast-0, a 14400-15400 fast-0, b 3600-7200 fast-0, b 10800-14400 fast-0, b 15400-17400 fast-0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, cluster := newPolicy(parameters{queues: 2, first: 1, promotion: c.promotion, moves: true}), policytest.Cluster(t, c.cluster, nil)
			policytest.ExpectStretches(t, cluster, policytest.PlayWithRestart(t, p, cluster, c.jobs, 100), c.want)
		})
	}
}

func TestAServerDoesAsWellAsTheGym(t *testing.T) {
	cluster := policytest.Cluster(t, trace.DefaultCluster, nil)
	jobs, err := trace.Generate(trace.Workload{Jobs: 50, Load: 3}, 1)
	if err != nil {
		t.Fatal(err)
	}
	gym := policytest.PlayWithRestart(t, New(), cluster, jobs, 120)
	served := policytest.PlayWithRestart(t, policytest.Served(t, New), cluster, jobs, 120)
	if gym.Stops == 0 || math.Abs(served.MeanJCT/gym.MeanJCT-1) > 0.02 {
		t.Errorf("mean JCT is %.0f with %d stops, and in a server %.0f with %d", gym.MeanJCT, gym.Stops, served.MeanJCT, served.Stops)
	}
}
