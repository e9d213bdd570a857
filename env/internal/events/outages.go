package events

import (
	"math"
	"math/rand/v2"

	"github.com/roost/roost/env/internal/index"
)

// An Outage is a time for which a node is down.
type Outage struct {
	Node     int
	Down, Up float64
}

// A Plan says how the nodes of a cluster fail. Its zero value has no failures.
type Plan struct {
	Listed []Outage // by Down
	// Each of so many Nodes also fails at random, once in Every seconds on average, for Repair seconds.
	Nodes         int
	Every, Repair float64
}

// outages are the failures and repairs that are still to come.
type outages struct {
	plan   Plan // Listed is shared with copies
	random rand.PCG
	drawn  Outage             // the next of the random ones, if there are any
	ups    index.Index[int32] // nodes, by when they come back
}

// Fail has nodes fail by a plan, from a time on. The failures depend on the seed alone,
// so all policies meet the same.
func (q *Queue) Fail(plan Plan, from float64, seed uint64) {
	o := &q.outages
	o.plan, o.drawn.Down = plan, from
	o.random.Seed(seed, uint64(NodeDown))
	o.draw()
}

func (o *outages) draw() {
	if o.plan.Every > 0 {
		random := rand.New(&o.random)
		down := o.drawn.Down + max(random.ExpFloat64()*o.plan.Every/float64(o.plan.Nodes), 2*Instant)
		o.drawn = Outage{random.IntN(o.plan.Nodes), down, down + o.plan.Repair}
	}
}

func (o *outages) copyFrom(src *outages) {
	ups := append(o.ups[:0], src.ups...)
	*o = *src
	o.ups = ups
}

func (o *outages) next() float64 {
	next := math.Inf(1)
	if len(o.ups) > 0 {
		next = o.ups[0].Value
	}
	if len(o.plan.Listed) > 0 {
		next = min(next, o.plan.Listed[0].Down)
	}
	if o.plan.Every > 0 {
		next = min(next, o.drawn.Down)
	}
	return next
}

// pop removes the next event, of which there must be one.
func (o *outages) pop() Event {
	var begins Outage
	switch next := o.next(); {
	case len(o.ups) > 0 && o.ups[0].Value == next:
		up := o.ups[0]
		o.ups.Remove(up)
		return Event{NodeUp, int(up.Ref)}
	case len(o.plan.Listed) > 0 && o.plan.Listed[0].Down == next:
		begins, o.plan.Listed = o.plan.Listed[0], o.plan.Listed[1:]
	default:
		begins = o.drawn
		o.draw()
	}
	o.ups.Insert(index.Entry[int32]{Value: begins.Up, Tie: int32(begins.Node), Ref: int32(begins.Node)})
	return Event{NodeDown, begins.Node}
}
