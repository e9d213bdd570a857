package plan

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/roost/roost/agent/internal/queues"
)

// A stage is one run of annealing. Its cost is the weighted sum of completion
// times, plus a penalty for each late job.
type stage struct {
	hot, cold float64 // the first and last temperature
	penalty   float64
	// slope adds up to so many penalties as a job gets later, which leads the
	// search towards meeting its deadline.
	slope float64
}

// coolings is the number of steps in which the temperature falls. Each lowers it by about 6% at
// most, which is as good as smooth, and spares every move a power.
const coolings = 100

// unplaced is no queue's index.
const unplaced = -1

type search struct {
	queues []queues.Queue
	random *rand.PCG
	// unit is the mean run time, and weight the mean weight.
	unit, weight float64
	stage        stage

	plan    queues.Plan
	costs   []float64 // by queue
	queueOf []int     // by job
	placed  []int
	drafts  [2][]int // the two queues that a move would make
}

func newSearch(p *queues.Problem, random *rand.PCG) *search {
	s := &search{
		queues: p.Queues, random: random, plan: make(queues.Plan, len(p.Queues)),
		costs: make([]float64, len(p.Queues)), queueOf: slices.Repeat([]int{unplaced}, len(p.Jobs)),
	}
	for _, r := range p.Jobs {
		s.unit += r.Ideal / float64(len(p.Jobs))
		s.weight += r.Weight / float64(len(p.Jobs))
	}
	return s
}

// resume starts an empty search from a plan.
func (s *search) resume(plan queues.Plan) {
	for q, jobs := range plan {
		s.set(q, jobs, 0)
		s.placed = append(s.placed, jobs...)
	}
}

// run adds those of the jobs that the plan lacks, and anneals. It leaves the
// best of the plans that it held between coolings.
func (s *search) run(ctx context.Context, st stage, jobs []int, moves int) {
	s.stage = st
	for q, order := range s.plan {
		s.costs[q] = s.cost(q, order)
	}
	for _, job := range jobs {
		if s.queueOf[job] == unplaced && ctx.Err() == nil {
			s.insert(job)
		}
	}
	best, least := make(queues.Plan, len(s.plan)), math.Inf(1)
	for i := range coolings + 1 {
		if total := s.total(); total < least {
			least = total
			for q, order := range s.plan {
				best[q] = append(best[q][:0], order...)
			}
		}
		if i < coolings && len(s.placed) > 0 && ctx.Err() == nil {
			temperature := s.unit * s.weight * st.hot * math.Pow(st.cold/st.hot, float64(i)/(coolings-1))
			for range moves / coolings {
				s.move(temperature)
			}
		}
	}
	for q, order := range best {
		s.set(q, order, s.cost(q, order))
	}
}

func (s *search) total() (sum float64) {
	for _, cost := range s.costs {
		sum += cost
	}
	return sum
}

// cost is +Inf if one of the jobs cannot run in the queue.
func (s *search) cost(q int, order []int) (cost float64) {
	tasks, clock := s.queues[q].Tasks, s.queues[q].Ready
	for _, job := range order {
		task := &tasks[job]
		clock += task.Length
		end := clock + task.Lag
		if end > task.Due {
			end += s.stage.penalty * s.unit * (1 + s.stage.slope*(1-task.Due/end))
		}
		cost += task.Weight * end
	}
	return cost
}

func (s *search) set(q int, order []int, cost float64) {
	s.plan[q], s.costs[q] = append(s.plan[q][:0], order...), cost
	for _, job := range order {
		s.queueOf[job] = q
	}
}

// insert puts a job where it adds the least cost.
func (s *search) insert(job int) {
	bestQueue, bestAt, least := 0, 0, math.Inf(1)
	for q, order := range s.plan {
		if !s.queues[q].Tasks[job].Fits() {
			continue
		}
		draft := append(append(s.drafts[0][:0], order...), job)
		for at := len(order); at >= 0; at-- {
			if added := s.cost(q, draft) - s.costs[q]; added < least {
				bestQueue, bestAt, least = q, at, added
			}
			if at > 0 {
				draft[at-1], draft[at] = job, draft[at-1]
			}
		}
		s.drafts[0] = draft
	}
	order := slices.Insert(s.plan[bestQueue], bestAt, job)
	s.set(bestQueue, order, s.cost(bestQueue, order))
	s.placed = append(s.placed, job)
}
