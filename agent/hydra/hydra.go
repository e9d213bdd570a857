// Package hydra is the scheduler of Yang et al. (IEEE Transactions on Computers,
// 2023). Each GPU has an ordered queue, judged first by tardiness and then by
// completion time, and the queues are filled greedily. Jobs never share a GPU.
package hydra

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/roost/roost/agent/internal/queues"
	"github.com/roost/roost/env"
)

// Name is the policy's name, and the source of its decisions.
const Name = "hydra"

// The search for one queue's order may visit prefixesPerOrder prefixes, and all
// those of a plan prefixesPerJob for each job that is new to it. They stand in for the
// authors' time limit, and on validation episodes their size makes no difference.
const (
	prefixesPerOrder = 2000
	prefixesPerJob   = 10000
)

// depth is the most jobs that a plan holds for each GPU. It was not tuned: it is over three
// times the depth of the authors' cases, and keeps the search for one queue's order short.
const depth = 32

// New returns the policy, for use by one goroutine.
func New() env.Policy { return queues.Policy(Name, depth, solve) }

// An offer is a queue's cheapest way to take one more job.
type offer struct {
	job   int
	order []item
	cost  cost
}

// stale marks an offer to be made again. Its cost stays a lower bound, since
// queues only grow and jobs only leave.
const stale = -1

// solve commits, again and again, the job and queue for which the whole queue
// is then cheapest.
func solve(ctx context.Context, p *queues.Problem) queues.Plan {
	sorter := sorter{budget: prefixesPerJob * max(p.New, 1), each: prefixesPerOrder}
	left := make([]int, len(p.Jobs))
	for job := range left {
		left[job] = job
	}
	slices.SortFunc(left, func(a, b int) int { return strings.Compare(p.Jobs[a].Name, p.Jobs[b].Name) }) // to break ties
	held := make([]offer, len(p.Queues))
	offers := slices.Repeat([]offer{{job: stale}}, len(p.Queues))
	open, next := firstOfEachKind(p)
	for len(left) > 0 && ctx.Err() == nil {
		q := open[0]
		for _, other := range open {
			if offers[other].cost.less(offers[q].cost) {
				q = other
			}
		}
		at := slices.Index(left, offers[q].job)
		if at < 0 {
			offers[q] = bestOffer(&sorter, &p.Queues[q], held[q], left)
			continue
		}
		if held[q].order == nil && next[q] > 0 {
			place, _ := slices.BinarySearch(open, next[q])
			open = slices.Insert(open, place, next[q])
		}
		held[q], offers[q].job, left = offers[q], stale, slices.Delete(left, at, at+1)
	}
	plan := make(queues.Plan, len(held))
	for q := range held {
		for _, it := range held[q].order {
			plan[q] = append(plan[q], it.job)
		}
	}
	return plan
}

// firstOfEachKind returns those queues, and for every queue the next of its kind, or 0. An empty
// queue is no cheaper than an earlier empty one of its kind, so it need make no offer until that has a job.
func firstOfEachKind(p *queues.Problem) (first, next []int) {
	next = make([]int, len(p.Queues))
	last := slices.Repeat([]int{-1}, p.Kinds)
	for q := range p.Queues {
		kind := p.Queues[q].Kind
		if last[kind] < 0 {
			first = append(first, q)
		} else {
			next[last[kind]] = q
		}
		last[kind] = q
	}
	return first, next
}

// bestOffer tries each job in a queue. If none fits, the offer costs +Inf.
func bestOffer(sorter *sorter, queue *queues.Queue, held offer, jobs []int) offer {
	best := offer{job: stale, cost: cost{math.Inf(1), math.Inf(1)}}
	sorted := slices.Clone(held.order)
	slices.SortStableFunc(sorted, shorter)
	items, least := make([]item, 0, len(sorted)+1), judge(queue.Ready, sorted).completion
	sums := make([]float64, len(sorted)+1) // of the lengths before each place
	for i, it := range sorted {
		sums[i+1] = sums[i] + it.length
	}
	for _, job := range jobs {
		task := &queue.Tasks[job]
		if !task.Fits() {
			continue
		}
		it := item{job: job, length: task.Length, lag: task.Lag, due: task.Due}
		at, _ := slices.BinarySearchFunc(sorted, it, shorter)
		bound := cost{
			tardiness:  held.cost.tardiness + it.cost(queue.Ready).tardiness,
			completion: least + it.cost(queue.Ready+sums[at]).completion + it.length*float64(len(sorted)-at),
		}
		if !bound.less(best.cost) {
			continue
		}
		items = slices.Insert(append(items[:0], sorted...), at, it)
		if order, c, found := sorter.order(queue.Ready, items, best.cost); found {
			best = offer{job, append(best.order[:0], order...), c}
		}
	}
	return best
}
