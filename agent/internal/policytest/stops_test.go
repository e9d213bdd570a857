package policytest_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/roost/roost/agent/internal/policytest"
	"github.com/roost/roost/env"
)

var troubledWorkloads = flag.Uint64("troubled", 30, "how many workloads with stops and failures each policy plays")

// troubled is [varied] with all, some or none of the jobs stoppable, and nodes that fail.
func troubled(t *testing.T, seed uint64) workload {
	w, random := varied(t, seed), rand.New(rand.NewPCG(seed, 1))
	w.options.Restart = pick(random, nil, new(env.Restart(0)), new(env.Restart(20)), new(env.Restart(120)))
	if random.IntN(2) == 0 {
		for i := range w.jobs {
			w.jobs[i].Restart = pick(random, nil, new(env.Restart(5)), new(env.Restart(math.Inf(1))))
		}
	}
	failures := &env.Failures{Every: pick(random, 0.0, 5000), Repair: 400, SaveEvery: pick(random, 0.0, 100)}
	for range 1 + random.IntN(3) {
		down := 2000 * random.Float64()
		failures.Outages = append(failures.Outages, env.Outage{Node: pick(random, w.cluster.Nodes()...).Name, Down: down, Up: down + pick(random, 1.0, 300, 5000)})
	}
	w.options.Failures = failures
	return w
}

func TestStopsAndFailuresLeaveAValidSchedule(t *testing.T) {
	stoppers := []string{"agent", "packer", "tiresias", "gavel"}
	forEveryPolicy(t, func(t *testing.T, name string, build func() env.Policy) {
		p, stops, failures := build(), 0, 0
		for seed := range *troubledWorkloads {
			w := troubled(t, seed)
			result, err := playChecked(w.gym(t), seed, name, p, build)
			if err := cmp.Or(err, w.checkGPUs(result.Schedule), w.checkWork(result.Schedule)); err != nil {
				t.Fatalf("workload %d: %v", seed, err)
			}
			stops, failures = stops+result.Stops, failures+result.Failures
		}
		if failures == 0 || stops == 0 && slices.Contains(stoppers, name) {
			t.Errorf("with %d stops and %d failures, too little was checked", stops, failures)
		}
	})
}

// together returns the stretches that are on some GPU of e's at its start, e among them.
func together(schedule []env.Entry, e env.Entry) (tenants []env.Entry) {
	for _, other := range schedule {
		if other.Start <= e.Start && e.Start < other.End && slices.ContainsFunc(other.On, func(g env.GPU) bool { return slices.Contains(e.On, g) }) {
			tenants = append(tenants, other)
		}
	}
	return tenants
}

// checkGPUs fails if a job is on a node that is down, or GPUs hold more than a pair, slices, or fractions that fit.
func (w workload) checkGPUs(schedule []env.Entry) error {
	for _, e := range schedule {
		for _, o := range w.options.Failures.Outages {
			onNode := func(g env.GPU) bool { return w.cluster.Nodes()[w.cluster.NodeOf(g)].Name == o.Node }
			if max(e.Start, o.Down)+env.Tolerance < min(e.End, o.Up) && slices.ContainsFunc(e.On, onNode) {
				return fmt.Errorf("%s runs on %s while that is down", e.Job.Name, o.Node)
			}
		}
		load := 0.0
		for _, other := range together(schedule, e) {
			switch {
			case !slices.Equal(other.On, e.On) || other.Job.Sliced != e.Job.Sliced:
				load = math.Inf(1)
			case 0 < other.Job.Fraction && other.Job.Fraction < 1:
				load += other.Job.Fraction
			case !other.Job.Sliced:
				load += 0.5
			}
		}
		if load > 1+1e-9 {
			return fmt.Errorf("%s overbooks %v at %v", e.Job.Name, e.On, e.Start)
		}
	}
	return nil
}

// checkWork fails unless each job's stretches, less restarts and what failures lost, come to
// its work. Those of a job that shared its GPUs, and so was slowed, must come to no less.
func (w workload) checkWork(schedule []env.Entry) error {
	shared := map[string]bool{}
	for _, e := range schedule {
		for _, other := range together(schedule, e) {
			if other.Job != e.Job {
				shared[e.Job.Name], shared[other.Job.Name] = true, true
			}
		}
	}
	done := map[string]float64{}
	for i, e := range schedule {
		worked := e.End - e.Start
		if i > 0 && schedule[i-1].Job == e.Job {
			if e.Start < schedule[i-1].End {
				return fmt.Errorf("%s runs twice at %v", e.Job.Name, e.Start)
			}
			if restart := e.Job.Restart; restart != nil && !restart.Never() {
				worked = max(worked-float64(*restart), 0)
			}
		}
		if every := w.options.Failures.SaveEvery; e.Failed && every > 0 && !shared[e.Job.Name] {
			worked = math.Floor(worked/every+1e-9) * every
		}
		done[e.Job.Name] += worked / e.Job.RunTimeOn(e.On)
	}
	for _, job := range w.jobs {
		if share := done[job.Name]; share < 1-1e-5 || share > 1+1e-5 && !shared[job.Name] {
			return fmt.Errorf("%s does %v of its work", job.Name, share)
		}
	}
	return nil
}

func TestRunsWithStopsAndFailuresRepeat(t *testing.T) {
	forEveryPolicy(t, func(t *testing.T, _ string, build func() env.Policy) {
		for seed := range uint64(repeated / 2) {
			first, _ := troubled(t, seed).gym(t).Play(build(), seed)
			if second, err := troubled(t, seed).gym(t).Play(build(), seed); err != nil || !reflect.DeepEqual(first, second) {
				t.Errorf("workload %d: two runs differ (%v)", seed, err)
			}
		}
	})
}

// The gang loses a node as it runs, and is then the oldest job that waits.
func TestAJobThatIsTooLargeWhileANodeIsDownHoldsUpNoOther(t *testing.T) {
	const down, up = 100, 50_000
	w := workload{cluster: policytest.Cluster(t, "v100=2x4", nil), jobs: []env.Job{{Name: "gang", GPUs: 8, Duration: 1000}}}
	for i := range 12 {
		w.jobs = append(w.jobs, env.Job{Name: fmt.Sprint(i), Submit: 200 + 50*float64(i), GPUs: 1 << (i % 3), Duration: 300})
	}
	forEveryPolicy(t, func(t *testing.T, _ string, build func() env.Policy) {
		for i := range 4 {
			w.options = env.DefaultOptions()
			w.options.Failures = &env.Failures{Outages: []env.Outage{{Node: "v100-1", Down: down, Up: up}}}
			w.options.MaxWait, w.options.Restart = []float64{0, 600}[i%2], []*env.Restart{nil, new(env.Restart(30))}[i/2]
			result, err := w.gym(t).Play(build(), 1)
			if err != nil {
				t.Fatal(err)
			}
			for _, e := range result.Schedule {
				// One after another, the small jobs would take 3,600 s.
				if e.Job.Name == "gang" && e.Start != 0 && e.Start != up || e.Job.Name != "gang" && e.End > 5000 {
					t.Errorf("case %d: %s runs from %v to %v", i, e.Job.Name, e.Start, e.End)
				}
			}
		}
	})
}
