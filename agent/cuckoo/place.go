package cuckoo

import (
	"context"
	"math"

	"github.com/roost/roost/agent/internal/matching"
)

// A demand is what assignment knows of a group. Times are in seconds from now.
type demand struct {
	jobs  int
	due   float64
	times []float64 // by placement; +Inf where it cannot run
}

// An assignment is the problem of queueing groups for placements.
type assignment struct {
	demands []demand
	ready   []float64 // by placement
	means   []float64 // by placement, of the times of the groups that can run there
}

func newAssignment(ready []float64, demands []demand) *assignment {
	p := &assignment{demands: demands, ready: ready}
	for placement := range ready {
		sum, n := 0.0, 0.0
		for _, d := range demands {
			if t := d.times[placement]; !math.IsInf(t, 1) {
				sum, n = sum+t, n+1
			}
		}
		p.means = append(p.means, sum/max(n, 1))
	}
	return p
}

// wait is when a slot's turn comes, if all before it take the mean time.
func (p *assignment) wait(at matching.Slot) float64 {
	return p.ready[at.Queue] + float64(at.Position)*p.means[at.Queue]
}

// cost is when a group would end in a slot, plus how late that is.
func (p *assignment) cost(group int, at matching.Slot) float64 {
	d := &p.demands[group]
	end := p.wait(at) + d.times[at.Queue]
	if end > d.due {
		return end + (end - d.due)
	}
	return end
}

// tieBreak scales a preference for the least time a job first. Without it, all
// orders of a queue in which nobody is late cost the same. It is small so as to decide only ties.
const tieBreak = 1e-6

// solve returns each group's slot.
func (p *assignment) solve(ctx context.Context) []matching.Slot {
	return matching.Assign(ctx, len(p.demands), len(p.ready), func(group int, at matching.Slot) float64 {
		d, mean := &p.demands[group], p.means[at.Queue]
		return p.cost(group, at) + tieBreak*p.wait(at)*mean/(mean+d.times[at.Queue]/float64(d.jobs))
	})
}
