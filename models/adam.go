package models

import (
	"errors"
	"fmt"
	"math"
)

const (
	// How much of each running moment a step keeps, and the floor of the divisor: Kingma and Ba's values.
	beta1, beta2, epsilon = 0.9, 0.999, 1e-8

	// maxGradientNorm keeps one freak batch from swamping Adam's running moments. 1 is the customary
	// bound; Adam's steps do not depend on the scale, so only outliers feel it.
	maxGradientNorm = 1

	// A moment below negligible becomes zero. That of an idle weight would decay into the subnormal
	// numbers, on which processors are slow. Even its square root is far below epsilon.
	negligible = 1e-30
)

// Adam updates one network by Kingma and Ba's method (β₁ 0.9, β₂ 0.999, ε 1e-8). It takes
// the steps of Gorgonia's solver, whose moments cannot be saved. It is not safe for concurrent use.
//
// Deprecated: It only exposes the machinery of training. Use trainer.Train.
type Adam struct {
	net          *Net
	steps        int64
	mean, square *Net // for each weight, the running mean of its gradient and of that squared
}

// NewAdam returns an optimiser that changes n.Params() in place.
//
// Deprecated: It only exposes the machinery of training. Use trainer.Train.
func NewAdam(n *Net) *Adam {
	zeros := n.Clone()
	clear(zeros.params)
	return &Adam{net: n, mean: zeros, square: zeros.Clone()}
}

// Steps counts the steps behind the moments.
func (a *Adam) Steps() int64 { return a.steps }

// Moments returns copies of the running means of the gradient and of its square, each in the shape of the network.
func (a *Adam) Moments() (mean, square *Net) { return a.mean.Clone(), a.square.Clone() }

// Restore continues from another optimiser's [Adam.Steps] and [Adam.Moments].
func (a *Adam) Restore(steps int64, mean, square *Net) error {
	if steps < 0 || !a.net.SameShape(mean) || !a.net.SameShape(square) {
		return errors.New("the optimiser's state does not fit the network")
	}
	a.steps, a.mean, a.square = steps, mean.Clone(), square.Clone()
	return nil
}

// Step moves the weights against grad, scaled down first if its Euclidean norm is above 1.
// It leaves grad as it was. A gradient or a rate that is not finite is an error, and
// changes nothing.
func (a *Adam) Step(grad []float32, rate float64) error {
	weights, means, squares := a.net.params, a.mean.params, a.square.params
	if err := checkGradientLength(grad, weights); err != nil {
		return err
	}
	if !(rate >= 0 && rate <= math.MaxFloat32) {
		return fmt.Errorf("the learning rate must be finite and not negative, but is %v", rate)
	}
	var sum float64
	for _, g := range grad {
		sum += float64(g) * float64(g)
	}
	if math.IsNaN(sum) || math.IsInf(sum, 0) {
		return errors.New("the gradient holds NaN or infinity")
	}
	scale := min(1, maxGradientNorm/math.Sqrt(sum))

	// The moments start at zero, and these two make up for that.
	a.steps++
	stride := float32(rate / (1 - math.Pow(beta1, float64(a.steps))))
	unbias := float32(1 / (1 - math.Pow(beta2, float64(a.steps))))
	for i, raw := range grad {
		g := float32(scale * float64(raw))
		mean := flush(beta1*means[i] + (1-beta1)*g)
		square := flush(beta2*squares[i] + (1-beta2)*g*g)
		means[i], squares[i] = mean, square
		weights[i] -= stride * mean / (float32(math.Sqrt(float64(unbias*square))) + epsilon)
	}
	return nil
}

func flush(moment float32) float32 {
	if math.Abs(float64(moment)) < negligible {
		return 0
	}
	return moment
}
