package cuckoo

import (
	"math"

	"github.com/roost/roost/agent/internal/matching"
)

// A demand is what placement knows of a group. Times are in seconds from now.
type demand struct {
	jobs  int
	due   float64
	times []float64 // by berth; +Inf where it cannot run
}

// A placement is the problem of queueing groups for berths.
type placement struct {
	demands []demand
	ready   []float64 // by berth
	means   []float64 // by berth, of the times of the groups that can run there
}

func newPlacement(ready []float64, demands []demand) *placement {
	p := &placement{demands: demands, ready: ready}
	for berth := range ready {
		sum, n := 0.0, 0.0
		for _, d := range demands {
			if t := d.times[berth]; !math.IsInf(t, 1) {
				sum, n = sum+t, n+1
			}
		}
		p.means = append(p.means, sum/max(n, 1))
	}
	return p
}

// wait is when a slot's turn comes, if all before it take the mean time.
func (p *placement) wait(at matching.Slot) float64 {
	return p.ready[at.Queue] + float64(at.Position)*p.means[at.Queue]
}

// cost is when a group would end in a slot, plus how late that is.
func (p *placement) cost(group int, at matching.Slot) float64 {
	d := &p.demands[group]
	end := p.wait(at) + d.times[at.Queue]
	if end > d.due {
		return end + (end - d.due)
	}
	return end
}

// tieBreak scales a preference for the least time a job first. Without it, all
// orders of a queue in which nobody is late cost the same.
const tieBreak = 1e-6

// solve returns each group's slot.
func (p *placement) solve() []matching.Slot {
	return matching.Assign(len(p.demands), len(p.ready), func(group int, at matching.Slot) float64 {
		d, mean := &p.demands[group], p.means[at.Queue]
		return p.cost(group, at) + tieBreak*p.wait(at)*mean/(mean+d.times[at.Queue]/float64(d.jobs))
	})
}
