package backfill_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/roost/roost/agent/backfill"
	"github.com/roost/roost/agent/classic"
	"github.com/roost/roost/agent/internal/policytest"
	"github.com/roost/roost/env"
)

// busyLog draws gangs whose limits are true, and whose speed does not depend on where they run.
func busyLog(t testing.TB, seed uint64, count int) (*env.Cluster, []env.Job) {
	random := rand.New(rand.NewPCG(seed, 0))
	nodes, size := 2+random.IntN(4), 1<<random.IntN(4)
	jobs, now := make([]env.Job, count), 0.0
	for i := range jobs {
		pod := 1 + random.IntN(size)
		pods := 1 + random.IntN(1+random.IntN(nodes))
		seconds := 30 + math.Floor(200*math.Exp(1.5*random.NormFloat64()))
		now += float64(random.IntN(2) * random.IntN(300))
		jobs[i] = env.Job{
			Name: fmt.Sprint(i), Submit: now, GPUs: pod * pods, PodGPUs: pod, Limit: seconds,
			RunTimes: map[string]float64{"v100": seconds}, Account: fmt.Sprint(i % 7),
		}
	}
	return policytest.Cluster(t, fmt.Sprintf("v100=%dx%d", nodes, size), nil), jobs
}

// firstRoom returns when, from a time on, the jobs that are ahead leave room for one more.
func firstRoom(c *env.Cluster, job *env.Request, from float64, ahead []env.Entry) float64 {
	for at := from; ; {
		free, next := slices.Repeat([]int{c.NodeSize(0)}, len(c.Nodes())), math.Inf(1)
		for _, e := range ahead {
			if e.End > at+env.Tolerance {
				next = min(next, e.End)
				for _, g := range e.On {
					free[c.NodeOf(g)]--
				}
			}
		}
		pods := 0
		for _, gpus := range free {
			pods += gpus / job.PodGPUs
		}
		if pods*job.PodGPUs >= job.GPUs {
			return at
		}
		at = next
	}
}

// delayed counts the jobs that, once first in the queue, started later than they would
// have if nothing had passed them from then on. passed counts those that passed another.
func delayed(c *env.Cluster, schedule []env.Entry) (delayed, passed int) {
	olderStarted := 0.0
	for i, e := range schedule {
		first := max(e.Job.Submit, olderStarted)
		olderStarted = max(olderStarted, e.Start)
		if e.Start < first {
			passed++
			continue
		}
		ahead := slices.Clone(schedule[:i])
		for _, younger := range schedule[i+1:] {
			if younger.Start < first {
				ahead = append(ahead, younger)
			}
		}
		if e.Start > firstRoom(c, e.Job, first, ahead)+env.Tolerance {
			delayed++
		}
	}
	return delayed, passed
}

func TestTrueLimitsNeverDelayTheFirstWaitingJob(t *testing.T) {
	passes, greedyDelays := 0, 0
	for seed := range uint64(200) {
		c, jobs := busyLog(t, seed, 60)
		options := env.DefaultOptions()
		options.HiddenRunTimes = seed%2 == 1
		gym, err := env.NewGym(c, jobs, options)
		if err != nil {
			t.Fatal(err)
		}
		result, err := gym.Play(backfill.New(), seed)
		if err != nil {
			t.Fatal(err)
		}
		late, passed := delayed(c, result.Schedule)
		if late > 0 {
			t.Errorf("seed %d: %d jobs were delayed while first in the queue", seed, late)
		}
		late, _ = delayed(c, policytest.Play(t, classic.EDF(), c, jobs).Schedule) // it reserves nothing
		passes, greedyDelays = passes+passed, greedyDelays+late
	}
	if passes == 0 || greedyDelays == 0 {
		t.Errorf("the logs test nothing: %d jobs were backfilled, and %d are delayed without reservations", passes, greedyDelays)
	}
}

func job(name, account string, submit, duration float64) env.Job {
	return env.Job{Name: name, Account: account, Submit: submit, GPUs: 1, Duration: duration}
}

func TestPastUseFades(t *testing.T) {
	const week = 7 * 86400
	// a's use is three times b's. It counts for more after one half-life, and for less after two.
	for gap, want := range map[float64]string{week: "b2", 2 * week: "a3"} {
		jobs := []env.Job{
			job("a1", "a", 0, 2000), job("a2", "a", 0, 1000),
			job("b1", "b", gap, 1000), job("a3", "a", gap, 10), job("b2", "b", gap, 10),
		}
		result := policytest.Play(t, backfill.FairShare(), policytest.Cluster(t, "v100=1x1", nil), jobs)
		got := slices.MinFunc(result.Schedule[3:], func(a, b env.Entry) int { return int(a.Start - b.Start) })
		if got.Job.Name != want {
			t.Errorf("after %v s, %s goes first", gap, got.Job.Name)
		}
	}
}

// A server asks a new policy each time, which can go only by the jobs that run.
func TestASnapshotChargesTheRunningJobs(t *testing.T) {
	for weight, want := range map[float64]string{1: "b2", 10: "a2"} {
		a1, b1 := job("a1", "a", 0, 1e4), job("b1", "b", 0, 1e4)
		a1.Start, b1.Start = new(0.0), new(2000.0)
		s, err := env.Restore(env.Snapshot{
			Now: 3000, Nodes: []env.Node{{Name: "n", Type: "v100", GPUs: 30}},
			Running: []env.RunningJob{{Job: a1, On: []string{"n:0"}}, {Job: b1, On: []string{"n:1"}}},
			Pending: []env.Job{job("a2", "a", 2900, 10), job("b2", "b", 2950, 10)},
		}, nil, env.Rules{FairShare: &env.FairShare{Weights: map[string]float64{"a": weight}}})
		if err != nil {
			t.Fatal(err)
		}
		if got := s.Next(backfill.FairShare()).Job.Name; got != want {
			t.Errorf("where a's weight is %v, %s goes first", weight, got)
		}
	}
}

func BenchmarkALongQueue(b *testing.B) {
	c, jobs := busyLog(b, 3, 5000)
	for i := range jobs {
		jobs[i].Submit = 0
	}
	for name, build := range map[string]func() env.Policy{backfill.Name: backfill.New, backfill.FairShareName: backfill.FairShare, "sjf": classic.SJF} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				policytest.Play(b, build(), c, jobs)
			}
		})
	}
}
