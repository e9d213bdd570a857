package models

import (
	"errors"
	"fmt"
	"math"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// The solver returns more tensors to Gorgonia's pool than it takes. The pool checks for room and then
// sends, so of two goroutines that find its last place free, one would block for ever.
func init() { tensor.DontUsePool() }

// maxGradientNorm keeps one freak batch from swamping Adam's running moments. 1 is the customary
// bound; Adam's steps do not depend on the scale, so only outliers feel it.
const maxGradientNorm = 1

// Adam updates one network with Gorgonia's Adam solver (β₁ 0.9, β₂ 0.999, ε 1e-8).
// It is not safe for concurrent use.
//
// Deprecated: It only exposes the machinery of training. Use trainer.Train.
type Adam struct {
	solver *gorgonia.AdamSolver
	model  flatModel
}

// flatModel shows the solver all the weights as one tensor.
type flatModel struct{ weights, grad *tensor.Dense }

func (m flatModel) Value() gorgonia.Value         { return m.weights }
func (m flatModel) Grad() (gorgonia.Value, error) { return m.grad, nil }

// NewAdam returns an optimiser that changes n.Params() in place.
//
// Deprecated: It only exposes the machinery of training. Use trainer.Train.
func NewAdam(n *Net) *Adam {
	return &Adam{solver: gorgonia.NewAdamSolver(), model: flatModel{
		weights: tensor.New(tensor.WithBacking(n.params)),
		grad:    tensor.New(tensor.WithBacking(make([]float32, len(n.params)))),
	}}
}

// Step moves the weights against grad, scaled down first if its Euclidean norm is above 1.
// It leaves grad as it was. A gradient or a rate that is not finite is an error, and
// changes nothing.
func (a *Adam) Step(grad []float32, rate float64) error {
	clipped := a.model.grad.Float32s() // a copy, because the solver overwrites it
	if err := checkGradientLength(grad, clipped); err != nil {
		return err
	}
	if !(rate >= 0 && rate <= math.MaxFloat32) {
		return fmt.Errorf("the learning rate must be finite and not negative, but is %v", rate)
	}
	var squares float64
	for _, g := range grad {
		squares += float64(g) * float64(g)
	}
	if math.IsNaN(squares) || math.IsInf(squares, 0) {
		return errors.New("the gradient holds NaN or infinity")
	}
	scale := min(1, maxGradientNorm/math.Sqrt(squares))
	for i, g := range grad {
		clipped[i] = float32(scale * float64(g))
	}
	gorgonia.WithLearnRate(rate)(a.solver)
	if err := a.solver.Step([]gorgonia.ValueGrad{a.model}); err != nil {
		return fmt.Errorf("updating the weights: %w", err)
	}
	return nil
}
