// Package dispatch turns plans into legal actions, for the policies that decide
// on many jobs at once.
package dispatch

import (
	"context"
	"slices"

	"github.com/roost/roost/env"
)

// A Round is what a method decides at one instant.
type Round struct {
	// Starts are legal if they are applied in this order.
	Starts []env.Action
	// Unplanned are jobs for which the method has no place, such as one that fits
	// only at another size. They start alone, on whatever GPUs are left.
	Unplanned []*env.Request
	// Weighed is how many of the waiting jobs the method looked at; 0 for all. If it left
	// some out and starts half of the rest, it is asked again.
	Weighed int
}

// A Method plans one instant. Once its context has ended it may return anything.
type Method func(context.Context, *env.State) Round

// Policy makes a policy of a method. It asks the method once an instant, and
// again if jobs start or arrive behind its back.
func Policy(name string, method Method) env.Policy {
	return &policy{name: name, method: method, ctx: context.Background()}
}

type policy struct {
	name   string
	method Method
	ctx    context.Context

	round    Round
	again    bool   // whether the method is asked anew after the round's starts
	expected moment // to which the rest of the round applies
}

type moment struct {
	cluster *env.Cluster
	now     float64
	waiting int
	others  int // tells one priority's turn from the next
}

// GiveUpWith makes the policy drop its work soon after ctx ends. Its decisions are then not to be used.
func (p *policy) GiveUpWith(ctx context.Context) { p.ctx = ctx }

func (p *policy) Decide(s *env.State) env.Decision {
	at := moment{s.Cluster(), s.Now(), len(s.Pending()), s.Backlog().Others}
	if at != p.expected || p.again && len(p.round.Starts) == 0 {
		p.round = Round{}
		if at.waiting > 0 && FreeGPUs(s) > 0 {
			p.round = p.method(p.ctx, s)
		}
		p.again = 0 < p.round.Weighed && p.round.Weighed < at.waiting && 2*len(p.round.Starts) >= p.round.Weighed
	}
	if p.ctx.Err() != nil {
		return env.Decision{Source: p.name}
	}
	a := p.next(s)
	if a.Kind == env.Start {
		at.waiting--
	}
	p.expected = at
	return env.Decision{Action: a, Source: p.name, Confidence: 1}
}

func (p *policy) next(s *env.State) env.Action {
	for len(p.round.Starts) > 0 {
		a := Admitted(s, p.round.Starts[0])
		p.round.Starts = p.round.Starts[1:]
		if a.Kind == env.Start {
			return a
		}
	}
	if len(p.round.Unplanned) == 0 && s.CanWait() {
		return env.Action{}
	}
	var quickest *env.Candidate
	candidates := s.Candidates()
	for i := range candidates {
		c := &candidates[i]
		wanted := c.Job != nil && c.Partner == nil && c.Stops == 0 && (!s.CanWait() || slices.Contains(p.round.Unplanned, c.Job))
		if wanted && (quickest == nil || c.RunTime < quickest.RunTime) {
			quickest = c
		}
	}
	if quickest == nil {
		return env.Action{}
	}
	return s.Action(quickest)
}

// Admitted returns a start that was planned by GPUs alone, if it is legal. If the
// node refuses it, say for want of CPU, it is moved within its GPU type. Where that
// fails too the result is a wait.
func Admitted(s *env.State, a env.Action) env.Action {
	if s.Check(a) == nil {
		return a
	}
	a.On = s.Place(a.Job, s.Cluster().TypeOf(s.Cluster().NodeOf(a.On[0])), len(a.On))
	if len(a.Job.Resources) == 0 || s.Check(a) != nil {
		return env.Action{}
	}
	return a
}

// WaitOrAny is for a method that has nothing to start. In an empty cluster, where
// waiting is illegal, the job must be one that fits only at another size or on
// mixed types; it starts in the first such way.
func WaitOrAny(s *env.State) env.Action {
	if !s.CanWait() && len(s.Candidates()) > 0 {
		return s.Action(&s.Candidates()[0])
	}
	return env.Action{}
}

// FreeGPUs returns the number of GPUs on which a job can start alone.
func FreeGPUs(s *env.State) (free int) {
	for t := range s.Cluster().Types() {
		free += s.Free(t)
	}
	return free
}
