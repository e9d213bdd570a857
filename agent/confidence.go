package agent

import (
	"cmp"
	"math"

	"github.com/roost/roost/agent/internal/outlook"
	"github.com/roost/roost/agent/internal/pricing"
	"github.com/roost/roost/env"
)

// signs is the number of inputs to the logistic model of confidence. Checkpoints store a weight for
// each, in the order of evidence. Those of the first release have only the first few.
const signs, firstSigns = 18, 8

// evidence returns the signs that the network's choice is no worse than the packer's.
func (p *proposal) evidence(s *env.State) [signs]float64 {
	choice, fallback := &s.Candidates()[p.choice], &s.Candidates()[p.fallback]
	flag := func(b bool) float64 { return float64(outlook.Flag(b)) }
	waits, packerWaits, estimated := flag(choice.Job == nil), flag(fallback.Job == nil), flag(cmp.Or(choice.Job, fallback.Job).Estimated())
	bothStart, slack := choice.Job != nil && fallback.Job != nil, flag(!outlook.Crowded(s))
	bothFit, longer := false, 0.0
	if bothStart {
		bothFit = choice.Job != fallback.Job && choice.Stops+fallback.Stops == 0 && s.Free(choice.Type) >= outlook.Taken(choice)+outlook.Taken(fallback)
		longer = float64(ratio((choice.GPUTime+1e-9)/(fallback.GPUTime+1e-9))) / 3
	}
	return [signs]float64{
		1,
		float64(signed(float64(p.Scores[p.choice] - p.Scores[p.fallback]))),
		float64(signed(4 * float64(p.packerScores[p.fallback]-p.packerScores[p.choice]))),
		float64(signed(8 * p.foreseenGain)),
		flag(p.foreseen && math.Abs(p.foreseenGain) <= tie),
		waits,
		packerWaits,
		flag(choice.Job == fallback.Job),
		// Choices that are the same in all but order or place tie, and ties are commonest where little queues.
		flag(bothFit),
		flag(choice.Job == fallback.Job && choice.RunTime == fallback.RunTime && choice.Stops == fallback.Stops),
		slack,
		float64(squash(float64(len(s.Pending())))) / 3,
		estimated,
		estimated * waits,
		estimated * packerWaits,
		slack * waits,
		longer,
		flag(choice.Stops+fallback.Stops > 0),
	}
}

// untrained says what the decision has that the network never met and cannot see, or returns "".
func (a *Agent) untrained(s *env.State) string {
	if !a.network.stops && (s.Stoppable() > 0 || pricing.Revocable(s)) {
		return "to stop jobs"
	}
	if !a.guesses && guessing(s) {
		return "on jobs that give no run time"
	}
	return ""
}

// confidence returns the probability that the choice is no worse than the
// packer's. Where it is zero for want of grounds, doubt says why.
func (a *Agent) confidence(s *env.State, p *proposal) (confidence float64, doubt string) {
	if !p.finite() {
		return 0, "the network's output is not a number"
	}
	if name, far := a.unfamiliar(p); far {
		return 0, "the feature " + name + " is far from any seen in training"
	}
	switch {
	case p.choice == p.fallback:
		return 1, ""
	case a.calibration == nil:
		return 0, "the checkpoint's confidence was never calibrated"
	}
	return logistic(a.calibration.Weights, p.evidence(s)), ""
}

func logistic(weights []float64, evidence [signs]float64) float64 {
	sum := 0.0
	for i, weight := range weights {
		sum += weight * evidence[i]
	}
	return 1 / (1 + math.Exp(-sum))
}

// unfamiliar names a feature of either choice that lies beyond the range seen
// in training by more than half of that range, and half a unit.
func (a *Agent) unfamiliar(p *proposal) (name string, far bool) {
	if a.calibration == nil {
		return "", false
	}
	for _, candidate := range [...]int{p.choice, p.fallback} {
		for i, x := range p.Rows[candidate*len(a.features):][:len(a.features)] {
			low, high := a.calibration.Low[i], a.calibration.High[i]
			if margin := (high - low + 1) / 2; !(x >= low-margin && x <= high+margin) {
				return a.features[i], true
			}
		}
	}
	return "", false
}
