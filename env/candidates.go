package env

// MaxCandidates bounds the list that [State.Candidates] returns.
const MaxCandidates = 48

// How many nodes and partners of one type are weighed for one job.
const (
	nodesTried    = 4
	partnersTried = 24
)

// A Candidate is a legal action, with what it is expected to bring. Times are
// in seconds.
type Candidate struct {
	// Job is the job to start; nil for the candidate that waits.
	Job *Request
	// Partner is a job that it would share with, or nil.
	Partner *Run
	// It would hold GPUs GPUs on Nodes nodes. Node is the first of them, and
	// Type that node's; only if Mixed are there other types.
	GPUs, Nodes, Node, Type int
	Mixed                   bool

	// RunTime is how long it would run, slowed by any partner.
	RunTime float64
	// Meets is true if it has a deadline and would meet it.
	Meets bool
	// PartnerDelay is how much later its partners would end, and PartnerLost
	// the weight of those that this would make late.
	PartnerDelay, PartnerLost float64
	// GPUTime is the GPU-seconds by which it would keep GPUs busy longer, each
	// weighted by its type's [State.Worth].
	GPUTime float64
	// AddedCost is in jobs, against an ideal start now: the weight of each
	// deadline lost, and the weighted delay to itself and its partners.
	AddedCost float64
}

// Candidates returns a short list of legal actions. For each job of the
// [State.Window], each size and each GPU type, it weighs the nodes that fit
// best, a spread over nodes and the best partner, and keeps the most promising.
// The last candidate waits, if that is legal.
func (s *State) Candidates() []Candidate {
	if s.scratch.listed {
		return s.scratch.candidates
	}
	s.scratch.candidates = s.scratch.candidates[:0]
	for _, r := range s.Window() {
		s.offerAll(r)
	}
	s.prune()
	if s.CanWait() {
		s.scratch.candidates = append(s.scratch.candidates, Candidate{})
	}
	s.scratch.listed = true
	return s.scratch.candidates
}

// Action spells a candidate out. The action's GPUs are valid until the next
// call of Action or [State.Place].
func (s *State) Action(c *Candidate) Action {
	gpus := s.scratch.placed[:0]
	switch {
	case c.Job == nil:
		return Action{}
	case c.Partner != nil:
		gpus = s.AppendGPUs(gpus, c.Partner)
	case c.Mixed:
		gpus = s.mix(gpus, c.Job, c.GPUs)
	case c.Nodes > 1:
		gpus = s.spread(gpus, c.Job, c.Type, c.GPUs)
	default:
		gpus = s.AppendFree(gpus, c.Node, c.GPUs)
	}
	s.scratch.placed = gpus
	return Action{Kind: Start, Job: c.Job, On: gpus}
}

func (s *State) offerAll(r *Request) {
	for t := range s.pools {
		for _, gpus := range r.sizes {
			if s.pools[t].free >= gpus {
				s.offerAlone(r, t, gpus)
			}
		}
		switch {
		case len(s.pools[t].hosts) == 0 || !finite(r.RunTime(t)):
		case r.beside != nil:
			s.offerPair(r, t)
		case r.Sliced:
			s.offerSlice(r, t)
		case r.fractional():
			s.offerFraction(r, t)
		}
	}
	for i := 0; r.Mixed && i < len(r.sizes); i++ {
		if s.scratch.gpus = s.mix(s.scratch.gpus, r, r.sizes[i]); len(s.scratch.gpus) > 0 {
			if _, _, mixed := s.cluster.shape(s.scratch.gpus); mixed {
				s.offerOn(r, s.scratch.gpus)
			}
		}
	}
}

// spreadTolerance is how much slower a spread may be than a node that has
// room, and still be offered beside it.
const spreadTolerance = 1.3

func (s *State) offerAlone(r *Request, t, gpus int) {
	fits, runTime := s.fitting(r, t, gpus), r.RunTimeAs(t, gpus, 1)
	if len(fits) > 0 {
		c := Candidate{Job: r, GPUs: gpus, Nodes: 1, Node: int(fits[0].ref), Type: t, RunTime: runTime}
		c.GPUTime = runTime * float64(gpus) * s.pools[t].worth
		if r.fractional() {
			c.GPUTime *= r.Fraction
		}
		s.offer(&c, 0)
		if node := s.outlasting(r, fits, s.now+runTime); node != c.Node {
			c.Node = node
			s.offer(&c, 0)
		}
	}
	if gpus > 1 && (len(fits) == 0 || r.RunTimeAs(t, gpus, 2) < spreadTolerance*runTime) {
		if s.scratch.gpus = s.spread(s.scratch.gpus, r, t, gpus); len(s.scratch.gpus) > 0 {
			s.offerOn(r, s.scratch.gpus)
		}
	}
}

// outlasting returns, of the first few nodes, the one that a job which ends at
// end keeps from draining for the shortest time.
func (s *State) outlasting(r *Request, fits index, end float64) int {
	best := int(fits[0].ref)
	for _, e := range fits[1:min(len(fits), nodesTried)] {
		if node := int(e.ref); min(s.Drained(node), end) > s.Drained(best)+Tolerance && r.Accepts(node) {
			best = node
		}
	}
	return best
}

func (s *State) offerOn(r *Request, gpus []GPU) {
	c := Candidate{Job: r, GPUs: len(gpus), Node: s.cluster.NodeOf(gpus[0]), RunTime: r.RunTimeOn(gpus)}
	c.Type, c.Nodes, c.Mixed = s.cluster.shape(gpus)
	for _, g := range gpus {
		c.GPUTime += c.RunTime * s.pools[s.cluster.typeOf[s.cluster.nodeOf[g]]].worth
	}
	s.offer(&c, 0)
}

// offer sets Meets and AddedCost, given the partners' weighted delay, and lists the candidate.
func (s *State) offer(c *Candidate, delay float64) {
	r := c.Job
	late := r.Late(s.now + c.RunTime)
	c.Meets = !late && finite(r.Due)
	c.AddedCost = c.PartnerLost + s.rules.JCTWeight*(delay+s.Weight(r)*(c.RunTime-r.Ideal))/s.MeanIdeal()
	if late && r.latestStart() >= s.now {
		c.AddedCost += s.Weight(r)
	}
	s.scratch.candidates = append(s.scratch.candidates, *c)
}
