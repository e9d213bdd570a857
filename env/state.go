package env

import (
	"iter"
	"math"
	"slices"
)

// A State is what a policy observes: the cluster now, the queue, and the legal
// actions. Slices and *Run values that it returns belong to it, and are valid
// until it next changes.
type State struct {
	rules   Rules
	past    past    // the jobs seen so far
	queue   queue   // the jobs that wait
	turn    turn    // which of them policies are deciding on
	running running // the jobs on GPUs, and the clock
	guard   guard   // what the starvation guard makes of all that

	imagined bool // time here is not real, so nothing new may be observed

	// These are memory to reuse, which copies do not share.
	shortlist shortlist
	placed    []GPU           // the placement last handed out
	stopping  []*Request      // and its stops
	staged    *running        // on which an action's stops are checked
	fits      map[fit]float64 // what RoomAt has found since the last change
}

// reset empties the state, keeping its memory. Call review once it is filled.
func (s *State) reset(c *Cluster, rules Rules, now float64) {
	s.rules, s.imagined = rules, false
	s.past.reset(c)
	s.queue.copyFrom(&queue{})
	s.turn.copyFrom(&turn{})
	s.running.reset(c, now)
	s.guard.copyFrom(&guard{})
}

// Clone returns a copy on which to stage actions.
func (s *State) Clone() *State {
	clone := new(State)
	clone.copyFrom(s)
	return clone
}

func (s *State) copyFrom(src *State) {
	s.rules, s.imagined = src.rules, src.imagined
	s.past.copyFrom(&src.past)
	s.queue.copyFrom(&src.queue)
	s.turn.copyFrom(&src.turn)
	s.running.copyFrom(&src.running)
	s.guard.copyFrom(&src.guard)
	s.shortlist.listed, s.fits = false, nil
}

// advance moves the clock to a new instant.
func (s *State) advance(to float64) {
	s.queue.advance(s.Now(), to)
	s.running.now = to
	s.reopen()
}

// reopen gives every job its turn again.
func (s *State) reopen() {
	s.guard.lift(&s.running)
	s.turn.restart(&s.running)
}

// review works out all that follows from the jobs and the time. Every change ends
// with it, so what is legal never depends on what was called before.
func (s *State) review() {
	s.running.standings.review(s.rules.FairShare, s.queue.pending, &s.running)
	s.turn.review(&s.queue, &s.running)
	s.reviewWithinTurn()
}

// reviewWithinTurn is the part of review that follows from the turn.
func (s *State) reviewWithinTurn() {
	s.guard.review(s)
	s.shortlist.listed, s.fits = false, nil
}

// Now returns the time, in seconds.
func (s *State) Now() float64 { return s.running.now }

// Cluster returns the nodes and their speeds.
func (s *State) Cluster() *Cluster { return s.running.cluster }

// Rules returns the rules in force.
func (s *State) Rules() Rules { return s.rules }

// History returns the summary of the past, which the caller must not change.
func (s *State) History() *History { return &s.past.History }

// MeanIdeal returns the running mean of ideal times: the unit in which
// policies measure time.
func (s *State) MeanIdeal() float64 { return s.past.Typical.Ideal + 1e-9 }

// Worth returns a GPU type's mean speed relative to the fastest type, over the
// jobs seen.
func (s *State) Worth(t int) float64 { return s.past.speeds[t] }

// Weight returns a job's weight relative to the running mean. Policies go by
// this, since the cost does not depend on the scale of weights.
func (s *State) Weight(r *Request) float64 { return r.Weight / s.past.meanWeight() }

// Pending returns the waiting jobs whose turn it is, oldest first. Without priorities,
// fair share and unavailable GPUs, that is all of them; see [Pass].
func (s *State) Pending() []*Request { return s.inTurn().pending }

func (s *State) inTurn() *queue {
	if s.turn.divided {
		return &s.turn.jobs
	}
	return &s.queue
}

// A Backlog sums up the [State.Pending] jobs.
type Backlog struct {
	GPUs    int     // asked for
	GPUTime float64 // at ideal speed, in GPU-seconds
	Savable int     // jobs whose deadline can still be met
	Others  int     // waiting jobs whose turn it is not
}

// Backlog returns the sums over the queue, in constant time.
func (s *State) Backlog() Backlog {
	q := s.inTurn()
	return Backlog{GPUs: q.gpus, GPUTime: q.gpuTime, Savable: len(q.urgent), Others: len(s.queue.pending) - len(q.pending)}
}

// Active returns the number of running jobs.
func (s *State) Active() int { return s.running.count() }

// Running yields the running jobs, by GPU type and then by expected end.
func (s *State) Running() iter.Seq[*Run] { return s.running.all() }

// Tenants yields the jobs that run on a GPU.
func (s *State) Tenants(g GPU) iter.Seq[*Run] { return s.running.tenants(g) }

// AppendGPUs appends a running job's GPUs to gpus, in rising order.
func (s *State) AppendGPUs(gpus []GPU, r *Run) []GPU { return s.running.appendGPUs(gpus, r) }

// Remaining returns the seconds that a job is expected to need if it had its
// GPUs to itself from now on.
func (s *State) Remaining(r *Run) float64 { return r.work.Remaining(s.Now()) }

// Used returns the seconds that a job's progress since its last start would have taken alone.
func (s *State) Used(r *Run) float64 { return r.usedBefore + r.work.Done(s.Now())*r.work.Alone }

// Accuracy returns a trial's accuracy after each epoch that is over.
func (s *State) Accuracy(r *Run) []float64 {
	if s.imagined {
		return nil
	}
	epochs := len(r.Job.curve)
	if r.Job.epoch > 0 {
		epochs = min(epochs, int((r.earlier()+r.work.Done(s.Now()))/r.Job.epoch+1e-9))
	}
	return slices.Clip(r.Job.curve[:epochs])
}

// Free returns the number of GPUs of a type on which a job can start alone.
func (s *State) Free(t int) int { return s.running.line.Free(t) }

// FreeOn is [State.Free] for one node.
func (s *State) FreeOn(node int) int { return s.running.line.FreeOn(node) }

// EmptyNodes returns how many of a type's nodes have [Cluster.NodeSize] GPUs free.
func (s *State) EmptyNodes(t int) int { return s.running.line.EmptyNodes(t) }

// AppendFree appends up to n free GPUs of a node to gpus.
func (s *State) AppendFree(gpus []GPU, node, n int) []GPU {
	return s.running.appendIdle(gpus, node, min(n, s.FreeOn(node)))
}

// Drained returns when the last job on a node is expected to end; now, if there is none.
func (s *State) Drained(node int) float64 { return s.notPast(s.running.line.Drained(node)) }

// FreeAt returns when a type is expected to have room for a gang, on one node
// if its nodes are that large, provided that nothing else starts. It looks a
// bounded way ahead, and so may be early for a busy cluster.
func (s *State) FreeAt(t, gpus int) float64 {
	at, _ := s.running.line.FreeAt(t, gpus)
	return s.notPast(at)
}

// notPast is max with now. It is asked for every candidate, and the built-in is several times slower.
func (s *State) notPast(at float64) float64 {
	if at < s.running.now {
		return s.running.now
	}
	return at
}

// FirstRoom returns the node on which [State.FreeAt] expects room, or -1 for a gang that spans several.
func (s *State) FirstRoom(t, gpus int) (node int) {
	_, node = s.running.line.FreeAt(t, gpus)
	return node
}

// FreeFrom returns when a GPU is expected to be free: -Inf if it is, and +Inf if
// it is unavailable or reserved.
func (s *State) FreeFrom(g GPU) float64 { return s.running.line.FreeFrom(int(g)) }

// NextEnd returns when the next job on a type is expected to end, or +Inf.
func (s *State) NextEnd(t int) float64 {
	if ends := s.running.line.Ends(t); len(ends) > 0 {
		return ends[0].Value
	}
	return math.Inf(1)
}

// reuse copies src into the memory of dst.
func reuse[S ~[]E, E any](dst, src S) S { return append(dst[:0], src...) }
