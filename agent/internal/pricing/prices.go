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
	p.scores, p.until, p.holdFor = p.scores[:0], math.Inf(1), math.Exp(p.Weights[holdFor])
	p.gangs.review(s)
	job := jobTerms{perT: 1 / s.MeanIdeal(), deadlines: s.Rules().Objective().Deadlines}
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
		if c.Job != job.job {
			job.set(s, c.Job, &p.Weights)
		}
		price := p.price(s, c, &job)
		p.scores = append(p.scores, float32(-price))
		if price < least && (price <= waiting || !s.CanWait() || !p.holds(s, c, price-waiting, mayHold(c, job.later, crowded))) {
			best, least = i, price
		}
	}
	return best, others
}

// mayHold reports whether there is a reason to put off a start: better GPUs are expected, or others may need these
// more than a job that is known to be long. The crowd may be on other nodes than a job keeps to.
func mayHold(c *env.Candidate, later outlook.Later, crowded bool) bool {
	r := c.Job
	return later.AddedCost < c.AddedCost && !outlook.Unknown(r) || crowded && !r.Estimated() && len(r.Nodes) == 0
}

// holds reports whether to put off a start that is dearer than waiting by excess, given a reason.
// That ends after a time that grows with the job's own length, so that no job is slowed without bound.
func (p *Pricer) holds(s *env.State, c *env.Candidate, excess float64, reason bool) bool {
	r, now := c.Job, s.Now()
	until := now - r.Waited(now) + excess*p.holdFor*r.Ideal
	if !reason || until <= now {
		return false
	}
	// The price may creep up meanwhile, and must not wake the packer again and again.
	const leastStep = 0.1 // of the job's ideal time
	until = max(until, now+leastStep*r.Ideal)
	// A deadline is worth waking for only if its urgency would bring the price down to that of waiting.
	if latest := r.Due - c.RunTime; c.Meets && latest > now+env.Tolerance && excess < -p.Weights[urgency]*s.Weight(r)*s.Rules().Objective().Deadlines*(1-1/(1+(latest-now)/s.MeanIdeal())) {
		until = min(until, latest)
	}
	p.until = min(p.until, until)
	return true
}

// jobTerms are what the prices of one job's candidates have in common.
type jobTerms struct {
	job                       *env.Request
	later                     outlook.Later
	perT, weight, price, high float64
	deadlines                 float64 // their weight in the objective

	kind   int     // the type of the last one priced, or -1
	misfit float64 // that term of it
}

func (j *jobTerms) set(s *env.State, r *env.Request, w *Weights) {
	j.job, j.later, j.weight = r, outlook.Waiting(s, r), s.Weight(r)
	j.price = w[size] * ln(r.Ideal*float64(r.GPUs)*j.perT/j.weight)
	if r.GPUs > 1 {
		j.price += w[width] * ln(float64(r.GPUs))
	}
	if limit := s.Rules().MaxWait; limit > 0 && r.Waited(s.Now()) > limit {
		j.price += w[overdue] * ln(r.Waited(s.Now())/limit)
	}
	if haste := s.Haste(r, nil); haste > 0 {
		j.price += hasteWeight * ln(1+haste/env.DefaultJCTWeight)
	}
	_, j.high = r.Spread()
	j.kind = -1
}

func ln(x float64) float64 { return float64(outlook.Log(x)) }

func (p *Pricer) price(s *env.State, c *env.Candidate, job *jobTerms) float64 {
	w, r, perT, later := &p.Weights, c.Job, job.perT, &job.later
	if c.Type != job.kind {
		job.kind, job.misfit = c.Type, w[misfit]*ln(1e-3+s.Worth(c.Type)*r.RunTime(c.Type)/r.Ideal)
	}
	price := c.AddedCost +
		w[gpuTime]*ln(1+c.GPUTime*perT) +
		w[scarceTime]*math.Sqrt(c.GPUTime*perT)*(1-outlook.FreeAfter(s, c)) +
		w[partnerLost]*c.PartnerLost*job.deadlines +
		w[slowdown]*ln(c.RunTime/r.Ideal) +
		job.price +
		job.misfit
	if lost := c.AddedCost - later.AddedCost; lost > 0 {
		price += w[regret] * ln(1+lost)
	}
	if longer := outlook.Overstay(s, c); longer > 0 {
		price += w[overstay] * ln(1+longer*perT)
	}
	if job.high > 1 {
		price += w[doubt] * ln(1+(job.high-1)*c.RunTime*perT)
	}
	if delay := p.gangs.delay(s, c); delay > 0 {
		price += w[delaysGang] * ln(1+delay*perT)
	}
	if c.Meets {
		gain := w[meets] + w[urgency]/(1+max(r.Due-s.Now()-c.RunTime, 0)*perT)
		if !later.Meets {
			gain += w[lastChance]
		}
		price += job.weight * gain * job.deadlines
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
