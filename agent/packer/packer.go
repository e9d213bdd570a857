// Package packer is Roost's heuristic: the fallback in production, and the
// opponent in every comparison. It weighs deadlines, GPU types, interference
// and fragmentation in one score, and waits when no start scores well enough.
package packer

import (
	"math"

	"github.com/roost/roost/agent/internal/outlook"
	"github.com/roost/roost/env"
)

// Name is the packer's name as a policy, and as the source of a decision.
const Name = "packer"

// The terms of a candidate's price, which is in jobs: a lost deadline costs 1.
// T is the mean ideal time.
const (
	gpuTime     = iota // ln(1 + GPU time / T)
	scarceTime         // √(GPU time / T) × the busy share of the type
	meets              // it meets a deadline
	urgency            // ... with little to spare: 1 / (1 + spare time / T)
	lastChance         // ... and would not by waiting for a busy type
	slows              // it slows a partner
	partnerLost        // it makes a partner late
	slowdown           // ln(run time / ideal time)
	size               // ln(ideal time × GPUs / T)
	regret             // ln(1 + added cost beyond that of waiting for a busy type)
	misfit             // ln(type's worth / the job's relative speed on it)
	breaksNode         // it takes part of an empty node
	spreads            // it spans nodes
	overstay           // ln(1 + time by which it outlasts its node's jobs / T)
	lastGPUs           // 1 / (1 + GPUs of the type left free), if it takes any
	patience           // the price of waiting
	backlog            // ... and its rise with ln(1 + GPUs asked for / GPUs)
	terms
)

type weights [terms]float64

// tuned comes from a cross-entropy search; see TestTune.
var tuned = weights{
	gpuTime: -0.100, scarceTime: 0.252, meets: 0.047, urgency: -0.290, lastChance: -0.180, slows: 0.510,
	partnerLost: -0.229, slowdown: 0.296, size: 0.035, regret: 0.237, misfit: 0.045, breaksNode: 0.026,
	spreads: 0.093, overstay: -0.023, lastGPUs: 0.007, patience: 0.830, backlog: 0.076,
}

// clutterPrice matters only on clusters far larger than most of that search's,
// and was chosen on training episodes laid over each other.
const clutterPrice = 0.4

// A Packer is a [env.Policy]. It is not safe for concurrent use.
type Packer struct {
	weights weights
	scores  []float32
}

// New returns a packer.
func New() *Packer { return &Packer{weights: tuned} }

// Decide takes the candidate with the best score.
func (p *Packer) Decide(s *env.State) env.Decision {
	best, scores := p.Choose(s)
	return env.Decision{Action: s.Action(&s.Candidates()[best]), Source: Name, Confidence: 1, Scores: scores}
}

// Choose returns the index of the best of the state's candidates, and the
// score of each, which is minus its price. The scores are valid until the next call.
func (p *Packer) Choose(s *env.State) (best int, scores []float32) {
	candidates := s.Candidates()
	p.scores = p.scores[:0]
	var job *env.Request
	var later outlook.Later
	costless := false
	for i := range candidates {
		c := &candidates[i]
		if c.Job == nil {
			p.scores = append(p.scores, float32(-p.priceOfWaiting(s)))
			if !costless && p.scores[i] > p.scores[best] {
				best = i
			}
			continue
		}
		if c.Job != job {
			job, later = c.Job, outlook.Waiting(s, c.Job)
		}
		p.scores = append(p.scores, float32(-p.price(s, c, later)))
		if p.scores[i] > p.scores[best] {
			best = i
		}
		costless = costless || isCostless(s, c)
	}
	return best, p.scores
}

// isCostless reports whether the job would run at full speed and leave plenty
// free. Waiting is then never right, however large the job.
func isCostless(s *env.State, c *env.Candidate) bool {
	return c.Partner == nil && c.RunTime <= 1.01*c.Job.Ideal && outlook.FreeAfter(s, c) >= 0.5
}

func (p *Packer) price(s *env.State, c *env.Candidate, later outlook.Later) float64 {
	w, r, perT := &p.weights, c.Job, 1/s.MeanIdeal()
	ln := func(x float64) float64 { return float64(outlook.Log(x)) }
	price := c.AddedCost +
		w[gpuTime]*ln(1+c.GPUTime*perT) +
		w[scarceTime]*math.Sqrt(c.GPUTime*perT)*(1-outlook.FreeAfter(s, c)) +
		w[partnerLost]*c.PartnerLost +
		w[slowdown]*ln(c.RunTime/r.Ideal) +
		w[size]*ln(r.Ideal*float64(r.GPUs)*perT/s.Weight(r)) +
		w[regret]*ln(1+max(c.AddedCost-later.AddedCost, 0)) +
		w[misfit]*ln(1e-3+s.Worth(c.Type)*r.RunTime(c.Type)/r.Ideal) +
		w[overstay]*ln(1+outlook.Overstay(s, c)*perT) +
		clutterPrice*outlook.Clutter(s, c)
	if c.Meets {
		gain := w[meets] + w[urgency]/(1+max(r.Due-s.Now()-c.RunTime, 0)*perT)
		if !later.Meets {
			gain += w[lastChance]
		}
		price += s.Weight(r) * gain
	}
	if c.PartnerDelay > 0 {
		price += w[slows]
	}
	if c.Partner == nil {
		price += w[lastGPUs] / float64(1+max(s.Free(c.Type)-c.GPUs, 0))
	}
	if outlook.BreaksNode(s, c) {
		price += w[breaksNode]
	}
	if c.Nodes > 1 {
		price += w[spreads]
	}
	return price
}

func (p *Packer) priceOfWaiting(s *env.State) float64 {
	demand := float64(s.Backlog().GPUs) / float64(s.Cluster().GPUs())
	return p.weights[patience] + p.weights[backlog]*math.Log1p(demand)
}
