package env

import "math"

// overdueTried bounds how many overdue jobs the guard tries to start at once.
const overdueTried = 16

// A reservation holds nodes for one overdue job: nothing else starts on them,
// so they drain.
type reservation struct {
	job   *Request
	nodes []int
}

func (r *reservation) copyFrom(src *reservation) { r.job, r.nodes = src.job, reuse(r.nodes, src.nodes) }

// Reservation returns the job for which the starvation guard holds nodes, and
// those nodes; nil if there is none.
func (s *State) Reservation() (*Request, []int) { return s.reserved.job, s.reserved.nodes }

// GuardWake returns when the next waiting job becomes overdue, or +Inf.
func (s *State) GuardWake() float64 {
	for i := 0; s.rules.MaxWait > 0 && i < min(len(s.queue.pending), overdueTried); i++ {
		if at := s.queue.pending[i].Submit + s.rules.MaxWait; at > s.now {
			return at
		}
	}
	return math.Inf(1)
}

// guard sends each overdue job, oldest first, to the GPUs on which it is expected
// to end first. It returns the first start for which those are free, and on the
// way reserves nodes for the oldest job that must wait. Both follow from the
// state alone, so a server needs no memory to keep a reservation.
func (s *State) guard() (Action, bool) {
	if s.rules.MaxWait == 0 {
		return Action{}, false
	}
	s.hold(false)
	s.reserved.job, s.reserved.nodes = nil, s.reserved.nodes[:0]
	for _, r := range s.queue.pending[:min(len(s.queue.pending), overdueTried)] {
		if r.Submit+s.rules.MaxWait > s.now {
			break
		}
		start := s.quickestStart(r)
		if start == nil && s.reserved.job != nil {
			continue
		}
		end, nodes := s.quickestAfterWaiting(r)
		if start != nil && s.now+start.RunTime <= end {
			return s.Action(start), true
		}
		if s.reserved.job == nil {
			s.reserve(r, nodes)
		}
	}
	return Action{}, false
}

// quickestStart returns the start on free GPUs with which the job ends first, or nil.
func (s *State) quickestStart(r *Request) (best *Candidate) {
	s.scratch.candidates, s.scratch.listed = s.scratch.candidates[:0], false
	s.offerAll(r)
	for i := range s.scratch.candidates {
		if c := &s.scratch.candidates[i]; c.Partner == nil && (best == nil || c.RunTime < best.RunTime) {
			best = c
		}
	}
	return best
}

// quickestAfterWaiting returns the earliest that the job is expected to end if it
// waits for running jobs, and on which nodes; +Inf if no one type would hold it.
func (s *State) quickestAfterWaiting(r *Request) (end float64, nodes []int) {
	end = math.Inf(1)
	for t := range s.pools {
		for _, gpus := range r.sizes {
			at, on := s.firstFit(r, t, gpus)
			if !finite(at) {
				continue
			}
			if ends := max(at, s.now) + r.RunTimeAs(t, gpus, len(on)); ends < end {
				end, nodes = ends, on
			}
		}
	}
	return end, nodes
}

// reserve holds nodes for a job. Given none, it holds all that a mixed job can use.
func (s *State) reserve(r *Request, nodes []int) {
	if nodes == nil && r.Mixed { // only several types together hold it
		for node := range s.nodes {
			if r.Accepts(node) && finite(r.RunTime(s.cluster.typeOf[node])) {
				nodes = append(nodes, node)
			}
		}
	}
	if nodes != nil {
		s.reserved = reservation{r, nodes}
		s.hold(true)
	}
}

// firstFit returns when a gang is expected to fit on a type, and on which nodes.
func (s *State) firstFit(r *Request, t, gpus int) (at float64, nodes []int) {
	at = math.Inf(1)
	packs, spreads := finite(r.RunTimeAs(t, gpus, 1)), finite(r.RunTimeAs(t, gpus, 2))
	total := 0
	// gain counts a node's free GPUs going from before to after, and reports a fit.
	gain := func(node, before, after int) bool {
		if !r.Accepts(node) {
			return false
		}
		if packs && after >= gpus {
			nodes = append(nodes[:0], node)
			return true
		}
		if had, has := r.portion(before, gpus), r.portion(after, gpus); spreads && has > had {
			if total += has - had; had == 0 {
				nodes = append(nodes, node)
			}
		}
		return total >= gpus
	}
	for _, e := range s.pools[t].open {
		gain(int(e.ref), 0, int(e.value))
	}
	s.foresee(t, math.MaxInt, func(when float64, node, freed int) bool {
		if free := s.nodes[node].free + freed; gain(node, free-1, free) {
			at = when
		}
		return !finite(at)
	})
	return at, nodes
}

func (s *State) hold(reserved bool) {
	for _, node := range s.reserved.nodes {
		s.nodes[node].reserved = reserved
		s.recount(node)
		s.scratch.listed = false
	}
}
