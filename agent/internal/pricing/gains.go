package pricing

import (
	"math"

	"github.com/roost/roost/agent/internal/outlook"
	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/value"
)

// Where jobs can be stopped, a start is not for good and has no price. The packer then
// makes the move that adds most value for each GPU, until none adds any.

// Moves are the constants of that.
type Moves struct {
	value.Shape
	Margin float64 // by what share a stop must gain more than it loses
	Haste  float64 // ln of how much a restart counts against the wait that a stop spares
	Refuge float64 // how far to count on a stopped job's finding the free GPUs that it could use
	Pairs  float64 // ln of how much a partner's loss counts
	Fast   float64 // the power of a type's mean speed by which its GPUs count for more
	Breaks float64 // ln of what is left of a gain that takes part of an empty node
	Spread float64 // likewise, for one that spans more nodes than it must
	Final  float64 // ln of how much more a long job that cannot be stopped must gain, to stop others
	Review float64 // ln of the longest wait, in mean ideal times: values change as jobs run
}

// dearRestart is the restart time, in mean ideal times, above which a job's start is
// priced as final. On drawn workloads, it is about where starting at once and moving later stops paying.
const dearRestart = 0.1

// flexible reports whether a start of the job can be undone at little cost. A price is
// no better for a job of unknown length, so that is flexible at any restart time.
func flexible(s *env.State, r *env.Request) bool {
	return r.Restart.Allowed() && (r.Guessed() || float64(*r.Restart) <= dearRestart*s.MeanIdeal())
}

// A valuer works out the gains of one decision's candidates.
type valuer struct {
	*Moves
	formula value.Formula
	s       *env.State
	free    []int // by type, after the candidate at hand
}

// curve returns the value of a job. Its run is nil if it waits.
func (v *valuer) curve(r *env.Request, run *env.Run) value.Curve {
	s, perT, o := v.s, 1/v.s.MeanIdeal(), v.s.Rules().Objective()
	left := r.Ideal
	if run != nil {
		left = s.Left(run)
	}
	job := value.Job{
		Left: left * perT, Due: (r.Due + env.Tolerance - s.Now()) * perT, GPUs: r.GPUs,
		Flow: (s.Weight(r)*o.JCT + s.Haste(r, run)) / env.DefaultJCTWeight, Deadline: s.Weight(r) * o.Deadlines, PerEnd: s.WorkPerEnd(r, run) * perT,
	}
	if r.Restart.Allowed() {
		job.Restart = float64(*r.Restart) * perT
	}
	return v.formula.Curve(job)
}

// gain returns the value that a candidate adds.
func (v *valuer) gain(c *env.Candidate) float64 {
	s, r := v.s, c.Job
	speed := r.Ideal / (c.RunTime - r.Pause())
	if c.Run != nil {
		speed = r.Ideal / r.RunTimeAs(c.Type, c.GPUs, c.Nodes)
	}
	curve, loss := v.curve(r, c.Run), 0.0
	if host := c.Partner; host != nil {
		if own, other := r.PairSpeeds(host.Job, c.Type); own > 0 {
			hosts := v.curve(host.Job, host)
			speed = own * r.Ideal / r.RunTimeAs(c.Type, c.GPUs, c.Nodes)
			loss = math.Exp(v.Pairs) * (hosts.At(host.Pace()) - hosts.At(other*host.Pace()))
		}
	}
	stopped := s.Stopped(c)
	moves := c.Run != nil && stopped[0] == c.Run
	if moves || c.Run == nil && r.Pause() > 0 {
		speed *= curve.Restarted
	}
	if c.Run != nil {
		loss += curve.At(c.Run.Pace())
	}
	if c.Stops > 0 {
		loss = (1 + v.Margin) * (loss + v.displaced(c, stopped))
		if !flexible(s, r) {
			loss *= math.Exp(v.Final * c.RunTime / (c.RunTime + s.MeanIdeal())) // a short one is soon out of the way
		}
	}
	if moves {
		loss -= v.relief(c.Run)
	}
	return curve.At(speed) - loss - v.waste(c, speed)
}

// waste is the value that a candidate loses by energy, if its job then runs at that speed.
func (v *valuer) waste(c *env.Candidate, speed float64) float64 {
	s, r := v.s, c.Job
	if s.Rules().EnergyWeight == 0 {
		return 0
	}
	perSecond := s.Waste(r, c.Type, float64(outlook.Taken(c)), speed)
	if host := c.Partner; host != nil {
		if own, other := r.PairSpeeds(host.Job, c.Type); own > 0 {
			perSecond += s.Waste(host.Job, c.Type, 0, (other-1)*host.Pace())
		}
	}
	if run := c.Run; run != nil {
		perSecond -= s.Waste(r, run.Type, float64(run.GPUs), run.Pace())
	}
	return perSecond * s.MeanIdeal() / env.DefaultJCTWeight
}

// relief is what a job's partner gains when it leaves.
func (v *valuer) relief(run *env.Run) float64 {
	partner := v.s.Partner(run)
	if partner == nil {
		return 0
	}
	curve := v.curve(partner.Job, partner)
	return curve.Relief(partner.Pace(), partner.Speed())
}

// displaced is what the other jobs that a candidate stops lose. Each may find GPUs that are
// free after it, though it pays its restart for them. Those of a lower priority do not count.
func (v *valuer) displaced(c *env.Candidate, stopped []*env.Run) (loss float64) {
	s := v.s
	v.free = v.free[:0]
	for t := range s.Cluster().Types() {
		v.free = append(v.free, s.Free(t))
	}
	for _, run := range stopped {
		if s.Partner(run) == nil {
			v.free[run.Type] += run.GPUs
		}
	}
	if c.Run == nil || stopped[0] == c.Run {
		v.free[c.Type] -= c.GPUs
	}
	spared := max(s.FreeAt(c.Type, c.GPUs)-s.Now(), soonestReview) // until the job would have room anyway
	for _, run := range stopped {
		if run == c.Run {
			continue
		}
		r := run.Job
		if r.Priority < c.Job.Priority && c.Run == nil {
			continue
		}
		curve, refuge := v.curve(r, run), -1
		least, _ := r.Sizes()
		speed := 0.0
		for t, free := range v.free {
			if free >= least {
				if there := r.Ideal / r.RunTime(t) * float64(min(free, r.GPUs)) / float64(r.GPUs); there > speed {
					refuge, speed = t, there
				}
			}
		}
		if refuge >= 0 {
			v.free[refuge] -= min(v.free[refuge], r.GPUs)
		}
		wasted := math.Exp(v.Haste) * float64(*r.Restart) / spared
		loss += (1+wasted)*curve.At(run.Pace()) - min(v.Refuge, 1)*curve.At(min(speed, run.Pace())*curve.Restarted)
	}
	return loss
}

// score shares a gain out over the GPUs that it takes, the dearer ones counting for more.
func (v *valuer) score(c *env.Candidate, gain float64) float64 {
	s := v.s
	discount := -v.Fast * float64(outlook.Log(1e-3+s.Worth(c.Type)))
	if c.Stops == 0 && outlook.BreaksNode(s, c) {
		discount += v.Breaks
	}
	if (c.Nodes-1)*s.Cluster().NodeSize(c.Type) >= c.GPUs {
		discount += v.Spread
	}
	return gain / float64(c.GPUs) * math.Exp(discount)
}

// review returns when to think again, though no job has come or gone.
func (v *valuer) review() float64 {
	s := v.s
	now, waiting := s.Now(), len(s.Pending()) > 0
	until := now + max(math.Exp(v.Review)*s.MeanIdeal(), soonestReview)
	for run := range s.Running() {
		switch from := run.StoppableFrom(); {
		case math.IsInf(from, 1):
		case from > now && run.Job.Pause() > 0:
			if waiting {
				until = min(until, from)
			}
		case waiting && run.Job.Guessed(): // if it has not ended by then, it is worth less than was thought
			until = min(until, max(run.End, now+soonestReview))
		}
	}
	return until
}

// soonestReview is in seconds. No live cluster acts on decisions that come much faster.
const soonestReview = 60
