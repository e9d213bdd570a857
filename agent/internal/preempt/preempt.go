// Package preempt turns an order of jobs into legal starts and stops, for the methods
// that give GPUs to the first jobs in their order, whichever hold them now.
package preempt

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/agent/internal/dispatch"
	"github.com/roost/roost/env"
)

// A Claim asks that a job run on a GPU type, alone and at the size that it asks for.
type Claim struct {
	Job  *env.Request
	Type int
}

// A Method orders jobs.
type Method interface {
	// Claims appends those of waiting and running jobs, the strongest first. A job gets the
	// first of its claims that has room. A running job that has none is left alone.
	Claims(claims []Claim, s *env.State) []Claim
	// Wake returns when the order next changes though no job comes or goes; 0 for never.
	Wake(s *env.State) float64
}

// A Policy carries out a method's claims. It asks for them once an instant, and
// again after stops, or if jobs start behind its back.
type Policy struct {
	Name   string
	Method Method

	plan     plan
	expected moment // to which the rest of the plan applies
}

type moment struct {
	cluster                  *env.Cluster
	now                      float64
	running, waiting, others int
}

// Decide implements [env.Policy].
func (p *Policy) Decide(s *env.State) env.Decision {
	at := moment{s.Cluster(), s.Now(), s.Active(), len(s.Pending()), s.Backlog().Others}
	a := p.next(s, at == p.expected)
	p.expected = moment{}
	if a.Kind == env.Start {
		at.running, at.waiting = at.running+1-len(a.Stops), at.waiting-1+len(a.Stops)
		p.expected = at
	} else {
		a = dispatch.WaitOrAny(s)
	}
	if a.Kind == env.Wait && s.Stoppable() > 0 {
		a.Until = p.Method.Wake(s)
	}
	return env.Decision{Action: a, Source: p.Name, Confidence: 1}
}

func (p *Policy) next(s *env.State, planned bool) env.Action {
	if planned {
		// Stops may have freed GPUs that a claim found taken.
		if a := p.plan.next(s); a.Kind == env.Start || !p.plan.stopped {
			return a
		}
	}
	p.plan.begin(s, p.Method.Claims(p.plan.claims[:0], s))
	return p.plan.next(s)
}

// worthAMove is how many times as fast another type must be for a running job to prefer it.
const worthAMove = 1.1

// AppendFastest appends a job's claims on all the types that can run it, the fastest first.
// Run is nil if it waits. If it runs, a type that is only a little faster comes after its own.
func AppendFastest(claims []Claim, s *env.State, r *env.Request, run *env.Run) []Claim {
	first := len(claims)
	for t := range s.Cluster().Types() {
		if !math.IsInf(r.RunTime(t), 1) {
			claims = append(claims, Claim{r, t})
		}
	}
	runTime := func(t int) float64 {
		if run != nil && run.Type == t {
			return r.RunTime(t) / worthAMove
		}
		return r.RunTime(t)
	}
	slices.SortStableFunc(claims[first:], func(a, b Claim) int { return cmp.Compare(runTime(a.Type), runTime(b.Type)) })
	return claims
}

// Contended reports whether a change of order could change anything: a job waits, or
// one that may be stopped has a clearly faster type than its own.
func Contended(s *env.State) bool {
	if len(s.Pending()) > 0 || s.Backlog().Others > 0 {
		return true
	}
	for run := range s.Running() {
		if !math.IsInf(run.StoppableFrom(), 1) && run.Job.RunTime(run.Type) > worthAMove*run.Job.Ideal {
			return true
		}
	}
	return false
}

// MayFit reports whether some type has enough GPUs for a job without a stop. If none has, and
// no running job has a claim, the job's claims would change nothing.
func MayFit(s *env.State, r *env.Request) bool {
	for t := range s.Cluster().Types() {
		if r.GPUs <= s.Free(t) {
			return true
		}
	}
	guarded, _ := s.Reservation() // the guard may lend GPUs that do not count as free
	return guarded != nil
}
