package env

import (
	"slices"

	"github.com/roost/roost/env/internal/index"
)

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
		if shapes > windowShortest {
			break
		}
	}
	window := l.jobs[:0]
	take := func(want, have int, job func(int) *Request) {
		for i := 0; i < min(have, windowScan) && want > 0; i++ {
			if r := job(i); i == 0 || r.sizes[0] <= max(free, 1) || r.beside != nil || l.stoppable > 0 {
				window, want = append(window, r), want-1
			}
		}
	}
	if shapes > windowShortest {
		window = l.oldestShapes(window, q, free)
	} else {
		each := min(windowShortest/shapes, mostOfAShape)
		for shape := range q.byShape() {
			take(each, min(len(shape), each), func(i int) *Request { return shape[i].Ref })
		}
	}
	take(windowOldest, len(q.pending), func(i int) *Request { return q.pending[i] })
	take(windowUrgent, len(q.urgent), func(i int) *Request { return q.urgent[i].Ref })
	slices.SortFunc(window, byID)
	l.jobs = slices.Compact(window)
	return l.jobs
}

// oldestShapes is for more shapes than the window holds. Of the shortest job of each it takes the oldest.
// While GPUs are free, a job whose own nodes are full does not keep out one that could start.
func (l *shortlist) oldestShapes(window []*Request, q *queue, free int) []*Request {
	roomy, cramped := l.oldest[0][:0], l.oldest[1][:0]
	for i := range q.shapes {
		e := &q.shapes[i]
		if i > 0 && e.Group == q.shapes[i-1].Group || len(roomy) == windowShortest && e.Tie > roomy[len(roomy)-1].Tie {
			continue
		}
		list := &roomy
		if free > 0 && l.cramped(e.Ref) {
			list = &cramped
		}
		list.Insert(index.Entry[*Request]{Tie: e.Tie, Ref: e.Ref})
		*list = (*list)[:min(len(*list), windowShortest)]
	}
	l.oldest = [...]index.Index[*Request]{roomy, cramped}
	for _, list := range l.oldest {
		for _, e := range list[:min(len(list), windowShortest-len(window))] {
			window = append(window, e.Ref)
		}
	}
	return window
}

func byID(a, b *Request) int { return a.ID - b.ID }
