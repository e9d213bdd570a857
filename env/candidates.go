package env

import "github.com/roost/roost/env/internal/index"

// MaxCandidates bounds the list that [State.Candidates] returns. A network
// scores them all, so it sets the price of a decision, and the Python package's shapes.
const MaxCandidates = 48

// How many nodes and partners of one type are weighed for one job. They cover a
// cluster of some tens of GPUs, and keep a decision as quick on one of thousands.
const (
	nodesTried    = 4
	partnersTried = 24
)

// A Candidate is a legal action, with what it is expected to bring. Times are
// in seconds.
type Candidate struct {
	// Job is the job to start; nil for the candidate that waits.
	Job *Request
	// Stops is how many running jobs it stops; [State.Stopped] lists them. Run is set if
	// Job is running: it then moves, or stays and has its GPUs to itself.
	Stops int
	Run   *Run
	// Partner is a job that it would share with, or nil.
	Partner *Run
	// It would hold GPUs GPUs on Nodes nodes. Node is the first of them, and
	// Type that node's; only if Mixed are there other types.
	GPUs, Nodes, Node, Type int
	Mixed                   bool

	// RunTime is how long it would run, with any restart, and slowed by any partner.
	RunTime float64
	// Meets is true if it has a deadline and would meet it.
	Meets bool
	// PartnerDelay is how much later its partners would end, and PartnerLost the weight of
	// those that this would make late. Jobs that it stops count, as if they waited for it to end.
	PartnerDelay, PartnerLost float64
	// GPUTime is the GPU-seconds by which it would keep GPUs busy longer, each
	// weighted by its type's [State.Worth].
	GPUTime float64
	// AddedCost is in jobs, against an ideal start now: each deadline lost, the delay to
	// itself and its partners, and the energy wasted, as [Rules.Objective] weighs them.
	AddedCost float64

	firstStop, firstGPU int32 // in the shortlist's lists, if it stops jobs
}

// Candidates returns a short list of legal actions. For each job of a short
// queue or a bounded part of a long one, each size and each GPU type, it weighs the nodes that fit
// best, a spread over nodes and the best partner, and keeps the most promising.
// Those that stop jobs come after those that do not. The last candidate waits, if that is legal.
func (s *State) Candidates() []Candidate {
	l := &s.shortlist
	if !l.listed {
		l.begin(s, l.candidates)
		window := l.window()
		l.listMoves(window)
		// Most pairs of a long queue are pruned, and nearly all are legal. So at first only the rest are checked.
		l.listStarts(window, len(s.guard.reserved) > 0)
		if !l.careful && !l.pairsHold() {
			l.listStarts(window, true)
		}
		owed := s.turn.owed && quickest(l.offers) != nil
		for i := range l.moves {
			l.offers = append(l.offers, l.moves[i].Candidate)
		}
		if s.Active() > 0 && !owed {
			l.offers = append(l.offers, Candidate{})
		}
		l.candidates, l.listed = l.offers, true
	}
	return l.candidates
}

// A shortlist makes candidates. It is all memory to reuse, and says nothing that
// the state does not.
type shortlist struct {
	s *State
	admission
	displacing

	listed     bool // candidates are up to date
	careful    bool // each pair is checked as it is offered
	candidates []Candidate
	starts     []Candidate              // of the job last asked about
	offers     []Candidate              // whichever of those two is being made
	jobs       []*Request               // the window
	oldest     [2]index.Index[*Request] // for that
	// The rank of a second of delay, and of one of GPU time, each times the mean weight.
	perSecond, perGPUSecond float64
	perDeadline             float64 // the objective's weight
	samples                 []sample
	prospects               []prospect
	ranks                   []float64
	bests                   []int // by account, an index of offers
}

func (l *shortlist) begin(s *State, memory []Candidate) {
	l.s, l.admission, l.offers = s, admission{&s.running}, memory[:0]
	if !l.listed { // or else the state is that for which they were drawn
		l.samples, l.prospects = l.samples[:0], l.prospects[:0]
	}
	perT := 1 / s.MeanIdeal()
	l.perSecond, l.perGPUSecond = s.rules.JCTWeight*perT, gpuTimeRank*s.past.meanWeight()*perT
	l.perDeadline = s.rules.deadlineWeight()
}

func (l *shortlist) listStarts(window []*Request, careful bool) {
	l.offers, l.careful = l.offers[:0], careful
	for _, r := range window {
		l.offerAll(r)
	}
	l.prune(MaxCandidates - 1 - len(l.moves))
}

// startsOf returns all the starts that are weighed for one job, and leaves the candidates alone.
func (l *shortlist) startsOf(s *State, r *Request) []Candidate {
	l.begin(s, l.starts)
	l.careful = true
	l.offerAll(r)
	l.starts = l.offers
	return l.starts
}

func (l *shortlist) offerAll(r *Request) {
	for t := range l.cluster.types {
		for _, gpus := range r.sizes {
			if l.line.IdleGPUs(t) >= gpus {
				l.offerAlone(r, t, gpus)
			}
		}
		switch {
		case len(l.hosts[t]) == 0 || !finite(r.RunTime(t)):
		case r.beside != nil:
			l.offerPair(r, t)
		case r.Sliced:
			l.offerSlice(r, t)
		case r.fractional():
			l.offerFraction(r, t)
		}
	}
	for i := 0; r.Mixed && i < len(r.sizes); i++ {
		l.trying = l.mix(l.trying, r, r.sizes[i])
		if len(l.trying) > 0 {
			if _, _, mixed := l.cluster.span(l.trying); mixed {
				l.offerOn(r, l.trying)
			}
		}
	}
}

// spreadTolerance is how much slower a spread may be than a node that has
// room, and still be offered beside it. A slower one would only crowd the list.
const spreadTolerance = 1.3

func (l *shortlist) offerAlone(r *Request, t, gpus int) {
	fits, runTime := l.fitting(r, t, gpus), r.RunTimeAs(t, gpus, 1)
	if len(fits) > 0 {
		c := l.add(r, t, gpus)
		c.Node, c.RunTime = int(fits[0].Ref), r.pause+runTime
		c.GPUTime = c.RunTime * float64(gpus) * l.s.Worth(t)
		if r.fractional() {
			c.GPUTime *= r.Fraction
		}
		l.appraiseStart(c, 0, c.RunTime)
		if node := l.outlasting(r, gpus, fits, runTime); node != c.Node {
			l.offers = append(l.offers, *c)
			l.offers[len(l.offers)-1].Node = node
		}
	}
	if gpus > 1 && (len(fits) == 0 || r.RunTimeAs(t, gpus, 2) < spreadTolerance*runTime) {
		l.trying = l.spread(l.trying, r, t, gpus)
		if len(l.trying) > 0 {
			l.offerOn(r, l.trying)
		}
	}
}

// outlasting returns, of the first few nodes, the one that a job
// keeps from draining for the shortest time.
func (l *shortlist) outlasting(r *Request, gpus int, fits index.Index[int32], runTime float64) int {
	best, end := int(fits[0].Ref), l.now+runTime
	for _, e := range fits[1:min(len(fits), nodesTried)] {
		outlasted := l.s.Drained(best) + Tolerance
		if node := int(e.Ref); l.s.Drained(node) > outlasted && end > outlasted && l.takes(r, node, gpus, runTime) {
			best = node
		}
	}
	return best
}

func (l *shortlist) offerOn(r *Request, gpus []GPU) {
	c := l.add(r, 0, len(gpus))
	c.Node, c.RunTime = l.cluster.NodeOf(gpus[0]), r.pause+r.RunTimeOn(gpus)
	c.Type, c.Nodes, c.Mixed = l.cluster.span(gpus)
	for _, g := range gpus {
		c.GPUTime += c.RunTime * l.s.Worth(l.cluster.typeOfGPU(g))
	}
	l.appraiseStart(c, 0, c.RunTime)
}

// add lists a start on one node, for the caller to fill in where it lies: to copy one costs as much as to make it.
func (l *shortlist) add(r *Request, t, gpus int) *Candidate {
	l.offers = append(l.offers, Candidate{})
	c := &l.offers[len(l.offers)-1]
	c.Job, c.Type, c.GPUs, c.Nodes = r, t, gpus, 1
	return c
}

// appraiseStart is appraise for a waiting job.
func (l *shortlist) appraiseStart(c *Candidate, delay, busy float64) {
	l.appraise(c, delay, busy, c.Job.Ideal, c.Job.latestStart() >= l.now)
}

// appraise sets Meets and AddedCost, for a job that has so much ideal time left and,
// if savable, could still meet its deadline. It takes the partners' weighted delay, and how much longer the GPUs stay busy.
func (l *shortlist) appraise(c *Candidate, delay, busy, left float64, savable bool) {
	r, weight := c.Job, l.s.Weight(c.Job)
	late := r.Late(l.now + c.RunTime)
	c.Meets = !late && finite(r.Due)
	c.AddedCost += l.perDeadline*c.PartnerLost + l.s.rules.JCTWeight*(delay+weight*(c.RunTime-left))/l.s.MeanIdeal()
	if late && savable {
		c.AddedCost += l.perDeadline * weight
	}
	if l.s.rules.beyondJCT() {
		c.AddedCost += l.s.Surcharge(r, c.Run, l.now+left, l.now+c.RunTime) + l.s.Waste(r, c.Type, busy*float64(c.GPUs), left)
	}
}
