package rl

import (
	"math"
	"testing"

	"github.com/roost/roost/models"
)

func TestAnAnchoredPolicyMovesOnlyForAGain(t *testing.T) {
	net := must(models.New(2, 32, 1))
	for i := range net.Params() {
		net.Params()[i] *= 4 // so that it is far from uniform
	}
	learner, gradient := must(models.NewLearner(net, (&a3c{brancher: &brancher{}, anchor: &anchor{}}).loss())), make([]float32, len(net.Params()))
	for _, gain := range []float32{0, 0.5} {
		batch := []models.Example{{Rows: []float32{1, 0, 0, 1}, Gain: []float32{0, gain}}}
		(&anchor{net: must(models.New(2, 32, 2))}).hold(net, batch)
		must(learner.Gradient(net, batch, gradient))
		steepest := 0.0
		for _, g := range gradient {
			steepest = max(steepest, math.Abs(float64(g)))
		}
		if (steepest > 1e-4) != (gain != 0) {
			t.Errorf("a gain of %v gives a gradient of %v", gain, steepest)
		}
	}
}
