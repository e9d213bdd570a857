package env

import (
	"iter"
	"slices"
)

// DefaultJCTWeight is the usual value of [Rules.JCTWeight].
const DefaultJCTWeight = 0.25

// Rules hold for every policy, in the gym and on a live cluster.
type Rules struct {
	// JCTWeight is the weight of completion time in the cost, against 1 for
	// deadlines. It is not negative; [DefaultJCTWeight] is a good value.
	JCTWeight float64
	// MaxWait is the wait, in seconds, after which the starvation guard reserves
	// GPUs for a job. Zero turns the guard off.
	MaxWait float64
}

func (r Rules) validate() error {
	if err := inRange("jct-weight", r.JCTWeight, 0, 1e6); err != nil {
		return err
	}
	return inRange("max-wait", r.MaxWait, 0, MaxTime)
}

// A State is what a policy observes: the cluster now, the queue, and the legal
// actions. Slices and *Run values that it returns belong to it, and are valid
// until it next changes.
type State struct {
	cluster *Cluster
	rules   Rules
	now     float64
	history History

	requests []*Request // by ID; shared with copies
	queue    queue
	pools    []pool // by type
	nodes    []nodeState
	gpus     []gpuState
	runs     []Run   // by slot
	spare    []int32 // unused slots
	reserved reservation

	busy        int  // GPUs with a job on them
	contested   int  // GPUs on which two or more sliced jobs take turns
	imagined    bool // time here is not real, so nothing new may be observed
	books       books
	fingerprint uint64
	scratch     scratch
}

// books project the cost of every job seen so far: an ended one as it ended, a
// running one from its expected end, and a waiting one as if it started now on
// its best type. Both sums are weighted.
type books struct {
	late  float64 // jobs
	delay float64 // seconds of JCT beyond the ideal time
}

// scratch is memory that a State reuses and never copies.
type scratch struct {
	listed     bool // candidates are up to date
	candidates []Candidate
	window     []*Request
	promise    []float64
	gpus       []GPU  // for trying placements
	placed     []GPU  // for the placement last handed out
	checked    []GPU  // for the action being checked
	turns      []*Run // the sliced tenants of one GPU
	freed      []int  // by node; all zero between uses
}

// reset empties the state, keeping its memory.
func (s *State) reset(c *Cluster, rules Rules, requests []*Request) {
	s.cluster, s.rules, s.requests = c, rules, requests
	s.history, s.books, s.fingerprint, s.busy, s.contested = History{}, books{}, 0, 0, 0
	s.queue.copyFrom(&queue{})
	s.reserved.copyFrom(&reservation{})
	s.runs, s.spare = s.runs[:0], s.spare[:0]
	s.nodes = append(s.nodes[:0], make([]nodeState, len(c.nodes))...)
	s.gpus = s.gpus[:0]
	for range c.nodeOf {
		s.gpus = append(s.gpus, gpuState{run: none, next: none})
	}
	s.sizePools()
	for t := range s.pools {
		s.pools[t].copyFrom(&pool{})
	}
	for index, node := range c.nodes {
		for _, g := range node.Unavailable {
			s.gpus[c.firstGPU[index]+GPU(g)].unavailable = true
		}
		s.recount(index)
	}
	s.scratch.listed = false
}

func (s *State) sizePools() {
	types := len(s.cluster.types)
	s.pools = slices.Grow(s.pools[:0], types)[:types]
}

// Clone returns a copy on which to stage actions.
func (s *State) Clone() *State {
	clone := new(State)
	clone.copyFrom(s)
	return clone
}

func (s *State) copyFrom(src *State) {
	s.cluster, s.rules, s.now, s.history, s.requests = src.cluster, src.rules, src.now, src.history, src.requests
	s.busy, s.contested, s.imagined = src.busy, src.contested, src.imagined
	s.books, s.fingerprint = src.books, src.fingerprint
	s.queue.copyFrom(&src.queue)
	s.reserved.copyFrom(&src.reserved)
	s.sizePools()
	for t := range s.pools {
		s.pools[t].copyFrom(&src.pools[t])
	}
	s.nodes, s.gpus = reuse(s.nodes, src.nodes), reuse(s.gpus, src.gpus)
	s.runs, s.spare = reuse(s.runs, src.runs), reuse(s.spare, src.spare)
	s.scratch.listed = false
}

// Now returns the time, in seconds.
func (s *State) Now() float64 { return s.now }

// Cluster returns the nodes and their speeds.
func (s *State) Cluster() *Cluster { return s.cluster }

// Rules returns the rules in force.
func (s *State) Rules() Rules { return s.rules }

// History returns the summary of the past, which the caller must not change.
func (s *State) History() *History { return &s.history }

// MeanIdeal returns the running mean of ideal times: the unit in which
// policies measure time.
func (s *State) MeanIdeal() float64 { return s.history.Typical.Ideal + 1e-9 }

// Worth returns a GPU type's mean speed relative to the fastest type, over the
// jobs seen.
func (s *State) Worth(t int) float64 { return s.pools[t].worth }

// Active returns the number of running jobs.
func (s *State) Active() int { return len(s.runs) - len(s.spare) }

// Running yields the running jobs, by GPU type and then by expected end.
func (s *State) Running() iter.Seq[*Run] {
	return func(yield func(*Run) bool) {
		for t := range s.pools {
			for _, e := range s.pools[t].ends {
				if !yield(&s.runs[e.ref]) {
					return
				}
			}
		}
	}
}

// advance moves the clock, and charges the queue for the time that passed.
func (s *State) advance(to float64) {
	q := &s.queue
	s.books.delay += q.weight * (to - s.now)
	s.now = to
	lost := q.urgent.search(entry{value: to})
	for _, e := range q.urgent[:lost] {
		s.books.late += s.requests[e.ref].Weight
	}
	q.urgent = reuse(q.urgent, q.urgent[lost:])
	s.scratch.listed = false
}
