package cuckoo

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/roost/roost/agent/internal/dispatch"
	"github.com/roost/roost/agent/internal/matching"
	"github.com/roost/roost/env"
)

// A group is a job, or two of one size that are to share their GPUs.
type group struct {
	first, second *env.Request // second is nil for a job alone
	efficiency    float64
}

// runTime returns how long the group holds a placement, or +Inf if it cannot run there.
func (g group) runTime(c *env.Cluster, b dispatch.Placement) float64 {
	if g.second == nil {
		return soloTime(c, g.first, b)
	}
	return pairTime(c, g.first, g.second, soloTime(c, g.first, b), soloTime(c, g.second, b), b)
}

func (g group) starts(gpus []env.GPU) []env.Action {
	starts := []env.Action{{Kind: env.Start, Job: g.first, On: gpus}}
	if g.second != nil {
		starts = append(starts, env.Action{Kind: env.Start, Job: g.second, On: gpus})
	}
	return starts
}

func soloTime(c *env.Cluster, r *env.Request, b dispatch.Placement) float64 {
	for i, pod := 0, max(r.PodGPUs, 1); i < len(b.GPUs); i += pod {
		if node := c.NodeOf(b.GPUs[i]); !r.Accepts(node) || node != c.NodeOf(b.GPUs[i+pod-1]) {
			return math.Inf(1)
		}
	}
	return r.RunTimeOn(b.GPUs)
}

// pairTime returns when the later of two jobs ends, given their times alone.
func pairTime(c *env.Cluster, x, y *env.Request, aloneX, aloneY float64, b dispatch.Placement) float64 {
	speedX, speedY := x.PairSpeeds(y, b.Type)
	if speedX == 0 || math.IsInf(aloneX+aloneY, 1) {
		return math.Inf(1)
	}
	for _, g := range b.GPUs {
		if !x.FitsBeside(y, c.NodeOf(g)) {
			return math.Inf(1)
		}
	}
	together := min(aloneX/speedX, aloneY/speedY)
	return max(aloneX+together*(1-speedX), aloneY+together*(1-speedY))
}

// A long queue's graph keeps only the heaviest edges of each job: about
// edgeBudget in all, and leastEdges for each at least. Up to 45 jobs it is whole.
// Neither was tuned: they keep the graph sparse, and leave each job a choice of partners.
const (
	edgeBudget = 2000
	leastEdges = 10
)

// pack pairs jobs of one size for the free placements, and then splits the least
// efficient pairs until there are room groups.
func (p settings) pack(ctx context.Context, s *env.State, jobs []*env.Request, free []dispatch.Placement, room int) []group {
	var pairs, singles []group
	mates := slices.Repeat([]int{-1}, len(jobs))
	table := newEfficiencies(s.Cluster(), jobs, free)
	if len(jobs) > room {
		mates = matching.Pairs(ctx, len(jobs), p.edges(ctx, s.Now(), table))
	}
	for i, mate := range mates {
		if mate < 0 {
			singles = append(singles, group{first: jobs[i]})
		} else if i < mate {
			pairs = append(pairs, group{jobs[i], jobs[mate], table.of(i, mate)})
		}
	}
	slices.SortStableFunc(pairs, func(a, b group) int { return cmp.Compare(a.efficiency, b.efficiency) })
	for ; len(pairs) > 0 && len(pairs)+len(singles) < room; pairs = pairs[1:] {
		singles = append(singles, group{first: pairs[0].first}, group{first: pairs[0].second})
	}
	return append(singles, pairs...)
}

func (p settings) edges(ctx context.Context, now float64, table efficiencies) []matching.Edge {
	jobs := table.jobs
	keep := max(leastEdges, edgeBudget/len(jobs))
	heaviest := make([][]matching.Edge, len(jobs)) // by job, the heaviest first
	offer := func(job int, e matching.Edge) {
		kept := heaviest[job]
		at := len(kept)
		for at > 0 && kept[at-1].Weight < e.Weight {
			at--
		}
		if at < keep {
			heaviest[job] = slices.Insert(kept[:min(len(kept), keep-1)], at, e)
		}
	}
	// Neighbours come first and so win ties, or else equal jobs would all keep the same few partners.
	for apart := 1; apart < len(jobs) && ctx.Err() == nil; apart++ {
		for a, b := apart, 0; a < len(jobs); a, b = a+1, b+1 {
			if efficiency := table.of(a, b); efficiency > p.leastEfficiency {
				weight := p.efficiencyWeight*efficiency + (1-p.efficiencyWeight)*closeness(p.timeLeft(jobs[a], now), p.timeLeft(jobs[b], now))
				offer(a, matching.Edge{A: a, B: b, Weight: weight})
				offer(b, matching.Edge{A: a, B: b, Weight: weight})
			}
		}
	}
	edges := slices.Concat(heaviest...)
	slices.SortFunc(edges, func(x, y matching.Edge) int { return cmp.Or(x.A-y.A, x.B-y.B) })
	return slices.Compact(edges)
}

// closeness compares the times left until two deadlines, from 0 to 1 for equal ones.
func closeness(a, b float64) float64 {
	earlier, later := min(a, b), max(a, b)
	if earlier == later || later <= 0 {
		return 1
	}
	return max(earlier/later, 0)
}

// efficiencies rates pairs of jobs on one free placement of each GPU type.
type efficiencies struct {
	cluster    *env.Cluster
	jobs       []*env.Request
	placements []dispatch.Placement
	alone      [][]float64 // by placement, then by job
}

func newEfficiencies(c *env.Cluster, jobs []*env.Request, free []dispatch.Placement) efficiencies {
	e := efficiencies{cluster: c, jobs: jobs}
	for _, b := range free {
		if slices.ContainsFunc(e.placements, func(seen dispatch.Placement) bool { return seen.Type == b.Type }) {
			continue
		}
		alone := make([]float64, len(jobs))
		for i, r := range jobs {
			alone[i] = soloTime(c, r, b)
		}
		e.placements, e.alone = append(e.placements, b), append(e.alone, alone)
	}
	return e
}

// of returns two jobs' times alone, added up, over their time together, where
// that is highest. It is 0 if they cannot share.
func (e *efficiencies) of(a, b int) (best float64) {
	for i, alone := range e.alone {
		if together := pairTime(e.cluster, e.jobs[a], e.jobs[b], alone[a], alone[b], e.placements[i]); !math.IsInf(together, 1) {
			best = max(best, (alone[a]+alone[b])/together)
		}
	}
	return best
}

// bySize splits jobs into those of each size, in the order of each one's first job.
func bySize(jobs []*env.Request) [][]*env.Request {
	var classes [][]*env.Request
	for _, r := range jobs {
		at := slices.IndexFunc(classes, func(class []*env.Request) bool { return class[0].GPUs == r.GPUs })
		if at < 0 {
			at, classes = len(classes), append(classes, nil)
		}
		classes[at] = append(classes[at], r)
	}
	return classes
}
