// Package cuckoo is the scheduler of Zhang et al. (SoCC 2025), with its baseline
// Muri (Zhao et al., SIGCOMM 2022). Cuckoo packs waiting jobs into pairs by one
// matching, and places the groups across GPU types, against deadlines, by another.
package cuckoo

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/roost/roost/agent/internal/dispatch"
	"github.com/roost/roost/env"
)

// The policies' names, which are the sources of their decisions.
const (
	Name     = "cuckoo"
	MuriName = "muri"
)

// A round packs the jobs that have arrived since the last one and usualJobs more, or
// [dispatch.Budget] if that is less, up to mostJobs, and places up to mostGroups.
// Of more it takes the most pressing.
// mostJobs is the longest queue that the paper times. The others were not tuned: they
// bound the matching and the assignment, whose work grows with the cube of their size.
const (
	usualJobs  = 128
	mostJobs   = 2000
	mostGroups = 600
)

// settings are what tuning and ablations vary.
type settings struct {
	// efficiencyWeight is the share of an edge's weight that efficiency has. The
	// rest is for how close the deadlines are.
	efficiencyWeight float64
	// leastEfficiency is what a pair must exceed.
	leastEfficiency float64
	// chaseLost keeps deadlines that can no longer be met. Such jobs then go
	// first, and make others late in turn.
	chaseLost bool
}

// tuned has the paper's weight. The rest was chosen on validation episodes.
func tuned() settings { return settings{efficiencyWeight: 0.6, leastEfficiency: 1.1} }

// timeLeft returns the seconds until the job's deadline, or +Inf if it has none
// to chase.
func (p settings) timeLeft(r *env.Request, now float64) float64 {
	if !p.chaseLost && r.Late(now+r.Ideal) {
		return math.Inf(1)
	}
	return r.Due - now
}

// New returns Cuckoo, for use by one goroutine.
func New() env.Policy { return tuned().policy() }

func (p settings) policy() env.Policy { return dispatch.Policy(Name, (&cuckoo{settings: p}).round) }

type cuckoo struct {
	settings
	arrivals dispatch.Arrivals
	bookings dispatch.Bookings
}

// round takes one size of job after another, first the one with the most urgent job.
func (c *cuckoo) round(ctx context.Context, s *env.State) (round dispatch.Round) {
	now, arrivals := s.Now(), c.arrivals.Count(s)
	most := min(usualJobs+arrivals, mostJobs, len(s.Pending()))
	jobs := slices.Clone(dispatch.Pressing(s.Pending(), now, min(dispatch.Budget(s)+arrivals, most)))
	slices.SortStableFunc(jobs, func(a, b *env.Request) int { return cmp.Compare(c.timeLeft(a, now), c.timeLeft(b, now)) })
	c.bookings.Reset(s)
	c.bookings.Narrow(jobs, most)
	if len(jobs) < most {
		round.Weighed = len(jobs)
	}
	for _, class := range bySize(jobs) {
		if ctx.Err() == nil {
			c.place(ctx, s, class, &round)
		}
	}
	return round
}

// place packs and places jobs of one size, and starts the groups that come first
// on free placements.
func (c *cuckoo) place(ctx context.Context, s *env.State, jobs []*env.Request, round *dispatch.Round) {
	placements := c.bookings.Carve(jobs[0].GPUs)
	jobs = slices.DeleteFunc(jobs, func(r *env.Request) bool {
		unplanned := !slices.ContainsFunc(placements, func(b dispatch.Placement) bool { return !math.IsInf(soloTime(s.Cluster(), r, b), 1) })
		if unplanned {
			round.Unplanned = append(round.Unplanned, r)
		}
		return unplanned
	})
	free := freeOf(placements)
	if len(free) == 0 {
		return
	}
	groups := pressingGroups(c.pack(ctx, s, jobs, free, room(s, free)), jobs, s.Now())
	if s.Cluster().GPUs() > dispatch.WholeCluster {
		placements = c.firstOfEachKind(s.Cluster(), placements, jobs, len(groups))
	}
	ready, demands := make([]float64, len(placements)), make([]demand, len(groups))
	for i, b := range placements {
		ready[i] = b.Ready
	}
	for i, g := range groups {
		if ctx.Err() != nil {
			return
		}
		demands[i] = c.demand(s, g, placements)
	}
	for i, slot := range newAssignment(ready, demands).solve(ctx) {
		if slot.Position == 0 && slot.Queue >= 0 && ready[slot.Queue] == 0 {
			c.bookings.Book(placements[slot.Queue], demands[i].times[slot.Queue])
			round.Starts = append(round.Starts, groups[i].starts(placements[slot.Queue].GPUs)...)
		}
	}
}

// firstOfEachKind keeps the first n of placements that suit the jobs alike, since n groups have no use for more.
// It keeps all that span nodes, which may differ in other ways.
func (c *cuckoo) firstOfEachKind(cluster *env.Cluster, placements []dispatch.Placement, jobs []*env.Request, n int) []dispatch.Placement {
	kindOf, kinds := c.bookings.Kinds(jobs)
	count := make([]int, kinds)
	return slices.DeleteFunc(placements, func(b dispatch.Placement) bool {
		node := cluster.NodeOf(b.GPUs[0])
		if node != cluster.NodeOf(b.GPUs[len(b.GPUs)-1]) {
			return false
		}
		count[kindOf[node]]++
		return count[kindOf[node]] > n
	})
}

func pressingGroups(groups []group, jobs []*env.Request, now float64) []group {
	if len(groups) <= mostGroups {
		return groups
	}
	kept := dispatch.Pressing(slices.SortedFunc(slices.Values(jobs), func(a, b *env.Request) int { return a.ID - b.ID }), now, mostGroups)
	return slices.DeleteFunc(groups, func(g group) bool { return !slices.Contains(kept, g.first) && !slices.Contains(kept, g.second) })
}

// demand describes a group for placement. A pair is due at its earlier deadline.
func (c *cuckoo) demand(s *env.State, g group, placements []dispatch.Placement) demand {
	d := demand{jobs: 1, due: c.timeLeft(g.first, s.Now()), times: make([]float64, len(placements))}
	if g.second != nil {
		d.jobs, d.due = 2, min(d.due, c.timeLeft(g.second, s.Now()))
	}
	soonest := math.Inf(1)
	for i, b := range placements {
		d.times[i] = g.runTime(s.Cluster(), b)
		soonest = min(soonest, b.Ready+d.times[i])
	}
	if !c.chaseLost && soonest > d.due+env.Tolerance {
		d.due = math.Inf(1)
	}
	return d
}

// freeOf returns the placements that are ready now, which come first.
func freeOf(placements []dispatch.Placement) []dispatch.Placement {
	n := 0
	for n < len(placements) && placements[n].Ready == 0 {
		n++
	}
	return placements[:n]
}

// room counts the free placements, each by its speed against the slowest GPU type.
func room(s *env.State, free []dispatch.Placement) int {
	slowest, sum := 1.0, 0.0
	for t := range s.Cluster().Types() {
		if speed := s.Worth(t); speed > 0 {
			slowest = min(slowest, speed)
		}
	}
	for _, b := range free {
		sum += max(s.Worth(b.Type)/slowest, 1)
	}
	return int(math.Round(min(sum, mostJobs)))
}
