package agent

import (
	"math"
	"slices"

	"github.com/roost/roost/env"
)

// A network may read the packer's judgement of each candidate, and so need only learn where that errs.
// How far to follow it, on a cluster of any size, is then learned with the rest.

func readsAdvice(features []string) bool {
	return slices.Contains(features, featureNames[fPackerChoice]) || slices.Contains(features, featureNames[fPackerGap])
}

// consult adds the packer's judgement to a rating, once.
func (n *Network) consult(s *env.State, r *Rating) {
	if r.packerScores == nil {
		r.fallback, r.packerScores = n.packer.Choose(s)
	}
}

// advise writes that judgement into the rows of all features.
func (r *Rating) advise(rows []float32) {
	for i, score := range r.packerScores {
		// Between jobs that differ only in length, a fiftieth of a deadline is already a clear gap.
		rows[i*featureCount+fPackerGap] = squash(50*math.Abs(float64(r.packerScores[r.fallback]-score))) / 2
	}
	rows[r.fallback*featureCount+fPackerChoice] = 1
}
