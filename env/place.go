package env

import (
	"slices"

	"github.com/roost/roost/env/internal/index"
)

// Place returns free GPUs of a type for a job to run on alone: on the fullest
// node that has room, or else spread over several that are close. It returns nil if there are
// none. The slice is valid until the next call of Place or [State.Action].
func (s *State) Place(r *Request, t, gpus int) []GPU {
	s.placed = admission{&s.running}.place(s.placed, r, t, gpus)
	if len(s.placed) == 0 {
		return nil
	}
	return s.placed
}

// Action spells a candidate out. The action's lists are valid until the next
// call of Action or [State.Place].
func (s *State) Action(c *Candidate) Action {
	if c.Job == nil {
		return Action{}
	}
	if c.Stops > 0 {
		a := s.shortlist.spellMove(s.stopping, c)
		s.stopping = a.Stops
		if a.Kind == Start {
			s.placed = reuse(s.placed, a.On)
			a.On = s.placed
		}
		return a
	}
	s.placed = admission{&s.running}.spell(s.placed, c)
	return Action{Kind: Start, Job: c.Job, On: s.placed}
}

// The methods below find GPUs that admission allows. Each fills the buffer that it
// is given, or leaves it empty.

func (a admission) place(buffer []GPU, r *Request, t, gpus int) []GPU {
	if fits := a.fitting(r, t, gpus); len(fits) > 0 {
		return a.appendIdle(buffer[:0], int(fits[0].Ref), gpus)
	}
	return a.spread(buffer, r, t, gpus)
}

// spell finds the GPUs that a candidate stands for.
func (a admission) spell(buffer []GPU, c *Candidate) []GPU {
	switch {
	case c.Partner != nil:
		return a.appendGPUs(buffer[:0], c.Partner)
	case c.Mixed:
		return a.mix(buffer, c.Job, c.GPUs)
	case c.Nodes > 1:
		return a.spread(buffer, c.Job, c.Type, c.GPUs)
	}
	return a.appendIdle(buffer[:0], c.Node, min(c.GPUs, a.line.IdleOn(c.Node)))
}

// fitting returns a type's open nodes from the fullest that takes the gang.
func (a admission) fitting(r *Request, t, gpus int) index.Index[int32] {
	if a.line.IdleGPUs(t) < gpus || !a.standings.allows(r, gpus) {
		return nil
	}
	runTime := r.backfillTime(t, gpus, false)
	if !finite(runTime) {
		return nil
	}
	for _, e := range a.open(r, t, gpus) {
		if a.takes(r, int(e.Ref), gpus, runTime) {
			all := a.line.Open(t, 1)
			return all[all.Search(0, e.Value, e.Tie):]
		}
	}
	return nil
}

// spread finds GPUs on two or more nodes of a type: in one rack if it can, or else in one zone.
func (a admission) spread(buffer []GPU, r *Request, t, gpus int) []GPU {
	if gpus <= r.unit() || a.line.IdleGPUs(t) < gpus {
		return buffer[:0]
	}
	for i := range a.cluster.divisions {
		if in, found := a.tightest(&a.cluster.divisions[i], r, t, gpus); found {
			buffer = complete(a.gather(buffer[:0], r, t, gpus, in), gpus)
			if len(buffer) > 0 {
				return buffer
			}
		}
	}
	return complete(a.gather(buffer[:0], r, t, gpus, domain{}), gpus)
}

// mix finds GPUs of the job's fastest types first.
func (a admission) mix(buffer []GPU, r *Request, gpus int) []GPU {
	buffer = buffer[:0]
	faster := func(x, y int) bool { return r.RunTime(x) < r.RunTime(y) || r.RunTime(x) == r.RunTime(y) && x < y }
	for previous := none; len(buffer) < gpus; {
		next := none
		for t := range a.cluster.types {
			if (previous == none || faster(previous, t)) && (next == none || faster(t, next)) {
				next = t
			}
		}
		if next == none {
			break
		}
		buffer, previous = a.gather(buffer, r, next, gpus, domain{}), next
	}
	return complete(buffer, gpus)
}

// gather adds a type's GPUs to a spread gang until it has its size. A gang that
// one node could hold mops up the fullest nodes, and so leaves empty ones
// whole. A larger one takes the emptiest, to span as few as it can.
func (a admission) gather(gang []GPU, r *Request, t, gpus int, in domain) []GPU {
	if !finite(r.RunTimeAs(t, gpus, 2)) || !a.standings.allows(r, gpus) {
		return gang
	}
	if r.pods != nil {
		return a.gatherPods(gang, r, t, in)
	}
	open, runTime := a.open(r, t, 1), r.backfillTime(t, gpus, true)
	for i := 0; i < len(open) && len(gang) < gpus; i++ {
		e := open[i]
		if gpus > a.cluster.NodeSize(t) {
			e = open[len(open)-1-i]
		}
		if !in.has(int(e.Ref)) {
			continue
		}
		room, _ := a.room(r, int(e.Ref), runTime)
		gang = a.appendIdle(gang, int(e.Ref), min(r.portion(min(int(e.Value), room), gpus), gpus-len(gang)))
	}
	return gang
}

func complete(gang []GPU, gpus int) []GPU {
	if len(gang) < gpus {
		return gang[:0]
	}
	slices.Sort(gang)
	return gang
}
