package env

import "slices"

// The bounds on the part of a long queue that one decision looks at.
const (
	wholeQueue     = 48 // up to this length, all of it
	windowOldest   = 6
	windowUrgent   = 24
	windowShortest = 12  // of each lane
	windowScan     = 128 // jobs passed over, at most, in search of ones that may fit
)

// In a crowd of running jobs something ends so often that to weigh the same
// waiting jobs every time is wasted work. They take turns instead, but never
// before a lull, through which a job that was passed over would have to wait.
const (
	crowd      = 1000
	lull       = 120 // seconds until the next job is expected to end
	turnsUpTo  = 128 // in a longer queue a turn would be too rare
	turnWindow = 5
)

// Window returns the waiting jobs from which candidates are drawn, oldest
// first. That is all of a short queue. Of a long one it is the oldest, the most
// urgent, and the shortest of each kind that fits in the same places. While a
// thousand jobs run and one is about to end, all but the oldest, most urgent and
// newest may take turns.
func (s *State) Window() []*Request {
	q, waiting := &s.queue, len(s.queue.pending)
	inTurns := s.Active() >= crowd && turnWindow < waiting && waiting <= turnsUpTo && s.endsWithin(lull)
	if !inTurns && waiting <= wholeQueue {
		return q.pending
	}
	free := 0
	for t := range s.pools {
		free += s.pools[t].free
	}
	window := s.scratch.window[:0]
	take := func(want, have int, job func(int) *Request) {
		for i := 0; i < min(have, windowScan) && want > 0; i++ {
			if r := job(i); i == 0 || r.sizes[0] <= max(free, 1) || r.beside != nil {
				window, want = append(window, r), want-1
			}
		}
	}
	urgent := func(i int) *Request { return s.requests[q.urgent[i].ref] }
	if inTurns {
		window = append(window, q.pending[0], q.pending[waiting-1])
		take(1, len(q.urgent), urgent)
		turn := int(scramble(uint64(int64(s.now))) % uint64(waiting)) // scrambled, for callers on a regular clock
		take(turnWindow-3, waiting, func(i int) *Request { return q.pending[(turn+i)%waiting] })
	} else {
		take(windowOldest, waiting, func(i int) *Request { return q.pending[i] })
		take(windowUrgent, len(q.urgent), urgent)
		for rest := q.lanes; len(rest) > 0; {
			lane := rest.from(rest[0].group, 0)
			take(windowShortest, min(len(lane), windowShortest), func(i int) *Request { return s.requests[lane[i].ref] })
			rest = rest[len(lane):]
		}
	}
	slices.SortFunc(window, func(a, b *Request) int { return a.ID - b.ID })
	s.scratch.window = slices.Compact(window)
	return s.scratch.window
}

func (s *State) endsWithin(seconds float64) bool {
	for t := range s.pools {
		if s.NextEnd(t) <= s.now+seconds {
			return true
		}
	}
	return false
}
