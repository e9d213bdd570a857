package env

import (
	"iter"
	"slices"

	"github.com/roost/roost/env/internal/index"
)

// A queue holds waiting jobs, in each of the orders that decisions need.
type queue struct {
	pending []*Request            // by ID, so oldest first
	urgent  index.Index[*Request] // those that can still be on time, by latest start
	shapes  index.Index[*Request] // by shape, then shortest first
	sums

	marks []uint64 // memory to reuse: a bit for each ID, all zero between uses
}

// sums are over the jobs of a queue.
type sums struct {
	weight, gpuTime float64
	haste           float64 // the slowdown that the jobs gain in a second
	gpus            int
	prioritised     int // jobs whose priority is not 0
	stopped         int // jobs that have run
	first           int // jobs that go first
	books           books
}

func (q *queue) copyFrom(src *queue) {
	q.pending, q.urgent, q.shapes = reuse(q.pending, src.pending), reuse(q.urgent, src.urgent), reuse(q.shapes, src.shapes)
	q.sums = src.sums
}

// index gives q, whose pending jobs are some of src's, its other orders and its sums. It keeps no books.
// It goes by IDs, since to look at each job of a long queue again costs more than a decision.
func (q *queue) index(src *queue) {
	q.sums = sums{}
	if n := len(src.pending); n > 0 && src.pending[n-1].ID/64 >= len(q.marks) {
		q.marks = make([]uint64, 2*(src.pending[n-1].ID/64+1))
	}
	for _, r := range q.pending {
		q.count(r, 1)
		q.marks[r.ID/64] |= 1 << (r.ID % 64)
	}
	marked := func(kept, all index.Index[*Request]) index.Index[*Request] {
		for _, e := range all {
			if q.marks[e.Tie/64]&(1<<(e.Tie%64)) != 0 {
				kept = append(kept, e)
			}
		}
		return kept
	}
	q.urgent, q.shapes = marked(q.urgent[:0], src.urgent), marked(q.shapes[:0], src.shapes)
	for _, r := range q.pending {
		q.marks[r.ID/64] = 0
	}
}

func (r *Request) urgentEntry() index.Entry[*Request] {
	return index.Entry[*Request]{Value: r.latestStart(), Tie: int32(r.ID), Ref: r}
}

func (r *Request) shapeEntry() index.Entry[*Request] {
	return index.Entry[*Request]{Group: r.shape, Value: r.Ideal, Tie: int32(r.ID), Ref: r}
}

// add puts a job in its place by age, which need not be the last.
func (q *queue) add(r *Request, now float64) {
	at, _ := q.find(r)
	q.pending = slices.Insert(q.pending, at, r)
	q.list(r, now)
}

// list enters a job everywhere but in pending.
func (q *queue) list(r *Request, now float64) {
	q.shapes.Insert(r.shapeEntry())
	if q.enter(r, now) {
		q.urgent.Insert(r.urgentEntry())
	}
}

// fill is add for all the jobs of an empty queue, oldest first. It sorts them once.
func (q *queue) fill(jobs []*Request, now float64) {
	q.pending, q.shapes = jobs, slices.Grow(q.shapes, len(jobs))
	for _, r := range jobs {
		q.shapes = append(q.shapes, r.shapeEntry())
		if q.enter(r, now) {
			q.urgent = append(q.urgent, r.urgentEntry())
		}
	}
	q.shapes.Sort()
	q.urgent.Sort()
}

// enter adds a job to the sums, and reports whether it has a deadline that it can still meet.
func (q *queue) enter(r *Request, now float64) (urgent bool) {
	q.count(r, 1)
	q.charge(r, now, 1)
	if r.latestStart() < now {
		q.chargeLate(r, now, 1)
		return false
	}
	return finite(r.Due)
}

// charge books a job, or with sign -1 takes it back. So that it rises in a line, the slowdown
// of a very short job is counted without its floor of 1 until the job starts.
func (q *queue) charge(r *Request, now, sign float64) {
	delay, haste := r.delayIfStarted(now), sign*r.Weight/longer(r.whole(), SlowdownBound)
	q.books.delay += sign * r.Weight * delay
	q.books.slowdown += haste * delay
	q.books.energy -= sign * r.thrift * r.Progress.Done
	q.haste += haste
}

// chargeLate is the like for a deadline that is lost.
func (q *queue) chargeLate(r *Request, now, sign float64) {
	q.books.late += sign * r.Weight
	q.books.tardiness += sign * r.Weight * (now + r.pause + r.Ideal - r.Due)
}

// delayIfStarted is by how much the job would exceed its ideal time if it started now on its best type.
func (r *Request) delayIfStarted(now float64) float64 {
	return now - r.Submit + r.pause - r.Progress.Done
}

func (q *queue) remove(r *Request, now float64) {
	at, _ := q.find(r)
	q.pending = index.Delete(q.pending, at)
	q.unlist(r, now)
	if len(q.pending) == 0 {
		q.sums = sums{} // drops rounding errors
	}
}

func (q *queue) unlist(r *Request, now float64) {
	q.shapes.Remove(r.shapeEntry())
	q.count(r, -1)
	q.charge(r, now, -1)
	if finite(r.Due) && !q.urgent.Remove(r.urgentEntry()) {
		q.chargeLate(r, now, -1)
	}
}

// revise puts in each job's place the one that change returns for it.
func (q *queue) revise(now float64, change func(*Request) *Request) {
	for i := range q.pending {
		old := q.pending[i]
		if r := change(old); r != old {
			q.unlist(old, now)
			q.pending[i] = r
			q.list(r, now)
		}
	}
}

// count adds a job to the sums, or with sign -1 takes it back.
func (s *sums) count(r *Request, sign int) {
	s.weight += float64(sign) * r.Weight
	s.gpuTime = max(s.gpuTime+float64(sign)*r.idealGPUTime(), 0)
	s.gpus += sign * r.GPUs
	s.books.fingerprint += uint64(sign) * r.waitingHash()
	if r.Priority != 0 {
		s.prioritised += sign
	}
	if r.Progress.Stops > 0 {
		s.stopped += sign
	}
	if r.first() {
		s.first += sign
	}
}

func (q *queue) find(r *Request) (at int, found bool) {
	at, found = slices.BinarySearchFunc(q.pending, r.ID, func(p *Request, id int) int { return p.ID - id })
	return at, found && q.pending[at] == r
}

// byShape yields the jobs of each shape in turn, the shortest first.
func (q *queue) byShape() iter.Seq[index.Index[*Request]] {
	return func(yield func(index.Index[*Request]) bool) {
		for rest := q.shapes; len(rest) > 0; {
			shape := rest.From(rest[0].Group, 0)
			if !yield(shape) {
				return
			}
			rest = rest[len(shape):]
		}
	}
}

// advance charges the jobs for the time that passes.
func (q *queue) advance(from, to float64) {
	q.books.delay += q.weight * (to - from)
	q.books.slowdown += q.haste * (to - from)
	q.books.tardiness += q.books.late * (to - from)
	lost := q.urgent.Search(0, to, 0)
	for _, e := range q.urgent[:lost] {
		q.chargeLate(e.Ref, to, 1)
	}
	q.urgent = slices.Delete(q.urgent, 0, lost)
}
