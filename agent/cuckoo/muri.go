package cuckoo

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/roost/roost/agent/internal/dispatch"
	"github.com/roost/roost/env"
)

// Muri returns Cuckoo's baseline, for use by one goroutine. It pairs jobs by
// efficiency alone and starts those with the least GPU time first. It is blind
// to deadlines and to GPU types, among which the seed chooses.
func Muri(seed uint64) env.Policy {
	m := muri{settings: settings{efficiencyWeight: 1, leastEfficiency: 1.1}, random: rand.New(rand.NewPCG(seed, 0))}
	return dispatch.Policy(MuriName, m.round)
}

// muriWindow is how many of the shortest jobs Muri matches for each free placement.
// Like its least efficiency, it was tuned on validation episodes.
const muriWindow = 8

type muri struct {
	settings
	random   *rand.Rand
	arrivals dispatch.Arrivals
	bookings dispatch.Bookings
}

func (m *muri) round(ctx context.Context, s *env.State) (round dispatch.Round) {
	budget, idle := dispatch.Budget(s)+m.arrivals.Count(s), dispatch.FreeGPUs(s)
	jobs := dispatch.Least(s.Pending(), budget, func(r *env.Request) float64 {
		if least, _ := r.Sizes(); least > idle && budget < len(s.Pending()) {
			return math.Inf(1) // it would only keep a job that fits out of sight
		}
		return dispatch.GPUTime(r)
	})
	round.Weighed = budget
	var groups []group
	m.bookings.Reset(s)
	m.bookings.Narrow(nil, 1) // only the nodes with a free GPU matter
	for _, class := range bySize(jobs) {
		var free []dispatch.Placement
		if class[0].GPUs <= idle && len(class) > 1 { // or else there is nothing to pair
			free = freeOf(m.bookings.Carve(class[0].GPUs))
		}
		matched := min(muriWindow*len(free), len(class), mostJobs)
		groups = append(groups, m.pack(ctx, s, class[:matched], free, len(free))...)
		for _, r := range class[matched:] {
			groups = append(groups, group{first: r})
		}
	}
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(a.gpuTime(), b.gpuTime()) })
	m.start(ctx, s, groups, &round)
	return round
}

// start gives each group in turn the GPUs that are left.
func (m *muri) start(ctx context.Context, s *env.State, groups []group, round *dispatch.Round) {
	staged := s
	for i, g := range groups {
		if dispatch.FreeGPUs(staged) == 0 || ctx.Err() != nil {
			return
		}
		gpus := m.anywhere(staged, g)
		if gpus == nil {
			if least, _ := g.first.Sizes(); least < g.first.GPUs || g.first.Mixed {
				round.Unplanned = append(round.Unplanned, g.first)
			}
			continue
		}
		if staged == s {
			// A copy costs as much as the cluster is large, and most rounds end with their first start.
			if guarded, _ := s.Reservation(); i+1 == len(groups) || guarded == nil && len(gpus) == dispatch.FreeGPUs(s) {
				round.Starts = g.starts(gpus)
				return
			}
			staged = s.Clone()
		}
		for _, a := range g.starts(gpus) {
			if staged.Apply(a) == nil {
				round.Starts = append(round.Starts, a)
			}
		}
	}
}

// gpuTime ranks a group by its shorter job.
func (g group) gpuTime() float64 {
	if g.second == nil {
		return dispatch.GPUTime(g.first)
	}
	return min(dispatch.GPUTime(g.first), dispatch.GPUTime(g.second))
}

// anywhere returns free GPUs for a group, or nil. Each free GPU is as likely as
// any other to decide their type.
func (m *muri) anywhere(s *env.State, g group) (chosen []env.GPU) {
	seen := 0
	for t := range s.Cluster().Types() {
		gpus := s.Place(g.first, t, g.first.GPUs)
		if gpus == nil || dispatch.SpreadsSlowly(g.first, t, gpus) || math.IsInf(g.runTime(s.Cluster(), dispatch.Placement{GPUs: gpus, Type: t}), 1) {
			continue
		}
		free := max(s.Free(t), len(gpus)) // reserved GPUs that it may backfill are not counted as free
		seen += free
		if m.random.IntN(seen) < free {
			chosen = slices.Clone(gpus)
		}
	}
	return chosen
}
