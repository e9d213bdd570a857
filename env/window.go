package env

import "slices"

// The bounds on the part of a long queue that one decision looks at. With a few
// shapes they come to about as many jobs as there can be candidates.
const (
	wholeQueue     = 48 // up to this length, all of it
	windowOldest   = 6
	windowUrgent   = 24
	windowShortest = 12  // of each shape
	windowAccount  = 3   // of each shape that is one account's, as there are then many shapes
	windowScan     = 128 // jobs passed over, at most, in search of ones that may fit
)

// In a crowd of running jobs something ends so often that to weigh the same
// waiting jobs every time is wasted work. They take turns instead, but never
// before a quiet spell, through which a job that was passed over would have to wait.
const (
	crowd      = 1000
	soon       = 120 // seconds until the next job is expected to end
	turnsUpTo  = 128 // in a longer queue a turn would be too rare
	turnWindow = 5
)

// Window returns the waiting jobs from which candidates are drawn, oldest
// first. That is all of a short queue. Of a long one it is the oldest, the most
// urgent, and the shortest of each shape. While a
// thousand jobs run and one is about to end, all but the oldest, most urgent and
// newest may take turns.
//
// Deprecated: Which jobs a decision weighs may change. Use [State.Candidates] or [State.Pending].
func (s *State) Window() []*Request {
	s.shortlist.s, s.shortlist.admission = s, admission{&s.running}
	return s.shortlist.window()
}

func (l *shortlist) window() []*Request {
	q := l.s.inTurn()
	waiting := len(q.pending)
	inTurns := l.count() >= crowd && turnWindow < waiting && waiting <= turnsUpTo && l.endsWithin(soon)
	if !inTurns && waiting <= wholeQueue {
		return q.pending
	}
	free := 0
	for t := range l.cluster.types {
		free += l.line.IdleGPUs(t)
	}
	window := l.jobs[:0]
	take := func(want, have int, job func(int) *Request) {
		for i := 0; i < min(have, windowScan) && want > 0; i++ {
			if r := job(i); i == 0 || r.sizes[0] <= max(free, 1) || r.beside != nil {
				window, want = append(window, r), want-1
			}
		}
	}
	urgent := func(i int) *Request { return q.urgent[i].Ref }
	if inTurns {
		window = append(window, q.pending[0], q.pending[waiting-1])
		take(1, len(q.urgent), urgent)
		turn := int(scramble(uint64(int64(l.now))) % uint64(waiting)) // scrambled, for callers on a regular clock
		take(turnWindow-3, waiting, func(i int) *Request { return q.pending[(turn+i)%waiting] })
	} else {
		take(windowOldest, waiting, func(i int) *Request { return q.pending[i] })
		take(windowUrgent, len(q.urgent), urgent)
		for rest := q.shapes; len(rest) > 0; {
			shape := rest.From(rest[0].Group, 0)
			want := windowShortest
			if shape[0].Ref.account != 0 {
				want = windowAccount
			}
			take(want, min(len(shape), want), func(i int) *Request { return shape[i].Ref })
			rest = rest[len(shape):]
		}
	}
	slices.SortFunc(window, func(a, b *Request) int { return a.ID - b.ID })
	l.jobs = slices.Compact(window)
	return l.jobs
}

func (l *shortlist) endsWithin(seconds float64) bool {
	for t := range l.cluster.types {
		if l.s.NextEnd(t) <= l.now+seconds {
			return true
		}
	}
	return false
}
