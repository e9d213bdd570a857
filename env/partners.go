package env

import "math"

// offerShared lists the job's most promising way to join busy GPUs of a type.
// Where there are many hosts it tries an even sample of them.
func (s *State) offerShared(r *Request, t int, group int32) {
	least := math.Inf(-1)
	if group == fractionHosts {
		least = roundFraction(r.Fraction)
	}
	hosts := s.pools[t].hosts.from(group, least)
	stride := (len(hosts) + partnersTried - 1) / partnersTried
	var best Candidate
	bestPromise := math.Inf(1)
	for i := 0; i < len(hosts); i += stride {
		c := Candidate{Job: r, Partner: &s.runs[hosts[i].ref], GPUs: r.GPUs, Nodes: 1, Type: t}
		if !s.weighJoin(&c, group) {
			continue
		}
		if promise := s.promise(&c); promise < bestPromise-1e-9 && s.checkJoin(r, c.Partner) == nil {
			best, bestPromise = c, promise
		}
	}
	if best.Job != nil {
		best.Node = s.cluster.NodeOf(best.Partner.first)
		s.scratch.candidates = append(s.scratch.candidates, best)
	}
}

// weighJoin fills in what the candidate would bring, unless it cannot run.
func (s *State) weighJoin(c *Candidate, group int32) bool {
	r, host := c.Job, c.Partner
	c.RunTime = r.times[c.Type].packed
	if c.GPUs > 1 {
		s.scratch.gpus = s.AppendGPUs(s.scratch.gpus[:0], host)
		if r.checkShape(s.scratch.gpus) != nil {
			return false
		}
		_, c.Nodes, _ = s.cluster.shape(s.scratch.gpus)
		c.RunTime = r.RunTimeAs(c.Type, c.GPUs, c.Nodes)
	}
	busy, delay := host.vacated-s.now, 0.0
	longer := 0.0 // how much longer the GPUs stay busy
	switch group {
	case fractionHosts:
		longer = max(c.RunTime-busy, 0) * r.Fraction
	case sliceHosts:
		// With equal shares, any two jobs delay each other by the shorter's time.
		longer = c.RunTime
		for run := range s.Tenants(host.first) {
			shorter := min(longer, s.Remaining(run))
			c.RunTime += shorter
			delay += c.delayPartner(run, shorter)
		}
	default:
		own, other := r.PairSpeeds(host.Job, c.Type)
		if own == 0 {
			return false
		}
		var hostTime float64
		c.RunTime, hostTime = pairTimes(c.RunTime, own, busy, other)
		delay = c.delayPartner(host, hostTime-busy)
		longer = max(c.RunTime, hostTime) - busy
	}
	c.GPUTime = longer * float64(c.GPUs) * s.pools[c.Type].worth
	s.price(c, delay)
	return true
}

// delayPartner notes that a partner would end later, and returns the weighted delay.
func (c *Candidate) delayPartner(partner *Run, delay float64) float64 {
	c.PartnerDelay += delay
	if partner.Job.Late(partner.End+delay) && !partner.Job.Late(partner.End) {
		c.PartnerLost += partner.Job.Weight
	}
	return partner.Job.Weight * delay
}
