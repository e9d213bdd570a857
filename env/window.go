package env

import "slices"

// The budget of one decision: the waiting jobs that it weighs, however long the queue. A
// queue of up to [MaxCandidates] is weighed whole. Of a longer one these make up the window.
const (
	windowOldest   = 6
	windowUrgent   = 24
	windowShortest = 72 // shared out among the shapes
	// More of one shape would only be pruned.
	mostOfAShape = 12
	// How many jobs are passed over, at most, in search of ones that may fit.
	windowScan = 128
)

// Window returns the waiting jobs from which candidates are drawn, oldest first. That is
// all of a short queue. Of a long one it is the oldest, the most urgent, and the shortest
// of each shape.
//
// Deprecated: Which jobs a decision weighs may change. Use [State.Candidates] or [State.Pending].
func (s *State) Window() []*Request {
	s.shortlist.s, s.shortlist.admission = s, admission{&s.running}
	return s.shortlist.window()
}

func (l *shortlist) window() []*Request {
	q := l.s.inTurn()
	if len(q.pending) <= MaxCandidates {
		return q.pending
	}
	free, shapes := 0, 0
	for t := range l.cluster.types {
		free += l.line.IdleGPUs(t)
	}
	for range q.byShape() {
		shapes++
	}
	window := l.jobs[:0]
	take := func(want, have int, job func(int) *Request) {
		for i := 0; i < min(have, windowScan) && want > 0; i++ {
			if r := job(i); i == 0 || r.sizes[0] <= max(free, 1) || r.beside != nil || l.stoppable > 0 {
				window, want = append(window, r), want-1
			}
		}
	}
	each := min(max(windowShortest/shapes, 1), mostOfAShape)
	for shape := range q.byShape() {
		take(each, min(len(shape), each), func(i int) *Request { return shape[i].Ref })
	}
	if len(window) > windowShortest { // there are more shapes than that, so the oldest go first
		slices.SortFunc(window, byID)
		window = window[:windowShortest]
	}
	take(windowOldest, len(q.pending), func(i int) *Request { return q.pending[i] })
	take(windowUrgent, len(q.urgent), func(i int) *Request { return q.urgent[i].Ref })
	slices.SortFunc(window, byID)
	l.jobs = slices.Compact(window)
	return l.jobs
}

func byID(a, b *Request) int { return a.ID - b.ID }
