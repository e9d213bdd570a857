package trace

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/roost/roost/env"
)

// The shape of a drawn hyperparameter search. The values are our choice.
const (
	trialsPerSearch = 16    // four for each GPU of the scenario, so that trials must share
	epochsPerTrial  = 30    // over four times the slowest curve's time constant, so that every curve levels off
	accuracyNoise   = 0.004 // standard deviation, for each epoch: a curve is bumpy, but keeps its trend
	targetShare     = 0.93  // of the best trial's final accuracy: it gets there, and few others do
)

// discScenario draws hyperparameter searches whose trials take time slices,
// and between them small jobs that ask for a fraction of a GPU.
func discScenario(seed uint64) (*env.Cluster, []env.Job, error) {
	const searches, fractions = 6, 24 // enough to average over, and quick to simulate
	// The mean seconds between searches. All the trials of one take about two hours of
	// the cluster, so that searches sometimes overlap.
	const gap = 2.5 * 3600
	cluster, err := catalogueCluster("a100=1x4")
	if err != nil {
		return nil, nil, err
	}
	random := rand.New(rand.NewPCG(seed, 0))
	var jobs []env.Job
	for i := range searches {
		submit := math.Round(gap * (float64(i) + random.Float64()))
		jobs = append(jobs, drawSearch(fmt.Sprintf("s%d", i), submit, random)...)
	}
	for i := range fractions {
		jobs = append(jobs, env.Job{
			Name: fmt.Sprintf("f%d", i), Submit: math.Round(gap * searches * random.Float64()), Model: "MobileNet", GPUs: 1,
			Fraction: [...]float64{0.1, 0.25, 0.5}[random.IntN(3)], Duration: math.Round(between(300, 2400, random)),
		})
	}
	slices.SortStableFunc(jobs, func(a, b env.Job) int { return cmp.Compare(a.Submit, b.Submit) })
	return cluster, jobs, nil
}

// drawSearch draws the trials of one search. Their hyperparameters set their
// speed, their memory, and how soon and how high their accuracy levels off.
// One of them, at random, is sure to reach the target.
func drawSearch(name string, submit float64, random *rand.Rand) []env.Job {
	model := [...]string{"ResNet-18", "ResNet-50", "Transformer", "VGG-16"}[random.IntN(4)]
	ceiling, duration, best := between(0.7, 0.95, random), between(900, 2400, random), random.IntN(trialsPerSearch)
	trials := make([]env.Job, trialsPerSearch)
	for i := range trials {
		level := ceiling * between(0.2, 1, random)
		if i == best {
			level = ceiling
		}
		batch := between(0.6, 1.6, random) // size, against the usual one
		trials[i] = env.Job{
			Name: fmt.Sprintf("%s-t%d", name, i), Submit: submit, Model: model, GPUs: 1,
			Duration: math.Round(duration / math.Sqrt(batch)),
			Sliced:   true, Memory: math.Round(5000 * batch), PeakMemory: math.Round(12000 * batch),
			Search: name, Target: toThousandths(targetShare * ceiling), Accuracy: drawCurve(level, between(2, 7, random), random),
		}
	}
	return trials
}

// drawCurve returns a noisy accuracy that covers 63% of the way left to its
// level in every span of so many epochs.
func drawCurve(level, epochs float64, random *rand.Rand) []float64 {
	curve := make([]float64, epochsPerTrial)
	for i := range curve {
		smooth := level * (1 - math.Exp(-float64(i+1)/epochs))
		curve[i] = toThousandths(min(max(smooth+accuracyNoise*random.NormFloat64(), 0), 1))
	}
	return curve
}

func toThousandths(x float64) float64 { return math.Round(x*1e3) / 1e3 }
