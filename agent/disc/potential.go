package disc

import (
	"math"
	"slices"

	"github.com/roost/roost/env"
)

// potential is the rule of the policy disc.
type potential struct {
	// recent is the number of epochs over which a trial's gain is measured.
	recent int
	// bonus is the accuracy that a trial is trusted to gain in an epoch beyond
	// what it has shown. It shrinks with the square root of the epochs seen.
	bonus float64
	// floor is the smallest share, against 1 for the largest.
	floor float64
}

// tunedPotential is the best of a grid; see Grid.
var tunedPotential = potential{recent: 12, bonus: 0.003, floor: 0.02}

// shares are in proportion to potential. A job that has shown no accuracy yet
// counts as the best of its GPU.
func (p potential) shares(s *env.State, tenants []*env.Run, shares []float64) {
	potentials := make([]float64, len(tenants))
	for i, run := range tenants {
		potentials[i] = p.of(s.Accuracy(run), s.Used(run))
	}
	best := slices.Max(potentials)
	for i, run := range tenants {
		if best > 0 && len(s.Accuracy(run)) > 0 {
			shares[i] = max(potentials[i]/best, p.floor)
		}
	}
}

// of returns the accuracy that a trial may gain in a GPU-second, given its curve
// so far and the GPU-seconds that it has used.
func (p potential) of(curve []float64, used float64) float64 {
	epochs := len(curve)
	if epochs == 0 {
		return 0
	}
	span, before := min(p.recent, epochs), 0.0
	if span < epochs {
		before = curve[epochs-1-span]
	}
	gain := max(curve[epochs-1]-before, 0) / float64(span)
	epochTime := max(used, env.Tolerance) / float64(epochs)
	return (gain + p.bonus/math.Sqrt(float64(epochs))) / epochTime
}
