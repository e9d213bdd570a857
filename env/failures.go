package env

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/roost/roost/env/internal/events"
)

// Failures make nodes go down and come back. A job on a node that fails keeps the work
// of its last checkpoint, and waits again at its old age. If it has a restart time, it
// pays that. Times are in seconds.
type Failures struct {
	// Outages are failures at known times. They may overlap.
	Outages []Outage
	// Every, if above 0, is each node's mean time between further failures, which are drawn
	// from the episode's seed. Each lasts for Repair.
	Every, Repair float64
	// SaveEvery is how long a job works between checkpoints. With 0 it loses nothing.
	SaveEvery float64
}

// An Outage is a time for which a node is down. Up is +Inf for one that never comes back.
type Outage struct {
	Node     string
	Down, Up float64
}

// plan checks the failures against a cluster.
func (f *Failures) plan(c *Cluster) (plan events.Plan, err error) {
	if f == nil {
		return plan, nil
	}
	err = cmp.Or(inRange("fail-every", f.Every, 0, MaxTime), inRange("repair", f.Repair, 0, MaxTime), inRange("save-every", f.SaveEvery, 0, MaxTime))
	if err != nil {
		return plan, err
	}
	plan = events.Plan{Nodes: len(c.nodes), Every: f.Every, Repair: f.Repair}
	for _, o := range f.Outages {
		node, known := c.byName[o.Node]
		if !known {
			return plan, fmt.Errorf("outage: the cluster has no node %.80q", o.Node)
		}
		if err := cmp.Or(inRange("down", o.Down, -MaxTime, MaxTime), inRange("up", o.Up, o.Down, math.Inf(1))); err != nil {
			return plan, fmt.Errorf("outage of %s: %w", o.Node, err)
		}
		plan.Listed = append(plan.Listed, events.Outage{Node: node, Down: o.Down, Up: o.Up})
	}
	slices.SortStableFunc(plan.Listed, func(a, b events.Outage) int { return cmp.Compare(a.Down, b.Down) })
	return plan, nil
}

// saved returns how many units of a stretch's work its last checkpoint holds.
func (f *Failures) saved(run *Run, now float64) float64 {
	done := run.work.Done(now)
	if f.SaveEvery == 0 {
		return done
	}
	return min(math.Floor((done*run.work.Alone+events.Instant)/f.SaveEvery)*f.SaveEvery/run.work.Alone, done)
}

// barrenFailures is how often each node may fail in a row, with no job any further, before
// the gym gives up: nodes then fail too often for the jobs that are left ever to end.
const barrenFailures = 1000

// fail takes a node down, and its jobs off their GPUs.
func (g *Gym) fail(node int) {
	s, layout := &g.state, &g.state.Cluster().layout
	for gpu := layout.FirstGPU[node]; gpu < layout.FirstGPU[node+1]; gpu++ {
		for slot := s.running.line.Head(gpu); slot != none; slot = s.running.line.Head(gpu) {
			run := &s.running.runs[slot]
			saved := g.episode.options.Failures.saved(run, s.Now())
			if saved > 0 {
				g.barren = 0
			}
			if g.record != nil {
				g.record.fail(run, s.Now(), saved)
			}
			g.events.CancelEnd(slot)
			s.stop(run, saved)
		}
	}
	s.running.setDown(node, 1)
	if g.episode.options.Failures.Every > 0 && g.events.Arrivals() == 0 {
		g.barren++
	}
}

// availability says which nodes are down, and which jobs that leaves no room for.
type availability struct {
	outages []int32 // by node, how many it is in; empty until one begins
	lacking int     // outages under way, and unavailable GPUs
	holds   []int8  // by shape, whether the rest can hold such a job: 1, -1, or 0 if not yet known
}

func (a *availability) copyFrom(src *availability) {
	a.outages, a.lacking, a.holds = reuse(a.outages, src.outages), src.lacking, reuse(a.holds, src.holds)
}

func (a *availability) down(node int) bool { return len(a.outages) > 0 && a.outages[node] > 0 }

// setDown begins an outage of a node that has no jobs, or with -1 ends one.
func (u *running) setDown(node int, sign int32) {
	a := &u.availability
	if len(a.outages) == 0 {
		a.outages = append(a.outages, make([]int32, len(u.cluster.nodes))...)
	}
	a.outages[node] += sign
	a.lacking, a.holds = a.lacking+int(sign), a.holds[:0]
	n := &u.cluster.nodes[node]
	for g := range n.GPUs {
		u.line.Close(u.cluster.layout.FirstGPU[node]+g, a.down(node) || slices.Contains(n.Unavailable, g))
	}
}

// tooLarge reports whether a job would not fit the GPUs that are available, even if nothing ran.
func (u *running) tooLarge(r *Request) bool {
	a := &u.availability
	if a.lacking == 0 {
		return false
	}
	for len(a.holds) <= int(r.shape) {
		a.holds = append(a.holds, 0)
	}
	if a.holds[r.shape] == 0 {
		a.holds[r.shape] = 1
		if u.cluster.checkHolds(r, u.available) != nil {
			a.holds[r.shape] = -1
		}
	}
	return a.holds[r.shape] < 0
}

func (u *running) anyTooLarge(q *queue) bool {
	if u.availability.lacking == 0 {
		return false
	}
	for shape := range q.byShape() {
		if u.tooLarge(shape[0].Ref) {
			return true
		}
	}
	return false
}

// available returns how many of a node's GPUs jobs can have.
func (u *running) available(node int) int {
	if u.availability.down(node) {
		return 0
	}
	return u.cluster.available(node)
}

// nodes returns the cluster's, with the GPUs of those that are down listed as unavailable.
func (u *running) nodes() []Node {
	if len(u.availability.outages) == 0 {
		return u.cluster.nodes
	}
	nodes := slices.Clone(u.cluster.nodes)
	for i := range nodes {
		if u.availability.down(i) {
			nodes[i].Unavailable = make([]int, nodes[i].GPUs)
			for g := range nodes[i].Unavailable {
				nodes[i].Unavailable[g] = g
			}
		}
	}
	return nodes
}
