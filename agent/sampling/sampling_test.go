package sampling

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/roost/roost/agent/internal/policytest"
	"github.com/roost/roost/env"
)

func TestHeavyJobsGetMoreWorkers(t *testing.T) {
	job := func(name string, duration float64) env.Job {
		return env.Job{Name: name, GPUs: 1, MaxGPUs: 12, RunTimes: map[string]float64{"v100": duration}}
	}
	// 100/n + 900/(12 − n) is least at n = 3.
	s := policytest.Play(t, New(1), policytest.Cluster(t, "v100=1x12", nil), []env.Job{job("light", 100), job("heavy", 900)}).Schedule
	if len(s[0].On) != 3 || len(s[1].On) != 9 {
		t.Errorf("the jobs get %d and %d workers", len(s[0].On), len(s[1].On))
	}
}

func TestBetaTradesJCTForFairness(t *testing.T) {
	var unfairness, jct [2]float64
	for seed := range uint64(20) {
		b := newBatch(policytest.Start(t, policytest.Cluster(t, "t4=4x1,v100=4x1,a100=4x1", nil), mixedJobs(3, seed)), 3)
		categories := (&policy{parameters: tuned}).sample(b)
		for i, beta := range []float64{0, 1} {
			var gangs []gang
			for _, a := range b.best(categories, beta) {
				gangs = append(gangs, gang{a.On, a.Job.RunTimeOn(a.On)})
			}
			jct[i], unfairness[i] = jct[i]+b.score(gangs, 0), unfairness[i]+b.score(gangs, 1)
		}
	}
	if jct[0] >= jct[1] || unfairness[0] <= unfairness[1] {
		t.Errorf("at β = 0 and 1, JCT is %v and unfairness %v", jct, unfairness)
	}
}

func TestTransportAgreesWithBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 300 {
		supply, demand, values := make([]int, 1+random.IntN(4)), make([]int, 3), make([][]float64, 3)
		for range 7 {
			supply[random.IntN(len(supply))]++
			if j := random.IntN(4); j < len(demand) {
				demand[j]++
			}
		}
		for j := range values {
			for range supply {
				values[j] = append(values[j], float64(random.IntN(20)))
			}
		}
		total, left := 0.0, slices.Clone(supply)
		for j, byType := range transport(supply, demand, values) {
			got := 0
			for kind, n := range byType {
				total, got, left[kind] = total+float64(n)*values[j][kind], got+n, left[kind]-n
			}
			if got != demand[j] || slices.Min(byType) < 0 || slices.Min(left) < 0 {
				t.Fatalf("supply %v, demand %v: job %d gets %v", supply, demand, j, byType)
			}
		}
		if want := mostValue(supply, demand, values); total != want {
			t.Fatalf("supply %v, demand %v, values %v: total %v, want %v", supply, demand, values, total, want)
		}
	}
}

// mostValue tries every type for every worker.
func mostValue(supply, demand []int, values [][]float64) (most float64) {
	j := slices.IndexFunc(demand, func(n int) bool { return n > 0 })
	for t := range supply {
		if j >= 0 && supply[t] > 0 {
			supply[t], demand[j] = supply[t]-1, demand[j]-1
			most = max(most, values[j][t]+mostValue(supply, demand, values))
			supply[t], demand[j] = supply[t]+1, demand[j]+1
		}
	}
	return most
}

// everyCategory lists the ways to give out all the workers, at least one to each job.
func everyCategory(jobs, workers int) (all []category) {
	if jobs == 1 {
		return []category{{workers}}
	}
	for n := 1; n <= workers-jobs+1; n++ {
		for _, rest := range everyCategory(jobs-1, workers-n) {
			all = append(all, append(rest, n))
		}
	}
	return all
}

// BenchmarkAgainstEveryCategory times one batch of five jobs both ways.
func BenchmarkAgainstEveryCategory(b *testing.B) {
	const jobs = 5
	for _, each := range []int{4, 10} {
		b.Run(fmt.Sprint(3*each, "GPUs"), func(b *testing.B) {
			cluster := fmt.Sprintf("t4=%[1]dx1,v100=%[1]dx1,a100=%[1]dx1", each)
			p, all := &policy{parameters: tuned, seed: 1}, everyCategory(jobs, 3*each)
			var sampled, every time.Duration
			gap := 0.0
			for seed := range uint64(b.N) {
				batch := newBatch(policytest.Start(b, policytest.Cluster(b, cluster, nil), mixedJobs(jobs, seed)), jobs)
				start := time.Now()
				quick := batch.best(p.sample(batch), p.beta)
				middle := time.Now()
				thorough := batch.best(all, 0)
				sampled, every = sampled+middle.Sub(start), every+time.Since(middle)
				gap += totalRunTime(quick)/totalRunTime(thorough) - 1
			}
			n := float64(b.N)
			b.ReportMetric(float64(len(all)), "categories")
			b.ReportMetric(1e3*sampled.Seconds()/n, "ms-sampled")
			b.ReportMetric(1e3*every.Seconds()/n, "ms-every")
			b.ReportMetric(math.Round(every.Seconds()/sampled.Seconds()), "times-faster")
			b.ReportMetric(100*gap/n, "%-more-JCT")
		})
	}
}

func totalRunTime(starts []env.Action) (total float64) {
	for _, a := range starts {
		total += a.Job.RunTimeOn(a.On)
	}
	return total
}
