// Package pricing is the packer, with its weights open to tuning. It puts a price on each
// start that is final and takes the cheapest, and weighs what can be undone by its gain.
package pricing

import (
	"math"

	"github.com/roost/roost/env"
)

// A Pricer is a [env.Policy]. It is not safe for concurrent use.
type Pricer struct {
	Weights Weights
	Moves   Moves

	scores  []float32
	gains   []float64
	gangs   reservations
	valuer  valuer
	holdFor float64 // that weight, as a factor
	until   float64 // when the last choice, if it waits, is to be thought over
}

// New returns the tuned one.
func New() Pricer { return Pricer{Weights: Tuned, Moves: TunedMoves} }

// Decide takes the best candidate.
func (p *Pricer) Decide(s *env.State) env.Decision {
	best, scores := p.Choose(s)
	return env.Decision{Action: p.Action(s, best), Confidence: 1, Scores: scores}
}

// Action spells out the last choice. A wait says when to think again.
func (p *Pricer) Action(s *env.State, best int) env.Action {
	action := s.Action(&s.Candidates()[best])
	if action.Kind != env.Wait {
		return action
	}
	until := p.until
	if s.Stoppable() > 0 {
		until = min(until, p.valuing(s).review())
	}
	if !math.IsInf(until, 1) {
		action.Until = until
	}
	return action
}

func (p *Pricer) valuing(s *env.State) *valuer {
	if p.valuer.Moves != &p.Moves {
		p.valuer = valuer{Moves: &p.Moves, formula: p.Moves.Formula()}
	}
	p.valuer.s = s
	return &p.valuer
}

// Revocable reports whether some candidate stops a job, or starts one that could be
// stopped at little cost. The packer then goes by gains, and otherwise by prices.
func Revocable(s *env.State) bool {
	candidates := s.Candidates()
	for i := range candidates {
		if c := &candidates[i]; c.Job != nil && revocable(s, c) {
			return true
		}
	}
	return false
}

func revocable(s *env.State, c *env.Candidate) bool { return c.Stops > 0 || flexible(s, c.Job) }

// Choose returns the index of the best candidate, and a score for each: the higher, the better.
// Scores are roughly in jobs.
func (p *Pricer) Choose(s *env.State) (best int, scores []float32) {
	best, mixed := p.cheapest(s)
	if mixed {
		best = p.mostGainful(s, best)
	}
	return best, p.scores
}

// mostGainful weighs the candidates that can be undone, and the cheapest of the others.
func (p *Pricer) mostGainful(s *env.State, cheapest int) (best int) {
	v, candidates := p.valuing(s), s.Candidates()
	p.gains = p.gains[:0]
	for i := range candidates {
		c, gain, score := &candidates[i], 0.0, 0.0
		if c.Job != nil {
			gain = v.gain(c)
			if i == cheapest { // its price has shown it to be better than waiting
				gain = max(gain, unitGain)
			} else if !revocable(s, c) {
				gain = min(gain, 0) - unitGain
			}
			score = v.score(c, gain)
		}
		p.gains = append(p.gains, gain)
		p.scores[i] = float32(scorePerLog * math.Asinh(score/unitGain))
		if p.scores[i] > p.scores[best] || c.Job == nil && candidates[best].Stops > 0 && p.scores[best] == 0 {
			best = i
		}
	}
	return p.bestSize(candidates, best)
}

// unitGain is the unit of scores, which grow with the logarithm of gains above it. It is
// what a job gains that is ten thousand times as long as the mean.
const unitGain = 0.005

// scorePerLog makes a gain that is e times as large count like a price that is lower by so many jobs.
const scorePerLog = 0.15

// bestSize returns the chosen job's candidate on more GPUs, if these add more than another job would with them.
func (p *Pricer) bestSize(candidates []env.Candidate, chosen int) (best int) {
	job, rival := candidates[chosen].Job, 0.0
	if job == nil || job.MinGPUs+job.MaxGPUs == 0 {
		return chosen
	}
	for i := range candidates {
		if c := &candidates[i]; c.Job != nil && c.Job != job {
			rival = max(rival, p.gains[i]/float64(c.GPUs))
		}
	}
	best = chosen
	for i := range candidates {
		c := &candidates[i]
		if more := c.GPUs - candidates[best].GPUs; c.Job == job && more > 0 && p.gains[i]-p.gains[best] > rival*float64(more) {
			best = i
		}
	}
	if best != chosen {
		p.scores[best] = math.Nextafter32(p.scores[chosen], math.MaxFloat32)
	}
	return best
}
