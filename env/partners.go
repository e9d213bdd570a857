package env

import (
	"math"

	"github.com/roost/roost/env/internal/index"
)

// sampleStride spreads the hosts that are tried evenly over a long list.
func sampleStride(hosts index.Index[int32]) int { return 1 + (len(hosts)-1)/partnersTried }

// offerPair lists the job beside its most promising partner on a type.
func (l *shortlist) offerPair(r *Request, t int) {
	hosts := l.hosts[t].From(int32(r.GPUs), math.Inf(-1))
	// Nearly always the best is legal, so the first search checks nothing.
	host := l.bestPartner(r, t, hosts, false)
	if host != nil && !l.joins(r, host) {
		host = l.bestPartner(r, t, hosts, true)
	}
	if host == nil {
		return
	}
	c := l.joining(r, host)
	busy, hostTime := host.End-l.now, 0.0
	hostPause := host.work.Pause(l.now)
	c.RunTime, hostTime = r.pairing(host.Job, t).timesAfter(r.pause, c.RunTime, hostPause, busy-hostPause)
	l.offerJoin(&c, l.delayPartner(&c, host, hostTime-busy), max(c.RunTime, hostTime)-busy)
}

// bestPartner is the gym's hottest loop, so it works out only those terms of
// rank that differ from partner to partner.
func (l *shortlist) bestPartner(r *Request, t int, hosts index.Index[int32], check bool) (best *Run) {
	perT := 1 / l.s.MeanIdeal() // and rank here is times the mean weight
	perSecond := l.s.rules.JCTWeight * perT
	perBusySecond := gpuTimeRank * l.s.past.meanWeight() * perT * float64(r.GPUs) * l.s.Worth(t)
	alone, room, ifLate := r.RunTime(t), r.Due+Tolerance-l.now, 0.0
	if room >= r.Ideal {
		ifLate = (1 + meetsRank) * r.Weight
	}
	least := math.Inf(1)
	for i, stride := 0, sampleStride(hosts); i < len(hosts); i += stride {
		host := &l.runs[hosts[i].Ref]
		p := r.pairing(host.Job, t)
		if p.speed == 0 {
			continue
		}
		busy := host.End - l.now
		own, partner := p.times(alone, busy)
		longer := partner
		if own > longer {
			longer = own
		}
		rank := perSecond*(r.Weight*own+host.Job.Weight*(partner-busy)) + perBusySecond*(longer-busy)
		if own > room {
			rank += ifLate
		}
		if host.Job.Late(l.now+partner) && !host.Job.Late(host.End) {
			rank += host.Job.Weight
		}
		if rank < least-1e-9*r.Weight && (!check || l.joins(r, host)) {
			best, least = host, rank
		}
	}
	return best
}

// offerFraction lists the job on the GPU whose free fraction fits it most closely.
func (l *shortlist) offerFraction(r *Request, t int) {
	if host := l.firstHost(r, l.hosts[t].From(fractionHosts, roundFraction(r.Fraction))); host != nil {
		c := l.joining(r, host)
		c.RunTime += r.pause
		l.offerJoin(&c, 0, max(l.now+c.RunTime-l.line.Until(int(host.first)), 0)*r.Fraction)
	}
}

// offerSlice lists the job on the GPU with the fewest other slices.
func (l *shortlist) offerSlice(r *Request, t int) {
	host := l.firstHost(r, l.hosts[t].From(sliceHosts, 0))
	if host == nil {
		return
	}
	c := l.joining(r, host)
	c.RunTime += r.pause
	alone, delay := c.RunTime, 0.0
	for run := range l.tenants(host.first) {
		// With equal shares, any two jobs delay each other by the shorter's time.
		shorter := min(alone, l.s.Remaining(run))
		c.RunTime += shorter
		delay += l.delayPartner(&c, run, shorter)
	}
	l.offerJoin(&c, delay, alone)
}

// firstHost returns the first of the hosts that the job may join.
func (l *shortlist) firstHost(r *Request, hosts index.Index[int32]) *Run {
	for i, stride := 0, sampleStride(hosts); i < len(hosts); i += stride {
		if host := &l.runs[hosts[i].Ref]; l.joins(r, host) {
			return host
		}
	}
	return nil
}

// joining begins the candidate that shares a host's GPUs, with its run time alone.
func (l *shortlist) joining(r *Request, host *Run) Candidate {
	c := Candidate{Job: r, Partner: host, GPUs: r.GPUs, Nodes: 1, Node: l.cluster.NodeOf(host.first), Type: host.Type}
	if c.GPUs > 1 {
		l.trying = l.appendGPUs(l.trying[:0], host)
		_, c.Nodes, _ = l.cluster.span(l.trying)
	}
	c.RunTime = r.RunTimeAs(c.Type, c.GPUs, c.Nodes)
	return c
}

// offerJoin takes the partners' weighted delay, and how much longer the GPUs stay busy.
func (l *shortlist) offerJoin(c *Candidate, delay, longer float64) {
	c.GPUTime = longer * float64(c.GPUs) * l.s.Worth(c.Type)
	l.offer(c, delay)
}

// delayPartner notes that a partner would end later, and returns the weighted delay.
func (l *shortlist) delayPartner(c *Candidate, partner *Run, delay float64) float64 {
	c.PartnerDelay += delay
	if partner.Job.Late(partner.End+delay) && !partner.Job.Late(partner.End) {
		c.PartnerLost += l.s.Weight(partner.Job)
	}
	return l.s.Weight(partner.Job) * delay
}
