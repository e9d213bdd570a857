package env

import (
	"iter"
	"math"
	"slices"

	"github.com/roost/roost/env/internal/estimate"
	"github.com/roost/roost/env/internal/index"
	"github.com/roost/roost/env/internal/progress"
	"github.com/roost/roost/env/internal/timeline"
)

const none = timeline.None

// A Run is a running job. Jobs that share GPUs hold exactly the same ones, and
// are called their tenants.
type Run struct {
	// Job is the job as it was estimated. In a state restored from a snapshot its
	// work is what remained then, and after a stop what remained at that.
	Job *Request
	// Start is when it last started, or now if a snapshot does not say. End is when it is
	// expected to end, if nothing else joins it.
	Start, End float64
	// Share is a sliced job's claim on its GPU, relative to the other tenants'.
	Share float64
	// Type is that of its first GPU, and GPUs how many it holds.
	Type, GPUs int

	work       progress.Work
	usedBefore float64         // GPU-seconds before the snapshot
	belief     estimate.Belief // behind work.Total, where that is learned
	safeUntil  float64         // see StoppableFrom
	partial    bool            // Job has only the work that remained at a snapshot
	guarded    bool            // the guard started it

	first      GPU
	slot, next int32 // its own, and that of the next tenant
}

// Speed returns the job's speed now, as a share of its speed with its GPUs to itself.
func (r *Run) Speed() float64 { return r.work.Speed() }

// running holds the jobs that are on GPUs, and the timeline that follows from them.
type running struct {
	cluster *Cluster
	now     float64
	line    timeline.Timeline
	runs    []Run                // by slot
	spare   []int32              // unused slots
	hosts   []index.Index[int32] // by type, the runs with room for another job; see hostEntry
	kept    []*Request           // by GPU, the waiting job that keeps it; empty if none does

	busy         int // GPUs with a job on them
	contested    int // GPUs on which two or more sliced jobs take turns
	guarded      int // GPUs of the jobs that the guard started
	stoppable    int // runs that may be stopped, now or later
	standings    standings
	availability availability
	books        books // of these jobs, and of those that have ended

	// These are memory to reuse, which copies do not share.
	trying, checked []GPU
	listed          []*Run
	rooms           []int // by domain
	named           index.Index[int32]
}

func (u *running) reset(c *Cluster, now float64) {
	u.cluster, u.now, u.busy, u.contested, u.books = c, now, 0, 0, books{}
	u.guarded, u.stoppable, u.standings = 0, 0, u.standings[:0]
	u.availability.copyFrom(&availability{})
	u.runs, u.spare, u.kept = u.runs[:0], u.spare[:0], u.kept[:0]
	u.hosts = slices.Grow(u.hosts[:0], c.Types())[:c.Types()]
	for t := range u.hosts {
		u.hosts[t] = u.hosts[t][:0]
	}
	u.line.Reset(&c.layout)
	for node := range c.nodes {
		for _, g := range c.nodes[node].Unavailable {
			u.line.Close(c.layout.FirstGPU[node]+g, true)
			u.availability.lacking++
		}
	}
}

func (u *running) copyFrom(src *running) {
	u.cluster, u.now, u.busy, u.contested, u.books = src.cluster, src.now, src.busy, src.contested, src.books
	u.guarded, u.stoppable, u.standings = src.guarded, src.stoppable, reuse(u.standings, src.standings)
	u.availability.copyFrom(&src.availability)
	u.runs, u.spare, u.kept = reuse(u.runs, src.runs), reuse(u.spare, src.spare), reuse(u.kept, src.kept)
	u.hosts = slices.Grow(u.hosts[:0], len(src.hosts))[:len(src.hosts)]
	for t := range u.hosts {
		u.hosts[t] = reuse(u.hosts[t], src.hosts[t])
	}
	u.line.CopyFrom(&src.line)
}

func (u *running) count() int { return len(u.runs) - len(u.spare) }

func (u *running) all() iter.Seq[*Run] {
	return func(yield func(*Run) bool) {
		for t := range u.hosts {
			for _, e := range u.line.Ends(t) {
				if !yield(&u.runs[e.Ref]) {
					return
				}
			}
		}
	}
}

func (u *running) tenants(g GPU) iter.Seq[*Run] { return u.from(u.line.Head(int(g))) }

// from yields the tenant in a slot, and those after it.
func (u *running) from(head int32) iter.Seq[*Run] {
	return func(yield func(*Run) bool) {
		for slot := head; slot != none && yield(&u.runs[slot]); {
			slot = u.runs[slot].next
		}
	}
}

// find returns the job's run if it is a tenant of the GPU, or else nil.
func (u *running) find(g GPU, r *Request) *Run {
	for run := range u.tenants(g) {
		if run.Job == r {
			return run
		}
	}
	return nil
}

func (u *running) appendGPUs(gpus []GPU, r *Run) []GPU {
	for g := range u.line.Gang(int(r.first)) {
		gpus = append(gpus, GPU(g))
	}
	return gpus
}

// appendIdle appends the first n idle GPUs of a node, which must have as many.
func (u *running) appendIdle(gpus []GPU, node, n int) []GPU {
	for g := u.cluster.layout.FirstGPU[node]; n > 0; g++ {
		if u.line.Idle(g) {
			gpus, n = append(gpus, GPU(g)), n-1
		}
	}
	return gpus
}

// start puts a job on sorted GPUs that were checked.
func (u *running) start(r *Request, gpus []GPU, share, at float64, guarded bool) *Run {
	u.unbook(gpus[0])
	run := u.seat(r, gpus, share, at, guarded)
	u.book(run.first, run.slot)
	return run
}

// seat makes a job the first tenant of GPUs that are not booked. In a snapshot, at is before now.
func (u *running) seat(r *Request, gpus []GPU, share, at float64, guarded bool) *Run {
	slot := int32(len(u.runs))
	if n := len(u.spare); n > 0 {
		slot, u.spare = u.spare[n-1], u.spare[:n-1]
	} else {
		u.runs = append(u.runs, Run{})
	}
	first, run := gpus[0], &u.runs[slot]
	*run = Run{
		Job: r, Start: at, Share: share, belief: r.belief, guarded: guarded, safeUntil: safeUntil(r, at, guarded),
		Type: u.cluster.typeOfGPU(first), GPUs: len(gpus),
		work: progress.Begin(max(at+r.pause, u.now), r.RunTimeOn(gpus)), first: first, slot: slot, next: u.line.Head(int(first)),
	}
	next := none
	for _, g := range slices.Backward(gpus) {
		u.line.Link(int(g), next, slot)
		next = int(g)
	}
	return run
}

// bookAll books the jobs that were seated in an empty cluster, those that share GPUs in one go.
func (u *running) bookAll() {
	for i := range u.runs {
		if run := &u.runs[i]; u.line.Head(int(run.first)) == run.slot {
			u.book(run.first, run.slot)
		}
	}
}

// remove takes a job off its GPUs.
func (u *running) remove(run *Run) {
	head := u.unbook(run.first)
	for other := range u.from(head) {
		if other.next == run.slot {
			other.next = run.next
		}
	}
	if head == run.slot {
		head = run.next
	}
	u.spare = append(u.spare, run.slot)
	u.book(run.first, head)
}

// finish removes a job that has ended, and whose work was truth times its estimate.
func (u *running) finish(run *Run, truth float64) {
	u.remove(run)
	u.books.settle(run.Job, u.now, truth)
}

func (u *running) reslice(run *Run, share float64) {
	head := u.unbook(run.first)
	run.Share = share
	u.book(run.first, head)
}

// revise changes the work that a job is expected to need in all.
func (u *running) revise(run *Run, total float64) {
	head := u.unbook(run.first)
	run.work.Total = total
	u.book(run.first, head)
}

// rebase has a run stand for the same job with another estimate, and changes nothing else.
func (u *running) rebase(run *Run, r *Request) {
	head := u.unbook(run.first)
	run.work.Rescale(r.Ideal / run.Job.Ideal)
	run.Job = r
	u.book(run.first, head)
}

// renewEstimates gives a new estimate to each job that should have ended by now.
func (u *running) renewEstimates() {
	least := Tolerance * max(u.now/MaxTime, 1) // seconds: enough not to vanish when added to now
	for t := range u.hosts {
		for ends := u.line.Ends(t); len(ends) > 0 && ends[0].Value <= u.now; ends = u.line.Ends(t) {
			run := &u.runs[ends[0].Ref]
			u.revise(run, estimate.Renew(run.earlier()+run.work.Done(u.now), least/run.work.Alone)-run.earlier())
		}
	}
}

// unbook takes the tenants of a gang's GPUs out of the books and the indexes, and
// returns the first one's slot. Every change to them lies between an unbook and a book.
func (u *running) unbook(first GPU) (head int32) {
	head = u.line.Head(int(first))
	if head != none {
		u.enter(&u.runs[head], -1)
	}
	return head
}

// endsPerSecond rounds learned ends to about a microsecond. They move in steps and
// so are often equal, and must stay equal in whatever order a gym and a server have summed them.
const endsPerSecond = 1 << 20

// book enters the tenants that begin at head, at the speeds that they have together.
func (u *running) book(first GPU, head int32) {
	if head == none {
		u.line.Hold(int(first), none, none, 0)
		return
	}
	last := &u.runs[head]
	u.setSpeeds(last)
	for run := range u.from(head) {
		if run.Job.basis != nil {
			run.End = math.Round(run.End*endsPerSecond) / endsPerSecond
		}
		if run.End > last.End {
			last = run
		}
	}
	u.line.Hold(int(first), head, last.slot, last.End)
	u.enter(&u.runs[head], 1)
}

// enter adds the tenants to the books and the indexes, or with sign -1 removes them.
func (u *running) enter(head *Run, sign int) {
	until := head.End
	for run := range u.from(head.slot) {
		if run.End > until {
			until = run.End
		}
		u.books.charge(run.Job, run.End, float64(sign))
		if run.guarded {
			u.guarded += sign * run.GPUs
		}
		if finite(run.safeUntil) {
			u.stoppable += sign
		}
		u.books.fingerprint += uint64(sign) * run.hash()
		if sign > 0 {
			u.line.AddEnd(int(run.first), run.slot, run.End)
		} else {
			u.line.RemoveEnd(int(run.first), run.slot, run.End)
		}
	}
	switch e, hosts := u.hostEntry(head); {
	case hosts && sign > 0:
		u.hosts[head.Type].Insert(e)
	case hosts:
		u.hosts[head.Type].Remove(e)
	}
	// What was booked less what is taken back is what the GPUs drew meanwhile.
	u.books.energy += float64(sign) * u.wattsOf(head) * (until - u.now)
	u.busy += sign * head.GPUs
	if head.Job.Sliced && head.next != none {
		u.contested += sign
	}
}

// keep closes idle GPUs for a waiting job, until releaseKept.
func (u *running) keep(r *Request, gpus []GPU) {
	if len(u.kept) == 0 {
		u.kept = append(u.kept, make([]*Request, u.cluster.GPUs())...)
	}
	for _, g := range gpus {
		u.kept[g] = r
		u.line.Close(int(g), true)
	}
}

// keeper returns the waiting job that keeps a GPU, or nil.
func (u *running) keeper(g int) *Request {
	if len(u.kept) == 0 {
		return nil
	}
	return u.kept[g]
}

func (u *running) releaseKept() {
	for g, r := range u.kept {
		if r != nil {
			u.line.Close(g, false)
		}
	}
	u.kept = u.kept[:0]
}
