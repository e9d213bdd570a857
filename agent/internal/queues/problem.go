// Package queues serves the policies that give each GPU an ordered queue of
// jobs. It states the waiting jobs as such a problem, and carries a solution out.
package queues

import (
	"math"
	"slices"

	"github.com/roost/roost/agent/internal/dispatch"
	"github.com/roost/roost/env"
)

// A Problem is a set of jobs to be put into queues. Every job fits in at least
// one. Times are in seconds from now.
type Problem struct {
	Jobs []*env.Request
	// Queues are in the order in which they come free, and of Kinds kinds.
	Queues []Queue
	Kinds  int
	// Earlier is the last plan, without the jobs that have started since. It
	// lacks New of the jobs.
	Earlier Plan
	New     int
}

// A Plan lists, for each queue, its jobs in order, by their index in the problem.
type Plan [][]int

// A Queue belongs to one GPU.
type Queue struct {
	Type int
	// Kind counts from 0. Queues of one kind have the same tasks.
	Kind int
	// Ready is when the GPU comes free.
	Ready float64
	// Tasks says, by job, what each would be in this queue.
	Tasks []Task
}

// A Task is a job on a given GPU. A gang stands in one queue, for all of its GPU
// time: that keeps queues independent, and each type's load right.
type Task struct {
	// Length is how long it holds up the queue; +Inf if it cannot run there.
	Length float64
	// Lag is how much later than that the job itself ends. It is 0 but for a
	// gang, which waits for its other GPUs and then divides its work among them.
	Lag float64
	// Due is +Inf if the job has no deadline that it can still meet.
	Due    float64
	Weight float64
}

// Fits reports whether the job can run there.
func (t *Task) Fits() bool { return !math.IsInf(t.Length, 1) }

// newProblem also returns the jobs that no GPU type can hold at the size they ask for.
func newProblem(s *env.State, bookings *dispatch.Bookings, jobs []*env.Request) (p *Problem, unplanned []*env.Request) {
	p = new(Problem)
	firstFree := slices.Repeat([]float64{math.Inf(1)}, s.Cluster().Types())
	for t := range firstFree {
		for _, n := range bookings.Nodes(t) {
			firstFree[t] = min(firstFree[t], bookings.Free(n.GPUs[0]))
		}
	}
	var byType [][]Task // by job
	for _, r := range jobs {
		if tasks := tasksOf(r, s.Now(), bookings, firstFree); tasks != nil {
			p.Jobs, byType = append(p.Jobs, r), append(byType, tasks)
		} else {
			unplanned = append(unplanned, r)
		}
	}

	// GPUs that suit the same jobs share their tasks, and need no more queues than there are jobs.
	kindOf, kinds := bookings.Kinds(p.Jobs)
	tasks, count := make([][]Task, kinds), make([]int, kinds)
	p.Kinds, p.Queues = kinds, make([]Queue, 0, min(kinds*len(p.Jobs), len(bookings.Order())))
	for _, g := range bookings.Order() {
		node := s.Cluster().NodeOf(g)
		kind := kindOf[node]
		if count[kind] == len(p.Jobs) {
			continue
		}
		t := s.Cluster().TypeOf(node)
		if count[kind] == 0 {
			tasks[kind] = make([]Task, len(p.Jobs))
			for job, r := range p.Jobs {
				tasks[kind][job] = byType[job][t]
				if !r.Accepts(node) {
					tasks[kind][job].Length = math.Inf(1)
				}
			}
		}
		count[kind]++
		p.Queues = append(p.Queues, Queue{Type: t, Kind: kind, Ready: bookings.Free(g), Tasks: tasks[kind]})
	}
	return p, unplanned
}

// tasksOf returns the job's task on each GPU type, or nil if none can hold it.
func tasksOf(r *env.Request, now float64, bookings *dispatch.Bookings, firstFree []float64) []Task {
	tasks, soonest := make([]Task, len(firstFree)), math.Inf(1)
	for t := range tasks {
		placement, end := bookings.Earliest(r, t)
		tasks[t] = Task{Length: math.Inf(1), Due: math.Inf(1), Weight: r.Weight}
		soonest = min(soonest, end)
		if math.IsInf(end, 1) {
			continue
		}
		tasks[t].Length = r.RunTimeOn(placement.GPUs) * float64(r.GPUs)
		if r.GPUs > 1 {
			tasks[t].Lag = end - firstFree[t] - tasks[t].Length
		}
	}
	if math.IsInf(soonest, 1) {
		return nil
	}
	for t := 0; t < len(tasks) && !r.Late(now+soonest); t++ {
		tasks[t].Due = r.Due - now + env.Tolerance/2 // half, so that rounding loses no deadline
	}
	return tasks
}
