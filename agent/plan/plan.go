// Package plan is a planner for a queue that is known, such as a night's batch.
// It meets as many deadlines as it can, and then lowers completion time, by
// simulated annealing over the GPUs' queues. Jobs never share a GPU.
package plan

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/roost/roost/agent/internal/queues"
	"github.com/roost/roost/env"
)

// Name is the policy's name, and the source of its decisions.
const Name = "plan"

// The moves for one plan grow with the square of the jobs that are new to it, so
// that a batch is planned with care and a single arrival quickly. The least was chosen
// on validation episodes. The most takes seconds, and six times as many gain next to nothing.
const (
	leastMoves   = 3000
	movesPerPair = 64
	mostMoves    = 10_000_000 // reached at about 400 new jobs
)

// depth is the most jobs that a plan holds for each GPU. It was not tuned: moves are
// cheap, so it is set where only a cluster of under 8 GPUs meets it before the bound on all jobs.
const depth = 128

// New returns the policy, for use by one goroutine. A seed repeats exactly.
func New(seed uint64) env.Policy {
	return queues.Policy(Name, depth, func(ctx context.Context, p *queues.Problem) queues.Plan {
		return solve(ctx, p, min(leastMoves+movesPerPair*p.New*p.New, mostMoves), seed)
	})
}

// The stages of the search. Their figures are in mean run times. Temperatures were
// chosen on drawn cases, and a penalty of 1e5 puts deadlines before completion times.
var (
	// Jobs without deadlines can always go last, so the others alone decide how
	// many deadlines can be met. This stage is hot enough to give one up for a while.
	meetDeadlines = stage{hot: 10, cold: 0.1, penalty: 100, slope: 1}
	lowerJCT      = stage{hot: 1, cold: 0.002, penalty: 1e5}
	touchUp       = stage{hot: 0.01, cold: 0.001, penalty: 1e5}
)

func solve(ctx context.Context, p *queues.Problem, moves int, seed uint64) queues.Plan {
	s := newSearch(p, rand.NewPCG(seed, 0))
	dated, undated := byDeadline(p)
	if 2*p.New < len(p.Jobs) {
		s.resume(p.Earlier)
		s.run(ctx, touchUp, slices.Concat(dated, undated), moves)
		return s.plan
	}
	s.run(ctx, meetDeadlines, dated, moves/10)
	s.run(ctx, lowerJCT, undated, moves-moves/10)
	return s.plan
}

// byDeadline returns the jobs that have a deadline to meet, the earliest first,
// and the others, the shortest first.
func byDeadline(p *queues.Problem) (dated, undated []int) {
	for job, task := range p.Queues[0].Tasks {
		if math.IsInf(task.Due, 1) {
			undated = append(undated, job)
		} else {
			dated = append(dated, job)
		}
	}
	slices.SortStableFunc(dated, func(a, b int) int { return cmp.Compare(p.Jobs[a].Due, p.Jobs[b].Due) })
	slices.SortStableFunc(undated, func(a, b int) int { return cmp.Compare(p.Jobs[a].Ideal, p.Jobs[b].Ideal) })
	return dated, undated
}
