// Package events is the gym's one queue of all that is still to happen. Only the
// gym holds one, since it knows the future.
package events

import (
	"math"

	"github.com/roost/roost/env/internal/index"
)

// Instant is the span within which events count as simultaneous, in seconds: far
// above the rounding error in an end, and far below the millisecond of a trace.
const Instant = 1e-6

// A Kind says what happens. At one instant, events come in the order of their kinds.
type Kind uint8

// The kinds of event. A wake-up has none: it only stops the clock.
const (
	End      Kind = iota // ID is the slot of a running job
	NodeUp               // ID is the node's
	NodeDown             // likewise
	Submit               // ID is the job's
)

// An Event is one thing that happens.
type Event struct {
	Kind Kind
	ID   int
}

// A Queue holds the events to come. Its zero value has none.
type Queue struct {
	submits []float64            // of the jobs still to arrive; shared with copies
	arrived int                  // the ID of the first of them
	ends    index.Index[int32]   // slots, by true end
	endOf   []index.Entry[int32] // by slot
	outages outages
}

// Reset empties the queue but for submissions at the given times, which rise.
func (q *Queue) Reset(submits []float64) {
	q.submits, q.arrived, q.ends = submits, 0, q.ends[:0]
	q.outages.copyFrom(&outages{})
}

// CopyFrom makes q, whose memory it reuses, a copy of src.
func (q *Queue) CopyFrom(src *Queue) {
	q.submits, q.arrived = src.submits, src.arrived
	q.ends, q.endOf = append(q.ends[:0], src.ends...), append(q.endOf[:0], src.endOf...)
	q.outages.copyFrom(&src.outages)
}

// Arrivals returns how many jobs are still to be submitted.
func (q *Queue) Arrivals() int { return len(q.submits) }

// Arrived returns how many jobs have been submitted.
func (q *Queue) Arrived() int { return q.arrived }

// LimitArrivals drops all but the next n submissions.
func (q *Queue) LimitArrivals(n int) { q.submits = q.submits[:min(max(n, 0), len(q.submits))] }

// SetEnd adds the end of the job in a slot. Of ends at one time, the lowest order comes first.
func (q *Queue) SetEnd(slot int32, at float64, order int) {
	for len(q.endOf) <= int(slot) {
		q.endOf = append(q.endOf, index.Entry[int32]{})
	}
	q.endOf[slot] = index.Entry[int32]{Value: at, Tie: int32(order), Ref: slot}
	q.ends.Insert(q.endOf[slot])
}

// CancelEnd removes the end of the job in a slot, if it is still to come.
func (q *Queue) CancelEnd(slot int32) { q.ends.Remove(q.endOf[slot]) }

// Next returns the time of the next event, or of the wake-up if that is sooner.
// Submissions and outages are exact and ends are computed, so within an instant the
// former set the time. It returns +Inf if nothing is to come.
func (q *Queue) Next(wake float64) float64 {
	next, exact := wake, q.outages.next()
	if len(q.ends) > 0 {
		next = math.Min(next, q.ends[0].Value)
	}
	if len(q.submits) > 0 {
		exact = min(exact, q.submits[0])
	}
	if exact <= next+Instant {
		return exact
	}
	return next
}

// Pop removes and returns an event that is due, if there is one.
func (q *Queue) Pop(now float64) (e Event, due bool) {
	switch {
	case len(q.ends) > 0 && q.ends[0].Value <= now+Instant:
		slot := q.ends[0].Ref
		q.CancelEnd(slot)
		return Event{End, int(slot)}, true
	case q.outages.next() <= now:
		return q.outages.pop(), true
	case len(q.submits) > 0 && q.submits[0] <= now:
		q.submits, q.arrived = q.submits[1:], q.arrived+1
		return Event{Submit, q.arrived - 1}, true
	}
	return Event{}, false
}
