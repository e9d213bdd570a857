package trace

import (
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/roost/roost/env"
)

// A batch is a queue of one-GPU jobs, all submitted at 0, in the shape of the
// cases of Hydra (Yang et al., IEEE Transactions on Computers 2023).
type batch struct {
	cluster   string
	jobs      int
	deadlines float64 // the share of jobs that have one
	longest   float64 // seconds on an A100
}

var (
	hydraLight = batch{"A100=15x1,V100=15x1,GTX2080Ti=15x1", 400, 0.2, 200000}
	hydraHeavy = batch{"A100=10x1,V100=20x1,GTX2080Ti=15x1", 400, 0.3, 200000}
	nightBatch = batch{"A100=2x4,V100=2x4,GTX2080Ti=2x4", 120, 0.35, 8 * 3600}
)

func (b batch) draw(seed uint64) (*env.Cluster, []env.Job, error) {
	nodes, err := env.ParseCluster(b.cluster)
	if err != nil {
		return nil, nil, err
	}
	random := rand.New(rand.NewPCG(seed, 0))
	jobs := make([]env.Job, b.jobs)
	for i := range jobs {
		a100 := b.drawRunTime(random)
		v100 := math.Round(a100 * between(1.4, 2, random))
		gtx := math.Round(v100 * between(1.25, 1.8, random))
		jobs[i] = env.Job{Name: "j" + strconv.Itoa(i), GPUs: 1, RunTimes: map[string]float64{"a100": a100, "v100": v100, "gtx2080ti": gtx}}
		if random.Float64() < b.deadlines {
			jobs[i].Deadline = math.Round(a100 * drawBatchSlack(random))
		}
	}
	cluster, err := env.NewCluster(nodes, nil)
	return cluster, jobs, err
}

// drawRunTime mixes two log-normals: most jobs take under two hours, and a few
// take most of the GPU time. The median is about 3,300 s.
func (b batch) drawRunTime(random *rand.Rand) float64 {
	for {
		median, sigma := 2700.0, 0.85
		if random.Float64() < 0.15 {
			median, sigma = 35000, 0.8
		}
		if seconds := math.Round(median * math.Exp(sigma*random.NormFloat64())); seconds >= 400 && seconds <= b.longest {
			return seconds
		}
	}
}

// drawBatchSlack returns a deadline in A100 times: tight or loose, with equal chance.
func drawBatchSlack(random *rand.Rand) float64 {
	if random.IntN(2) == 0 {
		return between(1.2, 3, random)
	}
	return between(2, 8, random)
}
