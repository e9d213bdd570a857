// Package matching holds two exact matchings: of jobs to places in queues, and
// of the vertices of a general graph to each other.
package matching

import (
	"context"
	"math"
)

// none is no index.
const none = -1

// A Slot is a place in a queue. Positions count from 0.
type Slot struct{ Queue, Position int }

// Assign gives each job a slot of its own, for the least total cost. A job's
// cost must not fall as its position rises, and is +Inf in a queue that it
// cannot join. A job that can join none gets the queue -1, as do those
// not reached when ctx ends.
//
// This is the Hungarian method, by shortest augmenting paths. A slot is opened
// only once the one before it is taken, so there are jobs + queues at most.
func Assign(ctx context.Context, jobs, queues int, cost func(job int, at Slot) float64) []Slot {
	width := jobs + queues
	a := assignment{
		cost: cost, width: width, table: make([]float64, jobs*width), jobPrice: make([]float64, jobs),
		slotPrice: make([]float64, width), distance: make([]float64, width), previous: make([]int, width),
	}
	for queue := range queues {
		a.open(Slot{Queue: queue})
	}
	placed := make([]Slot, jobs)
	for job := range jobs {
		placed[job].Queue = none
		if ctx.Err() != nil {
			continue
		}
		if taken := a.add(job); taken != none {
			a.open(Slot{a.slots[taken].Queue, a.slots[taken].Position + 1})
		}
	}
	for slot, job := range a.holder {
		if job != none {
			placed[job] = a.slots[slot]
		}
	}
	return placed
}

type assignment struct {
	cost   func(int, Slot) float64
	width  int
	table  []float64 // costs, by job and then by slot
	slots  []Slot
	holder []int // by slot

	jobPrice, slotPrice []float64

	// The search for one path, by slot.
	distance []float64
	previous []int
	order    []int // those reached, then the rest
}

func (a *assignment) open(at Slot) {
	for job := range a.jobPrice {
		a.table[job*a.width+len(a.slots)] = a.cost(job, at)
	}
	a.order = append(a.order, len(a.slots))
	a.slots, a.holder = append(a.slots, at), append(a.holder, none)
}

// add seats a job, moving others as needed, and returns the slot that this fills.
func (a *assignment) add(job int) int {
	reached := a.search(job)
	if reached == nil {
		return none
	}
	end := reached[len(reached)-1]
	a.jobPrice[job] = a.distance[end]
	for _, slot := range reached[:len(reached)-1] {
		gain := a.distance[end] - a.distance[slot]
		a.jobPrice[a.holder[slot]] += gain
		a.slotPrice[slot] -= gain
	}
	slot := end
	for ; a.previous[slot] != none; slot = a.previous[slot] {
		a.holder[slot] = a.holder[a.previous[slot]]
	}
	a.holder[slot] = job
	return end
}

// search is Dijkstra's, from a job to the nearest empty slot. It returns the
// slots that it reached, that one last, or nil.
func (a *assignment) search(job int) []int {
	for slot := range a.slots {
		a.order[slot], a.distance[slot] = slot, math.Inf(1)
	}
	from, sofar := none, 0.0
	for done := 0; ; done++ {
		costs, offset := a.table[job*a.width:], sofar-a.jobPrice[job]
		rest, nearest, least := a.order[done:], none, math.Inf(1)
		for i, slot := range rest {
			distance := a.distance[slot]
			if through := offset + costs[slot] - a.slotPrice[slot]; through < distance {
				distance, a.distance[slot], a.previous[slot] = through, through, from
			}
			if distance < least {
				nearest, least = i, distance
			}
		}
		if nearest == none {
			return nil
		}
		rest[0], rest[nearest] = rest[nearest], rest[0]
		from, sofar, job = rest[0], least, a.holder[rest[0]]
		if job == none {
			return a.order[:done+1]
		}
	}
}
