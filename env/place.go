package env

import "slices"

// Place returns free GPUs of a type for a job to run on alone: on the fullest
// node that has room, or else spread over several. It returns nil if there are
// none. The slice is valid until the next call of Place or [State.Action].
func (s *State) Place(r *Request, t, gpus int) []GPU {
	placed := s.scratch.placed[:0]
	if fits := s.fitting(r, t, gpus); len(fits) > 0 {
		placed = s.AppendFree(placed, int(fits[0].ref), gpus)
	} else {
		placed = s.spread(placed, r, t, gpus)
	}
	if s.scratch.placed = placed; len(placed) == 0 {
		return nil
	}
	return placed
}

// fitting returns a type's open nodes from the fullest that can hold the gang.
func (s *State) fitting(r *Request, t, gpus int) index {
	p := &s.pools[t]
	if p.free < gpus || !finite(r.RunTimeAs(t, gpus, 1)) {
		return nil
	}
	open := p.open[p.open.search(entry{value: float64(gpus)}):]
	for len(open) > 0 && !r.Accepts(int(open[0].ref)) {
		open = open[1:]
	}
	return open
}

// spread fills buffer with GPUs on two or more nodes of a type, or leaves it empty.
func (s *State) spread(buffer []GPU, r *Request, t, gpus int) []GPU {
	if gpus <= r.unit() || s.pools[t].free < gpus {
		return buffer[:0]
	}
	return complete(s.gather(buffer[:0], r, t, gpus), gpus)
}

// mix fills buffer with GPUs of the job's fastest types first, or leaves it empty.
func (s *State) mix(buffer []GPU, r *Request, gpus int) []GPU {
	buffer = buffer[:0]
	faster := func(a, b int) bool { return r.RunTime(a) < r.RunTime(b) || r.RunTime(a) == r.RunTime(b) && a < b }
	for previous := none; len(buffer) < gpus; {
		next := none
		for t := range s.pools {
			if (previous == none || faster(previous, t)) && (next == none || faster(t, next)) {
				next = t
			}
		}
		if next == none {
			break
		}
		buffer, previous = s.gather(buffer, r, next, gpus), next
	}
	return complete(buffer, gpus)
}

// gather adds a type's GPUs to a spread gang until it has its size. A gang that
// one node could hold mops up the fullest nodes, and so leaves empty ones
// whole. A larger one takes the emptiest, to span as few as it can.
func (s *State) gather(gang []GPU, r *Request, t, gpus int) []GPU {
	if !finite(r.RunTimeAs(t, gpus, 2)) {
		return gang
	}
	open := s.pools[t].open
	for i := 0; i < len(open) && len(gang) < gpus; i++ {
		e := open[i]
		if gpus > s.cluster.types[t].nodeSize {
			e = open[len(open)-1-i]
		}
		if r.Accepts(int(e.ref)) {
			gang = s.AppendFree(gang, int(e.ref), min(r.portion(int(e.value), gpus), gpus-len(gang)))
		}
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
