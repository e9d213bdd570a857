package env

import "math"

// A pairing is how two jobs slow each other on one GPU type. Each stretch is
// the inverse of a relative speed, and is kept so that no search divides.
// All are zero if they cannot share.
type pairing struct {
	speed, stretch               float64
	partnerSpeed, partnerStretch float64
}

// times returns how long the job and its partner take if they share from now
// on, given their times alone. The one that is left speeds up at once.
func (p *pairing) times(alone, partnerAlone float64) (own, partner float64) {
	together := alone * p.stretch
	if other := partnerAlone * p.partnerStretch; other < together {
		together = other
	}
	return alone + together*(1-p.speed), partnerAlone + together*(1-p.partnerSpeed)
}

// pairing requires that both jobs can pair, and are of one size.
func (r *Request) pairing(partner *Request, t int) *pairing {
	return &r.beside[partner.class*len(r.times)+t]
}

// PairSpeeds returns the speeds of two jobs that share GPUs of a type, each
// relative to its speed alone, or zeros if the profile forbids the pair.
// Whether their memory fits depends on the node; see [State.Check].
func (r *Request) PairSpeeds(partner *Request, t int) (own, other float64) {
	if r.beside == nil || partner.beside == nil || r.GPUs != partner.GPUs {
		return 0, 0
	}
	p := r.pairing(partner, t)
	return p.speed, p.partnerSpeed
}

// sampleStride spreads the hosts that are tried evenly over a long list.
func sampleStride(hosts index) int { return 1 + (len(hosts)-1)/partnersTried }

// offerPair lists the job beside its most promising partner on a type.
func (s *State) offerPair(r *Request, t int) {
	hosts := s.pools[t].hosts.from(int32(r.GPUs), math.Inf(-1))
	// Nearly always the best is legal, so the first search checks nothing.
	host := s.bestPartner(r, t, hosts, false)
	if host != nil && !s.canPair(r, host) {
		host = s.bestPartner(r, t, hosts, true)
	}
	if host == nil {
		return
	}
	c := s.joining(r, host)
	busy, hostTime := host.End-s.now, 0.0
	c.RunTime, hostTime = r.pairing(host.Job, t).times(c.RunTime, busy)
	s.offerJoin(&c, s.delayPartner(&c, host, hostTime-busy), max(c.RunTime, hostTime)-busy)
}

// bestPartner is the gym's hottest loop, so it works out only those terms of
// [State.promise] that differ from partner to partner.
func (s *State) bestPartner(r *Request, t int, hosts index, check bool) (best *Run) {
	perT := 1 / s.MeanIdeal() // and promise here is times the mean weight
	perSecond := s.rules.JCTWeight * perT
	perBusySecond := gpuTimePromise * s.history.meanWeight() * perT * float64(r.GPUs) * s.pools[t].worth
	alone, room, ifLate := r.RunTime(t), r.Due+Tolerance-s.now, 0.0
	if room >= r.Ideal {
		ifLate = (1 + meetsPromise) * r.Weight
	}
	least := math.Inf(1)
	for i, stride := 0, sampleStride(hosts); i < len(hosts); i += stride {
		host := &s.runs[hosts[i].ref]
		p := r.pairing(host.Job, t)
		if p.speed == 0 {
			continue
		}
		busy := host.End - s.now
		own, partner := p.times(alone, busy)
		longer := partner
		if own > longer {
			longer = own
		}
		promise := perSecond*(r.Weight*own+host.Job.Weight*(partner-busy)) + perBusySecond*(longer-busy)
		if own > room {
			promise += ifLate
		}
		if host.Job.Late(s.now+partner) && !host.Job.Late(host.End) {
			promise += host.Job.Weight
		}
		if promise < least-1e-9*r.Weight && (!check || s.canPair(r, host)) {
			best, least = host, promise
		}
	}
	return best
}

func (s *State) canPair(r *Request, host *Run) bool {
	if r.GPUs > 1 {
		if s.scratch.gpus = s.AppendGPUs(s.scratch.gpus[:0], host); r.checkShape(s.scratch.gpus) != nil {
			return false
		}
	}
	return s.checkJoin(r, host) == nil
}

// offerFraction lists the job on the GPU whose free fraction fits it most closely.
func (s *State) offerFraction(r *Request, t int) {
	if host := s.firstHost(r, s.pools[t].hosts.from(fractionHosts, roundFraction(r.Fraction))); host != nil {
		c := s.joining(r, host)
		s.offerJoin(&c, 0, max(s.now+c.RunTime-host.vacated, 0)*r.Fraction)
	}
}

// offerSlice lists the job on the GPU with the fewest other slices.
func (s *State) offerSlice(r *Request, t int) {
	host := s.firstHost(r, s.pools[t].hosts.from(sliceHosts, 0))
	if host == nil {
		return
	}
	c := s.joining(r, host)
	alone, delay := c.RunTime, 0.0
	for run := range s.Tenants(host.first) {
		// With equal shares, any two jobs delay each other by the shorter's time.
		shorter := min(alone, s.Remaining(run))
		c.RunTime += shorter
		delay += s.delayPartner(&c, run, shorter)
	}
	s.offerJoin(&c, delay, alone)
}

// firstHost returns the first of the hosts that the job may join.
func (s *State) firstHost(r *Request, hosts index) *Run {
	for i, stride := 0, sampleStride(hosts); i < len(hosts); i += stride {
		if host := &s.runs[hosts[i].ref]; s.checkJoin(r, host) == nil {
			return host
		}
	}
	return nil
}

// joining begins the candidate that shares a host's GPUs, with its run time alone.
func (s *State) joining(r *Request, host *Run) Candidate {
	c := Candidate{Job: r, Partner: host, GPUs: r.GPUs, Nodes: 1, Node: s.cluster.NodeOf(host.first), Type: host.Type}
	if c.GPUs > 1 {
		s.scratch.gpus = s.AppendGPUs(s.scratch.gpus[:0], host)
		_, c.Nodes, _ = s.cluster.shape(s.scratch.gpus)
	}
	c.RunTime = r.RunTimeAs(c.Type, c.GPUs, c.Nodes)
	return c
}

// offerJoin takes the partners' weighted delay, and how much longer the GPUs stay busy.
func (s *State) offerJoin(c *Candidate, delay, longer float64) {
	c.GPUTime = longer * float64(c.GPUs) * s.pools[c.Type].worth
	s.offer(c, delay)
}

// delayPartner notes that a partner would end later, and returns the weighted delay.
func (s *State) delayPartner(c *Candidate, partner *Run, delay float64) float64 {
	c.PartnerDelay += delay
	if partner.Job.Late(partner.End+delay) && !partner.Job.Late(partner.End) {
		c.PartnerLost += s.Weight(partner.Job)
	}
	return s.Weight(partner.Job) * delay
}
