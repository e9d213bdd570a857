package queues

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/roost/roost/agent/internal/dispatch"
	"github.com/roost/roost/env"
)

// mostJobs bounds the jobs in one plan, whatever the cluster's size. It holds the
// batches of 400 that the planners were made for; a solver's work grows with its square.
const mostJobs = 1000

// A Solver places every job of a problem, unless its context ends first.
type Solver func(context.Context, *Problem) Plan

// Policy returns a policy that follows the plans of a solver. It asks for a new plan
// when events depart from the last. A plan holds up to depth jobs for each GPU, and no
// more than [dispatch.Budget] beside the new ones: the most pressing, if more wait.
func Policy(name string, depth int, solve Solver) env.Policy {
	return dispatch.Policy(name, (&follower{depth: depth, solve: solve}).round)
}

// A step is a job's place in a plan. GPUs of a type stand in for each other, so
// starting jobs in order on their type starts none later than its queue would.
type step struct {
	job     *env.Request
	gpuType int
	start   float64
}

type follower struct {
	depth     int
	solve     Solver
	steps     []step // in order of start
	unplanned []*env.Request
	bookings  dispatch.Bookings
	arrivals  dispatch.Arrivals

	// What the plan counts on.
	exact   bool                     // it has all the GPUs, and no gang, which queues model only roughly
	planned int                      // its length when it was made
	waiting []*env.Request           // oldest first
	ends    map[*env.Request]float64 // of the running jobs, if it is exact
}

func (f *follower) round(ctx context.Context, s *env.State) dispatch.Round {
	changed := f.catchUp(s.Pending())
	f.bookings.Reset(s)
	runningLow := len(f.steps) < len(f.waiting) && 2*len(f.steps) <= f.planned
	if changed || runningLow || !f.exact || !f.onTime(s) {
		f.replan(ctx, s)
	}
	f.ends = map[*env.Request]float64{}
	if f.exact {
		for run := range s.Running() {
			f.ends[run.Job] = run.End
		}
	}
	return dispatch.Round{Starts: f.starts(s), Unplanned: f.unplanned, Weighed: len(f.steps) + len(f.unplanned)}
}

// catchUp drops the steps of jobs that no longer wait, and reports whether any job is new or has a new
// estimate. Such a job keeps its step, so the solver need not take it for new.
func (f *follower) catchUp(waiting []*env.Request) (changed bool) {
	_, came := dispatch.Changes(f.waiting, waiting)
	f.waiting = append(f.waiting[:0], waiting...)
	kept := f.steps[:0]
	for _, st := range f.steps {
		if at, waits := dispatch.Find(waiting, st.job.ID); waits {
			st.job = waiting[at]
			kept = append(kept, st)
		}
	}
	f.steps = kept
	return len(came) > 0
}

// onTime reports whether the running jobs are those that the last round left,
// less those that were to end just now, with the ends that were expected then.
func (f *follower) onTime(s *env.State) bool {
	expected := 0
	for _, end := range f.ends {
		if math.Abs(end-s.Now()) > env.Tolerance {
			expected++
		}
	}
	for run := range s.Running() {
		if end, known := f.ends[run.Job]; !known || math.Abs(end-run.End) > env.Tolerance {
			return false
		}
	}
	return expected <= s.Active()
}

func (f *follower) replan(ctx context.Context, s *env.State) {
	most := min(f.depth*s.Cluster().GPUs(), mostJobs)
	jobs := dispatch.Pressing(s.Pending(), s.Now(), min(dispatch.Budget(s)+f.arrivals.Count(s), most))
	f.bookings.Narrow(jobs, min(len(s.Pending()), most))
	p, unplanned := newProblem(s, &f.bookings, jobs)
	p.recall(f.steps)
	reservedFor, _ := s.Reservation()
	f.steps, f.unplanned, f.planned, f.exact = f.steps[:0], unplanned, len(p.Jobs), reservedFor == nil && len(jobs) == min(len(s.Pending()), most)
	if len(p.Jobs) == 0 {
		return
	}
	for q, jobs := range f.solve(ctx, p) {
		queue := &p.Queues[q]
		start := queue.Ready
		for _, job := range jobs {
			f.steps = append(f.steps, step{p.Jobs[job], queue.Type, start})
			f.exact = f.exact && p.Jobs[job].GPUs == 1
			start += queue.Tasks[job].Length
		}
	}
	// Among jobs that are to start together, those with few nodes to choose from
	// pick first. Beside a gang there may not be room for all, so the urgent come next.
	choices := func(r *env.Request) int { return cmp.Or(len(r.Nodes), math.MaxInt) }
	slices.SortStableFunc(f.steps, func(a, b step) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(choices(a.job), choices(b.job)),
			cmp.Compare(a.job.Due-a.job.RunTime(a.gpuType), b.job.Due-b.job.RunTime(b.gpuType)))
	})
}

// recall sets Earlier and New from the steps that remain of the last plan.
func (p *Problem) recall(steps []step) {
	index := make(map[*env.Request]int, len(p.Jobs))
	for job, r := range p.Jobs {
		index[r] = job
	}
	p.Earlier, p.New = make(Plan, len(p.Queues)), len(p.Jobs)
	lengths := make([]float64, len(p.Queues))
	for _, st := range steps {
		job, included := index[st.job]
		best, soonest := -1, math.Inf(1)
		for q := 0; included && q < len(p.Queues); q++ {
			if queue := &p.Queues[q]; queue.Type == st.gpuType && queue.Ready+lengths[q] < soonest && queue.Tasks[job].Fits() {
				best, soonest = q, queue.Ready+lengths[q]
			}
		}
		if best >= 0 {
			p.Earlier[best] = append(p.Earlier[best], job)
			lengths[best] += p.Queues[best].Tasks[job].Length
			p.New--
		}
	}
}

// starts books the steps in order, and returns those that begin now. A job may
// pass earlier ones only where it delays none of them.
func (f *follower) starts(s *env.State) (starts []env.Action) {
	bookings, idle := &f.bookings, make([]bool, s.Cluster().Types())
	for t := range idle {
		idle[t] = bookings.Idle(t)
	}
	for _, st := range f.steps {
		if !idle[st.gpuType] {
			continue
		}
		placement, end := bookings.Earliest(st.job, st.gpuType)
		if math.IsInf(end, 1) {
			continue
		}
		if placement.Ready > 0 {
			if gap, found := bookings.Gap(st.job, st.gpuType); found {
				placement, end = gap, st.job.RunTimeOn(gap.GPUs)
			}
		}
		bookings.Book(placement, end)
		if placement.Ready == 0 {
			starts = append(starts, env.Action{Kind: env.Start, Job: st.job, On: placement.GPUs})
			f.ends[st.job], idle[st.gpuType] = s.Now()+end, bookings.Idle(st.gpuType)
		}
	}
	return starts
}
