package rl

import (
	"slices"

	"github.com/roost/roost/models"
)

// anchorWeight is what the policy pays, in jobs, for each nat by which it departs from its anchor.
const anchorWeight = 0.15

// An anchor keeps a policy near one that was trained before. That one has learnt from far more comparisons
// than a short run makes, whose noise would otherwise wash its knowledge out.
type anchor struct {
	net     *models.Net
	batches int
}

// hold adds the anchor's scores to the gains. Beside a bonus for entropy of the same weight, that is a penalty on the
// divergence from it. Once all the comparisons kept are new, what was learnt from the old ones becomes the anchor.
func (a *anchor) hold(learner *models.Net, batch []models.Example) {
	if a.batches%(keptComparisons/freshComparisons) == 0 {
		copy(a.net.Params(), learner.Params())
	}
	a.batches++
	for i := range batch {
		e, rows := &batch[i], batch[i].Rows
		if e.Others != nil {
			rows = slices.Concat(rows, e.Others)
		}
		scores := make([]float32, len(rows)/a.net.Inputs())
		a.net.Forward(rows, scores)
		for k, gain := range e.Gain {
			scores[k] = gain + anchorWeight*scores[k]
		}
		e.Gain = scores[:len(e.Gain)]
	}
}
