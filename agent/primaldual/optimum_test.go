package primaldual

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/roost/roost/agent/classic"
	"github.com/roost/roost/agent/internal/policytest"
	"github.com/roost/roost/env"
)

// The small cases run on three nodes of two GPUs.
const smallCluster, smallGPUs = "v100=2x2,a100=1x2", 6

func TestRatioToTheOptimum(t *testing.T) {
	const cases = 100
	var mean, worst, meanFIFO float64
	for seed := range uint64(cases) {
		cluster, jobs := policytest.Cluster(t, smallCluster, nil), smallCase(rand.New(rand.NewPCG(seed, 0)))
		result := policytest.Play(t, New(), cluster, jobs)
		best := optimum(result.Schedule)
		ratio := result.WeightedJCT / best
		if ratio < 1-1e-9 {
			t.Fatalf("case %d: the policy beats the optimum, %v to %v", seed, result.WeightedJCT, best)
		}
		mean, worst = mean+ratio/cases, max(worst, ratio)
		meanFIFO += policytest.Play(t, classic.FIFO(), cluster, jobs).WeightedJCT / best / cases
	}
	t.Logf("weighted JCT / optimum: mean %.3f, worst %.3f; fifo's mean %.3f", mean, worst, meanFIFO)
	if mean > 1.3 {
		t.Errorf("the mean ratio is %.3f", mean)
	}
}

func smallCase(random *rand.Rand) []env.Job {
	jobs := make([]env.Job, 5)
	for i := range jobs {
		jobs[i] = env.Job{
			Name: fmt.Sprint("j", i), Submit: 300 * random.Float64(), Weight: float64(1 + random.IntN(10)),
			Model: []string{"BERT", "ResNet-50", "MobileNet"}[random.IntN(3)], Steps: 5000 * math.Exp(0.7*random.NormFloat64()),
			GPUs: 2, MinGPUs: 1, MaxGPUs: 4, Exclusive: true,
			Gradients: 500 * (1 - random.Float64()), Sync: []env.Sync{env.AllReduce, env.ParameterServer}[random.IntN(2)],
		}
	}
	return jobs
}

// optimum returns the least weighted JCT of any schedule of the jobs, even one
// that knows the future. It tries every order of starting and every set of GPUs.
func optimum(entries []env.Entry) float64 {
	gangs, weights := make([][]timedGang, len(entries)), 0.0
	for i, e := range entries {
		gangs[i], weights = everyGang(e.Job), weights+e.Job.Weight
	}
	best := math.Inf(1)
	var extend func(started uint, now, sum float64, freeAt [smallGPUs]float64)
	extend = func(started uint, now, sum float64, freeAt [smallGPUs]float64) {
		var waiting []int
		bound := sum
		for i, e := range entries {
			if started&(1<<i) == 0 {
				waiting = append(waiting, i)
				bound += e.Job.Weight * (max(now-e.Job.Submit, 0) + gangs[i][0].runTime)
			}
		}
		if bound >= best {
			return
		}
		if len(waiting) == 0 {
			best = sum
		}
		for _, i := range waiting {
			r := entries[i].Job
			for _, gang := range gangs[i] {
				start, after := max(now, r.Submit), freeAt
				for _, g := range gang.gpus {
					start = max(start, freeAt[g])
				}
				for _, g := range gang.gpus {
					after[g] = start + gang.runTime
				}
				extend(started|1<<i, start, sum+r.Weight*(start+gang.runTime-r.Submit), after)
			}
		}
	}
	extend(0, 0, 0, [smallGPUs]float64{})
	return best / weights
}

type timedGang struct {
	gpus    []env.GPU
	runTime float64
}

// everyGang lists the sets of GPUs of one type, the quickest first.
func everyGang(r *env.Request) (gangs []timedGang) {
	const v100s, a100s = 0b001111, 0b110000
	for set := 1; set < 1<<smallGPUs; set++ {
		var gpus []env.GPU
		for g := range env.GPU(smallGPUs) {
			if set&(1<<g) != 0 {
				gpus = append(gpus, g)
			}
		}
		if set&v100s == 0 || set&a100s == 0 {
			gangs = append(gangs, timedGang{gpus, r.RunTimeOn(gpus)})
		}
	}
	slices.SortFunc(gangs, func(a, b timedGang) int { return cmp.Compare(a.runTime, b.runTime) })
	return gangs
}
