package sampling

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/roost/roost/agent/internal/policytest"
	"github.com/roost/roost/env"
)

// mixedJobs draws jobs that are submitted together and take any workers.
func mixedJobs(count int, seed uint64) []env.Job {
	random := rand.New(rand.NewPCG(seed, 0))
	models := []env.Job{
		{Model: "BERT", Gradients: 440}, {Model: "DeepSpeech2", Gradients: 160}, {Model: "MobileNet", Gradients: 14},
		{Model: "ResNet-18", Gradients: 47}, {Model: "ResNet-50", Gradients: 102}, {Model: "VGG-16", Gradients: 550},
	}
	jobs := make([]env.Job, count)
	for i := range jobs {
		job := models[random.IntN(len(models))]
		job.Name, job.Steps = fmt.Sprint("j", i), 20000*math.Exp(0.7*random.NormFloat64())
		job.GPUs, job.MaxGPUs, job.Mixed, job.Exclusive = 1, 1000, true, true
		jobs[i] = job
	}
	return jobs
}

func TestCloseToBruteForce(t *testing.T) {
	const bar = 0.0204
	cases := 12.0
	if testing.Verbose() { // for the table in the docs
		cases = 50
	}
	for _, c := range []struct {
		cluster string
		jobs    int
	}{
		{"t4=4x1,v100=4x1,a100=4x1", 3},
		{"t4=4x1,v100=4x1,a100=4x1", 4},
		{"t4=4x1,v100=4x1,a100=4x1", 5},
		{"t4=1x4,v100=2x2,a100=2x2", 3},
		{"t4=1x4,v100=2x2,a100=2x2", 4},
		{"t4=1x4,v100=2x2,a100=2x2", 5},
	} {
		var mean, worst float64
		for seed := range uint64(cases) {
			cluster := policytest.Cluster(t, c.cluster, nil)
			result := policytest.Play(t, New(1), cluster, mixedJobs(c.jobs, seed))
			gap := result.MeanJCT/bestDivision(result.Schedule, cluster.GPUs()) - 1
			if gap < -1e-9 {
				t.Fatalf("%+v, seed %d: the policy beats brute force by %v", c, seed, -gap)
			}
			mean, worst = mean+gap/cases, max(worst, gap)
		}
		t.Logf("%d jobs on %s: %.2f%% above brute force, at worst %.2f%%", c.jobs, c.cluster, 100*mean, 100*worst)
		if mean > bar {
			t.Errorf("%+v: the mean gap is above %v", c, bar)
		}
	}
}

// bestDivision returns the least mean run time over every way to give each job
// GPUs of its own. GPUs may be left idle.
func bestDivision(entries []env.Entry, gpus int) float64 {
	sets := 1 << gpus
	least := make([]float64, sets) // by set of GPUs, the total of the jobs so far
	runTime := make([]float64, sets)
	var gang []env.GPU
	for _, e := range entries {
		for set := 1; set < sets; set++ {
			gang = gang[:0]
			for g := range env.GPU(gpus) {
				if set&(1<<g) != 0 {
					gang = append(gang, g)
				}
			}
			runTime[set] = e.Job.RunTimeOn(gang)
		}
		next := slices.Repeat([]float64{math.Inf(1)}, sets)
		for set := range sets {
			for own := set; own > 0; own = (own - 1) & set {
				if total := least[set&^own] + runTime[own]; total < next[set] {
					next[set] = total
				}
			}
		}
		least = next
	}
	return least[sets-1] / float64(len(entries))
}
