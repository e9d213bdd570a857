package agent

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/rollout"
)

// A Verdict is hindsight on a decision in which the network and the packer differed.
//
// Deprecated: It only exposes the machinery of calibration. Use trainer.Train, or
// trainer.Evaluate for predicted against observed confidence.
type Verdict struct {
	// Confidence is what the agent claimed.
	Confidence float64
	// Gain is the cost, in jobs, that the network's choice saved against the
	// packer's when both were followed by the network through the same arrivals.
	Gain float64

	evidence [signs]float64
}

// NoWorse reports whether the network's choice cost no more than the packer's.
func (v Verdict) NoWorse() bool { return v.Gain >= -tie }

// Watch returns the agent as a policy for one gym, which also reports a verdict
// on each decision in which the network and the packer differ. The verdicts use
// the gym's future; the decisions are exactly those of [Agent.Decide].
//
// Deprecated: It only exposes the machinery of calibration. Use trainer.Train, or
// trainer.Evaluate for predicted against observed confidence.
func (a *Agent) Watch(gym *env.Gym, report func(Verdict)) env.Policy {
	judge := rollout.Judge{Policy: NewNetwork(a.net)}
	return env.PolicyFunc(func(s *env.State) env.Decision {
		if a.untrained(s) != "" {
			return a.Decide(s)
		}
		p := a.propose(s)
		v := Verdict{}
		if p.choice == p.fallback || !p.finite() {
			return a.decide(s, &p)
		}
		choices := [...]int{p.fallback, p.choice}
		v.Gain = judge.Gains(gym, len(choices), func(i int) env.Action { return a.network.action(s, &p.Rating, choices[i]) })[1]
		d := a.decide(s, &p)
		v.Confidence, v.evidence = d.Confidence, p.evidence(s)
		report(v)
		return d
	})
}

// Calibrate fits the model of confidence to verdicts, by logistic regression.
// low and high are the range in training of each of the network's features. With few verdicts the fit
// stays near its prior, which is to trust the packer.
//
// Deprecated: It only exposes the machinery of calibration. Use trainer.Train, or
// trainer.Evaluate for predicted against observed confidence.
func Calibrate(verdicts []Verdict, low, high []float32) *checkpoints.Calibration {
	const (
		// The prior's confidence is 0.27, below the default minimum, so that without evidence the packer
		// decides.
		priorBias = -1
		// Enough to keep the weights finite when all verdicts agree, and soon outweighed by data.
		priorWeight = 4 // in verdicts, roughly
		// Newton's method needs only a few; a fixed count keeps the fit repeatable.
		newtonSteps = 12
	)
	prior := [signs]float64{priorBias}
	weights := mat.NewVecDense(signs, slices.Clone(prior[:]))
	for range newtonSteps {
		gradient, curvature := mat.NewVecDense(signs, nil), mat.NewSymDense(signs, nil)
		for i := range signs {
			gradient.SetVec(i, priorWeight*(weights.AtVec(i)-prior[i]))
			curvature.SetSym(i, i, priorWeight)
		}
		for i := range verdicts {
			v := &verdicts[i]
			p, x := logistic(weights.RawVector().Data, v.evidence), mat.NewVecDense(signs, v.evidence[:])
			miss := p
			if v.NoWorse() {
				miss--
			}
			gradient.AddScaledVec(gradient, miss, x)
			curvature.SymRankOne(curvature, math.Max(p*(1-p), 0.01), x)
		}
		var step mat.VecDense
		if step.SolveVec(curvature, gradient) != nil {
			break
		}
		weights.SubVec(weights, &step)
	}
	return &checkpoints.Calibration{Weights: weights.RawVector().Data, Low: low, High: high, Samples: len(verdicts)}
}
