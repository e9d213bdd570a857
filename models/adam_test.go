package models

import (
	"math"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// The reference is algorithm 1 of Kingma and Ba, "Adam: A Method for Stochastic Optimization".
func TestAdamMatchesTheReference(t *testing.T) {
	rng := newRNG()
	n := noisyNet(t, rng, 3, 32)
	adam, want := NewAdam(n), widen(n.params)
	m, v := make([]float64, len(want)), make([]float64, len(want))
	for step := 1.0; step <= 60; step++ {
		grad, rate := normal(rng, len(want)), 0.05/step
		size := []float32{0, 1e-3, 1e-2, 10, 1e30}[int(step)%5] // the last two are clipped
		var norm float64
		for i := range grad {
			grad[i] *= size
			norm = math.Hypot(norm, float64(grad[i]))
		}
		given := slices.Clone(grad)
		if err := adam.Step(given, rate); err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(given, grad) {
			t.Fatal("Step changed the gradient")
		}
		for i, g := range widen(grad) {
			g /= max(1, norm)
			m[i] = 0.9*m[i] + 0.1*g
			v[i] = 0.999*v[i] + 0.001*g*g
			want[i] -= rate * m[i] / (1 - math.Pow(0.9, step)) / (math.Sqrt(v[i]/(1-math.Pow(0.999, step))) + 1e-8)
		}
		assertNear(t, "weights", n.Params(), want, 1e-5)
	}
}

// flatModel shows Gorgonia's solver all the weights as one tensor.
type flatModel struct{ weights, grad []float32 }

func (m flatModel) Value() gorgonia.Value { return tensor.New(tensor.WithBacking(m.weights)) }
func (m flatModel) Grad() (gorgonia.Value, error) {
	return tensor.New(tensor.WithBacking(m.grad)), nil
}

func TestAdamMatchesGorgoniasSolver(t *testing.T) {
	rng := newRNG()
	n := noisyNet(t, rng, 3, 32)
	adam, solver, want := NewAdam(n), gorgonia.NewAdamSolver(gorgonia.WithLearnRate(0.01)), slices.Clone(n.params)
	for range 30 {
		grad := normal(rng, len(want))
		for i := range grad {
			grad[i] /= 100 // so that it is not clipped
		}
		if adam.Step(grad, 0.01) != nil || solver.Step([]gorgonia.ValueGrad{flatModel{want, grad}}) != nil {
			t.Fatal("a step failed")
		}
		assertNear(t, "weights", n.Params(), widen(want), 1e-5)
	}
}

func TestARefusedStepChangesNothing(t *testing.T) {
	rng := newRNG()
	n := noisyNet(t, rng, 3, 32)
	twin, adam, good := n.Clone(), NewAdam(n), normal(rng, len(n.params))
	with := func(v float64) []float32 { return append([]float32{float32(v)}, good[1:]...) }
	for name, err := range map[string]error{
		"NaN gradient":      adam.Step(with(math.NaN()), 0.1),
		"infinite gradient": adam.Step(with(math.Inf(-1)), 0.1),
		"short gradient":    adam.Step(good[1:], 0.1),
		"NaN rate":          adam.Step(good, math.NaN()),
		"infinite rate":     adam.Step(good, math.Inf(1)),
		"negative rate":     adam.Step(good, -1),
	} {
		if err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	if adam.Step(good, 0.1) != nil || NewAdam(twin).Step(good, 0.1) != nil || !slices.Equal(n.params, twin.params) {
		t.Error("refused steps changed the weights or the moments")
	}
}
