package trainer

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/roost/roost/env"
)

func TestTheIntervalIsStudents(t *testing.T) {
	// The deviation is √2.5, and t is 2.776 for four degrees of freedom.
	d := meanDifference([]float64{1, 2, 3, 4, 5})
	if d.Mean != 3 || math.Abs(d.Interval[0]-1.0368) > 1e-3 || math.Abs(d.Interval[1]-4.9632) > 1e-3 {
		t.Errorf("got %v in %v", d.Mean, *d.Interval)
	}
	if meanDifference([]float64{1}).Interval != nil {
		t.Error("one episode has an interval")
	}
}

// weekly returns the outcome of one job of 100 s in each week, given their waits.
func weekly(waits []float64) []outcome {
	var o outcome
	for i, wait := range waits {
		job := &env.Request{ID: i, Job: env.Job{Submit: float64(i) * week, Weight: 1}, Ideal: 100, Due: math.Inf(1)}
		o.Schedule = append(o.Schedule, env.Entry{Job: job, Start: job.Submit + wait, End: job.Submit + wait + 100})
		o.Cost += wait / 100 / float64(len(waits))
	}
	return []outcome{o}
}

func TestAShortLogHasNoInterval(t *testing.T) {
	waits := []float64{10, 50, 20, 30}
	for weeks, want := range map[int]int{3: 0, 4: 4} {
		d := costDifference(weekly(waits[:weeks]), weekly(make([]float64, weeks)), env.Objective{JCT: 1})
		if d.Weeks != want || (d.Interval == nil) != (want == 0) {
			t.Errorf("%d weeks give %+v", weeks, d)
		}
	}
}

func TestWeeklyIntervalsCoverTheTruth(t *testing.T) {
	const logs, weeks, meanWait = 4000, 26, 1000
	for inherited, least := range map[float64]float64{0: 0.93, 0.6: 0.90} {
		random, covered := rand.New(rand.NewPCG(1, 0)), 0
		for range logs {
			waits, excess := make([]float64, weeks), random.NormFloat64()
			for i := range waits {
				excess = inherited*excess + math.Sqrt(1-inherited*inherited)*random.NormFloat64()
				waits[i] = meanWait + 100*excess
			}
			d := costDifference(weekly(waits), weekly(make([]float64, weeks)), env.Objective{JCT: 1})
			if truth := meanWait / 100.0; d.Interval[0] <= truth && truth <= d.Interval[1] {
				covered++
			}
		}
		if share := float64(covered) / logs; share < least || share > 0.96 {
			t.Errorf("where a week inherits %v of the last, %d of %d intervals cover the truth", inherited, covered, logs)
		}
	}
}
