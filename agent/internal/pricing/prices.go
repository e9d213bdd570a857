package pricing

import (
	"math"

	"github.com/roost/roost/agent/internal/outlook"
	"github.com/roost/roost/env"
)

// cheapest returns the index of the cheapest candidate that is final, and scores each by
// minus its price. Waiting is priced above every start that there is no reason to hold.
// It also reports whether there are candidates that are not final, which it leaves unscored.
func (p *Pricer) cheapest(s *env.State) (best int, others bool) {
	candidates := s.Candidates()
	p.scores, p.until = p.scores[:0], math.Inf(1)
	p.gangs.review(s)
	var job *env.Request
	var later outlook.Later
	waiting, crowded := p.priceOfWaiting(s), outlook.Crowded(s)
	best, least := len(candidates)-1, math.Inf(1)
	for i := range candidates {
		c := &candidates[i]
		if c.Job == nil {
			p.scores = append(p.scores, float32(-waiting))
			if p.scores[i] > p.scores[best] && best != i {
				p.scores[i] = math.Nextafter32(p.scores[best], float32(math.Inf(-1)))
			}
			break
		}
		if revocable(s, c) {
			p.scores, others = append(p.scores, 0), true
			continue
		}
		if c.Job != job {
			job, later = c.Job, outlook.Waiting(s, c.Job)
		}
		price := p.price(s, c, later)
		p.scores = append(p.scores, float32(-price))
		if price < least && (price <= waiting || !s.CanWait() || !p.holds(s, c, price-waiting, later.AddedCost < c.AddedCost || crowded && !c.Job.Estimated())) {
			best, least = i, price
		}
	}
	return best, others
}

// holds reports whether to put off a start that is dearer than waiting by excess.
// That takes a reason: better GPUs are expected, or others may need these more than a job
// that is known to be long. It ends after a time that grows with the job's own length, so that no job is slowed
// without bound.
func (p *Pricer) holds(s *env.State, c *env.Candidate, excess float64, reason bool) bool {
	r, now := c.Job, s.Now()
	until := now - r.Waited(now) + excess*math.Exp(p.Weights[holdFor])*r.Ideal
	if !reason || until <= now {
		return false
	}
	if latest := r.Due - c.RunTime; c.Meets && latest > now {
		until = min(until, latest)
	}
	// The price may creep up meanwhile, and must not wake the packer again and again.
	const leastStep = 0.02 // of the job's ideal time
	p.until = min(p.until, max(until, now+min(leastStep*r.Ideal, max(r.Due-c.RunTime-now, 1))))
	return true
}

func (p *Pricer) price(s *env.State, c *env.Candidate, later outlook.Later) float64 {
	w, r, perT := &p.Weights, c.Job, 1/s.MeanIdeal()
	ln := func(x float64) float64 { return float64(outlook.Log(x)) }
	price := c.AddedCost +
		w[gpuTime]*ln(1+c.GPUTime*perT) +
		w[scarceTime]*math.Sqrt(c.GPUTime*perT)*(1-outlook.FreeAfter(s, c)) +
		w[partnerLost]*c.PartnerLost +
		w[slowdown]*ln(c.RunTime/r.Ideal) +
		w[size]*ln(r.Ideal*float64(r.GPUs)*perT/s.Weight(r)) +
		w[regret]*ln(1+max(c.AddedCost-later.AddedCost, 0)) +
		w[misfit]*ln(1e-3+s.Worth(c.Type)*r.RunTime(c.Type)/r.Ideal) +
		w[overstay]*ln(1+outlook.Overstay(s, c)*perT)
	if c.GPUs > 1 {
		price += w[width] * ln(float64(c.GPUs))
	}
	if _, high := r.Spread(); high > 1 {
		price += w[doubt] * ln(1+(high-1)*c.RunTime*perT)
	}
	if delay := p.gangs.delay(s, c); delay > 0 {
		price += w[delaysGang] * ln(1+delay*perT)
	}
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

func (p *Pricer) priceOfWaiting(s *env.State) float64 {
	demand := float64(s.Backlog().GPUs) / float64(s.Cluster().GPUs())
	return p.Weights[patience] + p.Weights[backlog]*float64(outlook.Log(1+demand))
}
