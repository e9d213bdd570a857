package env

import (
	"math"

	"github.com/roost/roost/env/internal/index"
)

// sampleStride spreads the hosts that are tried evenly over a long list.
func sampleStride(hosts index.Index[int32]) int { return 1 + (len(hosts)-1)/partnersTried }

// A prospect is what the search for a partner reads of a host. Every waiting job of a size
// meets the same ones, so they are laid out side by side once for each decision.
type prospect struct {
	busy, weight float64 // the first is how long it has left
	due          float64 // after which it would become late; +Inf if it is already
	memory       float64 // what it leaves for a partner on each GPU, in MiB
	column, slot int32   // the first is its place in a row of pairings
}

// A sample is the prospects of one type and size, as a range of shortlist.prospects.
type sample struct{ kind, gpus, from, to int }

func (l *shortlist) prospectsFor(t, gpus int) []prospect {
	for i := range l.samples {
		if s := &l.samples[i]; s.kind == t && s.gpus == gpus {
			return l.prospects[s.from:s.to]
		}
	}
	hosts, from := l.hosts[t].From(int32(gpus), math.Inf(-1)), len(l.prospects)
	for i, stride := 0, sampleStride(hosts); i < len(hosts); i += stride {
		host := &l.runs[hosts[i].Ref]
		p := prospect{host.End - l.now, host.Job.Weight, host.Job.Due + Tolerance, l.spareMemory(host), int32(host.Job.column(t)), host.slot}
		if host.Job.Late(host.End) {
			p.due = math.Inf(1)
		}
		l.prospects = append(l.prospects, p)
	}
	l.samples = append(l.samples, sample{t, gpus, from, len(l.prospects)})
	return l.prospects[from:]
}

// spareMemory errs on the high side, by more than any rounding in checkJoin.
func (l *shortlist) spareMemory(host *Run) float64 {
	return headroom*l.cluster.memory(l.cluster.NodeOf(host.first)) - host.Job.resident() + 1
}

// offerPair lists the job beside its most promising partner on a type.
func (l *shortlist) offerPair(r *Request, t int) {
	hosts := l.prospectsFor(t, r.GPUs)
	if len(hosts) == 0 {
		return
	}
	host := l.bestPartner(r, t, hosts, false)
	if host != nil && l.careful && !l.joins(r, host) {
		host = l.bestPartner(r, t, hosts, true)
	}
	if host == nil {
		return
	}
	c := l.joining(r, host)
	busy, hostTime := host.End-l.now, 0.0
	hostPause := host.work.Pause(l.now)
	c.RunTime, hostTime = r.pairing(host.Job, t).timesAfter(r.pause, c.RunTime, hostPause, busy-hostPause)
	l.offerJoin(c, l.delayPartner(c, host, hostTime-busy), longer(c.RunTime, hostTime)-busy)
}

// bestPartner is the gym's hottest loop, so it works out only those terms of
// rank that differ from partner to partner.
func (l *shortlist) bestPartner(r *Request, t int, hosts []prospect, check bool) (best *Run) {
	perSecond, perBusySecond := l.perSecond, l.perGPUSecond*float64(r.GPUs)*l.s.Worth(t)
	alone, room, ifLate := r.RunTime(t), r.Due+Tolerance-l.now, 0.0
	if room >= r.Ideal {
		ifLate = (1 + meetsRank) * r.Weight * l.perDeadline
	}
	least, now, weight, beside, memory := math.Inf(1), l.now, r.Weight, r.beside, math.Inf(-1)
	if check {
		memory = r.resident()
	}
	for i := range hosts {
		host := &hosts[i]
		p := &beside[host.column]
		if p.speed == 0 || host.memory < memory {
			continue
		}
		own, partner := p.times(alone, host.busy)
		rank := perSecond*(weight*own+host.weight*(partner-host.busy)) + perBusySecond*(longer(own, partner)-host.busy)
		if rank >= least { // the rest can only add to it
			continue
		}
		if own > room {
			rank += ifLate
		}
		if now+partner > host.due {
			rank += host.weight * l.perDeadline
		}
		if rank < least-1e-9*weight && (!check || l.joins(r, &l.runs[host.slot])) {
			best, least = &l.runs[host.slot], rank
		}
	}
	return best
}

// pairsHold reports whether every pair on offer is legal.
func (l *shortlist) pairsHold() bool {
	for i := range l.offers {
		if c := &l.offers[i]; c.Partner != nil && !l.joins(c.Job, c.Partner) {
			return false
		}
	}
	return true
}

// offerFraction lists the job on the GPU whose free fraction fits it most closely.
func (l *shortlist) offerFraction(r *Request, t int) {
	if host := l.firstHost(r, l.hosts[t].From(fractionHosts, roundFraction(r.Fraction))); host != nil {
		c := l.joining(r, host)
		c.RunTime += r.pause
		l.offerJoin(c, 0, max(l.now+c.RunTime-l.line.Until(int(host.first)), 0)*r.Fraction)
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
		overlap := min(alone, l.s.Remaining(run))
		c.RunTime += overlap
		delay += l.delayPartner(c, run, overlap)
	}
	l.offerJoin(c, delay, alone)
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

// joining lists the candidate that shares a host's GPUs, so far with its run time alone.
func (l *shortlist) joining(r *Request, host *Run) *Candidate {
	c := l.add(r, host.Type, r.GPUs)
	c.Partner, c.Node = host, l.cluster.NodeOf(host.first)
	if c.GPUs > 1 {
		l.trying = l.appendGPUs(l.trying[:0], host)
		_, c.Nodes, _ = l.cluster.span(l.trying)
	}
	c.RunTime = r.RunTimeAs(c.Type, c.GPUs, c.Nodes)
	return c
}

// offerJoin takes the partners' weighted delay, and how much longer the GPUs stay busy.
func (l *shortlist) offerJoin(c *Candidate, delay, busier float64) {
	c.GPUTime = busier * float64(c.GPUs) * l.s.Worth(c.Type)
	l.appraiseStart(c, delay, busier)
}

// delayPartner notes that a partner would end later, and returns the weighted delay.
func (l *shortlist) delayPartner(c *Candidate, partner *Run, delay float64) float64 {
	c.PartnerDelay += delay
	c.AddedCost += l.s.Surcharge(partner.Job, partner, partner.End, partner.End+delay)
	if partner.Job.Late(partner.End+delay) && !partner.Job.Late(partner.End) {
		c.PartnerLost += l.s.Weight(partner.Job)
	}
	return l.s.Weight(partner.Job) * delay
}
