package env

import (
	"cmp"
	"iter"
	"slices"
)

// A Run is a running job. Jobs that share GPUs hold exactly the same ones, and
// are called their tenants.
type Run struct {
	// Job is the job as it was estimated. In a state restored from a snapshot its
	// work is what remained then.
	Job *Request
	// End is when it is expected to end, if nothing else joins it.
	End float64
	// Share is a sliced job's claim on its GPU, relative to the other tenants'.
	Share float64
	// Type is that of its first GPU, and GPUs how many it holds.
	Type, GPUs int

	// Work is measured in first estimates of the job: total starts at 1.
	total, done float64 // done is as of since
	since       float64
	rate        float64 // work a second
	alone       float64 // seconds for one unit of work with no other tenant
	usedBefore  float64 // GPU-seconds before the snapshot
	vacated     float64 // the latest End among the tenants

	first GPU
	next  int32 // slot of the next tenant
	last  bool  // the one tenant that ends last
}

func (r *Run) doneAt(now float64) float64 { return r.done + r.rate*(now-r.since) }

// Remaining returns the seconds that a job is expected to need if it had its
// GPUs to itself from now on.
func (s *State) Remaining(r *Run) float64 { return max(r.total-r.doneAt(s.now), 0) * r.alone }

// Used returns the seconds that a job's progress so far would have taken alone.
func (s *State) Used(r *Run) float64 { return r.usedBefore + r.doneAt(s.now)*r.alone }

// Accuracy returns a trial's accuracy after each epoch that is over.
func (s *State) Accuracy(r *Run) []float64 {
	epochs := len(r.Job.curve)
	if s.imagined {
		return nil
	}
	if r.Job.epoch > 0 {
		epochs = min(epochs, int(r.doneAt(s.now)/r.Job.epoch+1e-9))
	}
	return r.Job.curve[:epochs:epochs]
}

// AppendGPUs appends a running job's GPUs to gpus, in rising order.
func (s *State) AppendGPUs(gpus []GPU, r *Run) []GPU {
	for g := r.first; g != none; g = s.gpus[g].next {
		gpus = append(gpus, g)
	}
	return gpus
}

// Tenants yields the jobs that run on a GPU.
func (s *State) Tenants(g GPU) iter.Seq[*Run] {
	return func(yield func(*Run) bool) {
		for slot := s.gpus[g].run; slot != none && yield(&s.runs[slot]); {
			slot = s.runs[slot].next
		}
	}
}

// start puts a job on GPUs that were checked, and returns its slot.
func (s *State) start(r *Request, gpus []GPU, share float64) int32 {
	slot := int32(len(s.runs))
	if n := len(s.spare); n > 0 {
		slot, s.spare = s.spare[n-1], s.spare[:n-1]
	} else {
		s.runs = append(s.runs, Run{})
	}
	first := gpus[0]
	s.unbook(first)
	s.runs[slot] = Run{
		Job: r, Share: share, Type: s.cluster.typeOf[s.cluster.nodeOf[first]], GPUs: len(gpus),
		total: 1, since: s.now, alone: r.RunTimeOn(gpus), first: first, next: s.gpus[first].run,
	}
	next := GPU(none)
	for i := len(gpus) - 1; i >= 0; i-- {
		g := &s.gpus[gpus[i]]
		g.run, g.next, next = slot, next, gpus[i]
	}
	s.book(first)
	return slot
}

// finish removes a job that has ended, and whose work was truth times its estimate.
func (s *State) finish(slot int32, truth float64) {
	run := &s.runs[slot]
	s.unbook(run.first)
	s.charge(run.Job, s.now, 1)
	s.books.delay += run.Job.Weight * run.Job.Ideal * (1 - truth)
	if !s.imagined { // an imagined end says nothing of how good estimates are
		s.history.Ended(truth)
	}
	for other := range s.Tenants(run.first) {
		if other.next == slot {
			other.next = run.next
		}
	}
	for g := run.first; g != none && s.gpus[g].run == slot; g = s.gpus[g].next {
		s.gpus[g].run = run.next
	}
	s.spare = append(s.spare, slot)
	s.book(run.first)
}

// renewal is the new estimate of a job that has outlived the last, as a share
// of the work that it has done.
const renewal = 0.35

// renewEstimates gives a new estimate to each job that should have ended by now.
func (s *State) renewEstimates() {
	least := Tolerance * max(s.now/MaxTime, 1) // seconds: enough not to vanish when added to now
	for t := range s.pools {
		for p := &s.pools[t]; len(p.ends) > 0 && p.ends[0].value <= s.now; {
			run := &s.runs[p.ends[0].ref]
			s.unbook(run.first)
			run.total = run.done + max(renewal*run.done, least/run.alone)
			s.book(run.first)
		}
	}
}

// charge adds to the books, or with sign -1 takes back, a job that ends at end.
func (s *State) charge(r *Request, end, sign float64) {
	s.books.delay += sign * r.Weight * (end - r.Submit - r.Ideal)
	if r.Late(end) {
		s.books.late += sign * r.Weight
	}
}

// unbook takes the tenants of a gang's GPUs out of the books and the indexes,
// and brings their progress up to date. Every change to them lies between an
// unbook and a book.
func (s *State) unbook(first GPU) {
	if s.gpus[first].run != none {
		s.enter(first, -1)
	}
	for run := range s.Tenants(first) {
		run.done, run.since = run.doneAt(s.now), s.now
	}
}

func (s *State) book(first GPU) {
	if s.gpus[first].run != none {
		s.retime(first)
		s.enter(first, 1)
	}
	s.recountGang(first)
	s.scratch.listed = false
}

// enter adds the tenants to the books and the indexes, or with sign -1 removes them.
func (s *State) enter(first GPU, sign int) {
	head := &s.runs[s.gpus[first].run]
	p := &s.pools[head.Type]
	update := func(x *index, e entry) {
		if sign > 0 {
			x.insert(e)
		} else {
			x.remove(e)
		}
	}
	for slot := s.gpus[first].run; slot != none; slot = s.runs[slot].next {
		run := &s.runs[slot]
		s.charge(run.Job, run.End, float64(sign))
		s.fingerprint += uint64(sign) * s.runningTerm(run)
		update(&p.ends, entry{value: run.End, tie: int32(first), ref: slot})
	}
	if e, hosts := s.hostEntry(first); hosts {
		update(&p.hosts, e)
	}
	s.busy += sign * head.GPUs
	if head.Job.Sliced && head.next != none {
		s.contested += sign
	}
}

// retime sets the speed and expected end of each tenant.
func (s *State) retime(first GPU) {
	head := &s.runs[s.gpus[first].run]
	switch {
	case head.next == none || head.Job.fractional():
		for run := range s.Tenants(first) {
			run.rate, run.End = 1/run.alone, s.now+s.Remaining(run)
		}
	case head.Job.Sliced:
		s.retimeSlices(first)
	default:
		s.retimePair(head, &s.runs[head.next])
	}
	last := head
	for run := range s.Tenants(first) {
		if run.End > last.End {
			last = run
		}
	}
	for run := range s.Tenants(first) {
		run.last, run.vacated = run == last, last.End
	}
}

// retimeSlices allows for the turns of a job that ends going to those that are
// left. A job ends after the whole of each that ends before it, and after the
// turns that the others take until then.
func (s *State) retimeSlices(first GPU) {
	rounds := func(r *Run) float64 { return s.Remaining(r) / r.Share }
	turns := s.scratch.turns[:0]
	for run := range s.Tenants(first) {
		turns = append(turns, run)
	}
	s.scratch.turns = turns
	slices.SortFunc(turns, func(a, b *Run) int { return cmp.Compare(rounds(a), rounds(b)) })
	shares, work := 0.0, 0.0
	for _, run := range slices.Backward(turns) {
		run.End = s.now + rounds(run)*shares
		shares += run.Share
	}
	for _, run := range turns {
		work += s.Remaining(run)
		run.rate, run.End = run.Share/shares/run.alone, run.End+work
	}
}

func (s *State) retimePair(a, b *Run) {
	p := &pairing{0.5, 2, 0.5, 2} // for a pair in a snapshot that Roost would not have made
	if speed, _ := a.Job.PairSpeeds(b.Job, a.Type); speed > 0 {
		p = a.Job.pairing(b.Job, a.Type)
	}
	timeA, timeB := p.times(s.Remaining(a), s.Remaining(b))
	a.rate, a.End = p.speed/a.alone, s.now+timeA
	b.rate, b.End = p.partnerSpeed/b.alone, s.now+timeB
}
