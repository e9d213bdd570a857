package env

import "slices"

// The queue holds the waiting jobs, in each of the orders that decisions need.
type queue struct {
	pending []*Request // by ID, so oldest first
	urgent  index      // those that can still be on time, by latest start
	lanes   index      // by lane, then shortest first
	weight  float64
	gpus    int
	gpuTime float64
}

func (q *queue) copyFrom(src *queue) {
	q.pending, q.urgent, q.lanes = reuse(q.pending, src.pending), reuse(q.urgent, src.urgent), reuse(q.lanes, src.lanes)
	q.weight, q.gpus, q.gpuTime = src.weight, src.gpus, src.gpuTime
}

func (r *Request) urgentEntry() entry {
	return entry{value: r.latestStart(), tie: int32(r.ID), ref: int32(r.ID)}
}

func (r *Request) laneEntry() entry {
	return entry{group: r.lane, value: r.Ideal, tie: int32(r.ID), ref: int32(r.ID)}
}

// enqueue adds a job that is younger than all those waiting.
func (s *State) enqueue(r *Request) {
	q := &s.queue
	q.pending = append(q.pending, r)
	q.lanes.insert(r.laneEntry())
	s.fingerprint += r.waitingTerm()
	q.weight, q.gpus, q.gpuTime = q.weight+r.Weight, q.gpus+r.GPUs, q.gpuTime+r.idealGPUTime()
	s.books.delay += r.Weight * (s.now - r.Submit)
	if r.latestStart() < s.now {
		s.books.late += r.Weight
	} else if finite(r.Due) {
		q.urgent.insert(r.urgentEntry())
	}
	s.scratch.listed = false
}

func (s *State) dequeue(r *Request) {
	q := &s.queue
	at, _ := q.find(r)
	q.pending = slices.Delete(q.pending, at, at+1)
	q.lanes.remove(r.laneEntry())
	s.fingerprint -= r.waitingTerm()
	q.weight, q.gpus, q.gpuTime = q.weight-r.Weight, q.gpus-r.GPUs, max(q.gpuTime-r.idealGPUTime(), 0)
	if len(q.pending) == 0 {
		q.weight, q.gpuTime = 0, 0 // drop rounding errors
	}
	s.books.delay -= r.Weight * (s.now - r.Submit)
	if finite(r.Due) && !q.urgent.remove(r.urgentEntry()) {
		s.books.late -= r.Weight
	}
}

func (q *queue) find(r *Request) (at int, found bool) {
	at, found = slices.BinarySearchFunc(q.pending, r.ID, func(p *Request, id int) int { return p.ID - id })
	return at, found && q.pending[at] == r
}

// Pending returns the waiting jobs, oldest first.
func (s *State) Pending() []*Request { return s.queue.pending }

// A Backlog sums up the waiting jobs.
type Backlog struct {
	GPUs    int     // asked for
	GPUTime float64 // at ideal speed, in GPU-seconds
	Savable int     // jobs whose deadline can still be met
}

// Backlog returns the sums over the queue, in constant time.
func (s *State) Backlog() Backlog {
	return Backlog{GPUs: s.queue.gpus, GPUTime: s.queue.gpuTime, Savable: len(s.queue.urgent)}
}
