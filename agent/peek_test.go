package agent_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

// peeks plays a drawn workload twice, the second time with the jobs that ended after
// some time made longer. It describes a start before that time which differs, if any does.
func peeks(policy string, hidden bool, seed uint64) string {
	random, nodes := rand.New(rand.NewPCG(seed, 0)), must(env.ParseCluster("v100=2x4,a100=1x4"))
	cluster, jobs := must(env.NewCluster(nodes, nil)), must(trace.Generate(trace.Workload{Jobs: 40, Load: 3, Nodes: nodes}, seed))
	for i := range jobs {
		job, user, ideal := &jobs[i], random.IntN(5), must(cluster.Ideal(jobs[i]))
		job.User, job.Account, job.Limit = fmt.Sprint("u", user), fmt.Sprint("a", user%3), []float64{0, 3600, 86400}[random.IntN(3)]
		switch random.IntN(4) { // each way to give work
		case 0:
			job.Steps, job.Duration = 0, ideal
		case 1:
			job.Steps, job.Duration, job.RunTimes = 0, 0, map[string]float64{"a100": ideal, "v100": 2 * ideal}
		}
	}
	options := env.DefaultOptions()
	options.HiddenRunTimes, options.MaxWait = hidden, []float64{0, 3600}[seed%2]
	if seed%3 == 0 {
		options.FairShare = &env.FairShare{}
	}
	play := func() []env.Entry {
		return must(must(env.NewGym(cluster, jobs, options)).Play(must(agent.New(policy, agent.DefaultOptions())), 1)).Schedule
	}

	before := play()
	horizon := before[len(jobs)/2+random.IntN(len(jobs)/2)].Start + 1
	for _, e := range before {
		if e.End <= horizon {
			continue
		}
		job, factor := &jobs[slices.IndexFunc(jobs, func(j env.Job) bool { return j.Name == e.Job.Name })], 1+9*random.Float64()
		job.Steps, job.Duration, job.RunTimes = job.Steps*factor, job.Duration*factor, maps.Clone(job.RunTimes)
		for gpuType := range job.RunTimes {
			job.RunTimes[gpuType] *= factor
		}
	}
	for i, a := range play() {
		if b := before[i]; min(a.Start, b.Start) < horizon && (a.Start != b.Start || !slices.Equal(a.On, b.On)) {
			return fmt.Sprintf("%s starts at %v on %v, or with longer jobs at %v on %v", b.Job.Name, b.Start, b.On, a.Start, a.On)
		}
	}
	return ""
}

func TestNoPolicyPeeksAtHiddenRunTimes(t *testing.T) {
	for _, policy := range agent.Names() {
		for seed := range uint64(6) { // with and without the guard and fair share
			if difference := peeks(policy, true, seed); difference != "" {
				t.Errorf("%s, seed %d: %s", policy, seed, difference)
			}
		}
	}
	if peeks("packer", false, 1) == "" {
		t.Error("known run times change nothing either, so this test could not fail")
	}
}
