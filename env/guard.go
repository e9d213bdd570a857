package env

import (
	"cmp"
	"math"
)

// overdueTried bounds how many overdue jobs the guard tries to start at once. Each
// costs a walk of the timeline, and in an overload thousands are overdue.
const overdueTried = 16

// The guard keeps jobs from starving. It sends each overdue job, oldest first, to
// the GPUs on which it is expected to end first. If those are free it starts the
// job. For the oldest that must wait it reserves nodes, from when they are expected
// to have room; until then others may backfill them. It stops at the first job that
// would take the jobs that it started past their share of the cluster. All this
// follows from the state alone, so a server needs no memory to keep a reservation.
// Jobs that go first come before the overdue, and take any GPUs that are free.
type guard struct {
	start    Action   // the start that it imposes, if Job is set
	job      *Request // for which it reserves
	reserved []int    // nodes: first those of the turns that have passed, then job's
	own      int      // where job's begin
	from     float64  // when those are expected to have room for it

	// These are memory to reuse, which copies do not share.
	best, trying []int // nodes
	portions     []int // by node
	counted      []int // the nodes whose portion is not 0
}

func (g *guard) copyFrom(src *guard) {
	on := reuse(g.start.On, src.start.On)
	g.start, g.job, g.reserved, g.own = src.start, src.job, reuse(g.reserved, src.reserved), src.own
	g.start.On, g.from = on, src.from
}

// Reservation returns the job for which the starvation guard holds nodes, and
// those nodes; nil if there is none.
func (s *State) Reservation() (*Request, []int) { return s.guard.job, s.guard.reserved[s.guard.own:] }

// ReservedFrom returns when the nodes of the [State.Reservation] are expected to have room for its job.
func (s *State) ReservedFrom() float64 { return max(s.guard.from, s.Now()) }

// BeyondGuardShare reports whether a waiting job is overdue, and the guard leaves it
// to the policy only because of [Rules.GuardShare].
func (s *State) BeyondGuardShare(r *Request) bool {
	return s.rules.MaxWait > 0 && r.waitingSince()+s.rules.MaxWait <= s.Now() && !r.first() && !withinShare(s, r)
}

// GuardWake returns when the next waiting job becomes overdue, or +Inf.
//
// Deprecated: The gym wakes by itself, and a server's answer says when to ask again.
func (s *State) GuardWake() float64 { return s.guard.nextOverdue(s) }

// overdue visits the oldest jobs that have waited for too long in all, and returns when the
// next one will have. A job that has run has waited for less than its age.
func overdue(s *State, visit func(*Request) bool) (next float64) {
	next, tried := math.Inf(1), 0
	for _, r := range s.Pending() {
		if at := r.waitingSince() + s.rules.MaxWait; at > s.Now() {
			next = min(next, at)
			if r.Submit+s.rules.MaxWait >= next {
				break
			}
			continue
		}
		tried++
		if !visit(r) || tried == overdueTried {
			break
		}
	}
	return next
}

func (g *guard) nextOverdue(s *State) float64 {
	if s.rules.MaxWait == 0 {
		return math.Inf(1)
	}
	return overdue(s, func(*Request) bool { return true })
}

// pass lets the reservation stand while other jobs have their turns.
func (g *guard) pass() { g.job, g.own = nil, len(g.reserved) }

// lift ends every reservation.
func (g *guard) lift(u *running) {
	g.own = 0
	g.liftOwn(u)
}

func (g *guard) liftOwn(u *running) {
	u.line.Lift(g.reserved[g.own:])
	g.job, g.reserved = nil, g.reserved[:g.own]
}

func (g *guard) review(s *State) {
	if s.rules.MaxWait == 0 && s.queue.first == 0 && g.start.Job == nil && g.job == nil {
		return
	}
	g.liftOwn(&s.running)
	g.start.Job = nil
	if s.queue.first > 0 && g.serveFirst(s) || s.rules.MaxWait == 0 {
		return
	}
	overdue(s, func(r *Request) bool { return withinShare(s, r) && !g.serve(s, r) })
}

// serveFirst serves the oldest of the jobs that go first, and reports whether one starts.
func (g *guard) serveFirst(s *State) bool {
	tried, pending := 0, s.Pending()
	for i := 0; i < len(pending) && tried < overdueTried; i++ {
		if !pending[i].first() {
			continue
		}
		if g.serve(s, pending[i]) {
			return true
		}
		tried++
	}
	return false
}

// serve has an overdue job start, or reserves for it if no older one has a reservation.
// It reports whether the job starts.
func (g *guard) serve(s *State, r *Request) bool {
	start := quickest(s.shortlist.startsOf(s, r))
	if start == nil && (g.job != nil || s.running.rank(r) == blocked) {
		return false
	}
	from, end := g.quickestAfterWaiting(&s.running, r)
	if start != nil && (r.first() || s.Now()+start.RunTime <= end+r.pause) {
		g.start = Action{Kind: Start, Job: r, On: admission{&s.running}.spell(g.start.On, start)}
		return true
	}
	if g.job == nil {
		g.reserve(&s.running, r, from)
	}
	return false
}

// withinShare reports whether the guard may start one more job.
func withinShare(s *State, r *Request) bool {
	held, share := s.running.guarded, cmp.Or(s.rules.GuardShare, DefaultGuardShare)
	return held == 0 || share == 1 || float64(held+r.GPUs) <= share*float64(s.Cluster().GPUs())
}

// quickest returns the start on free GPUs with which a job ends first, or nil.
func quickest(starts []Candidate) (best *Candidate) {
	for i := range starts {
		if c := &starts[i]; c.Job != nil && c.Partner == nil && c.Stops == 0 && (best == nil || c.RunTime < best.RunTime) {
			best = c
		}
	}
	return best
}

// quickestAfterWaiting returns the start with the earliest end that the job can expect if it
// waits for running jobs, and leaves the nodes in g.best; +Inf if no one type would hold it.
func (g *guard) quickestAfterWaiting(u *running, r *Request) (start, end float64) {
	start, end, g.best = u.now, math.Inf(1), g.best[:0]
	for t := range u.cluster.types {
		for _, gpus := range r.sizes {
			at := g.firstFit(u, r, t, gpus)
			if !finite(at) {
				continue
			}
			if ends := max(at, u.now) + r.RunTimeAs(t, gpus, len(g.trying)); ends < end {
				start, end, g.best = at, ends, reuse(g.best, g.trying)
			}
		}
	}
	return start, end
}

// reserve holds the nodes in g.best for a job. Given none, it holds all that a mixed job can use.
func (g *guard) reserve(u *running, r *Request, from float64) {
	g.from = from
	if len(g.best) == 0 && r.Mixed { // only several types together hold it
		for node := range u.cluster.nodes {
			if r.Accepts(node) && finite(r.RunTime(u.cluster.TypeOf(node))) && !u.line.Reserved(node) {
				g.best, g.from = append(g.best, node), max(g.from, u.line.Drained(node))
			}
		}
	}
	if r.first() { // others wait for it, so its nodes are not lent on an estimate
		from = u.now
	}
	if len(g.best) > 0 {
		g.job, g.reserved = r, append(g.reserved, g.best...)
		u.line.Reserve(g.best, from)
	}
}

// firstFit returns after which end a gang is expected to fit on a type, and leaves
// the nodes in g.trying.
func (g *guard) firstFit(u *running, r *Request, t, gpus int) (at float64) {
	packs, spreads := finite(r.RunTimeAs(t, gpus, 1)), finite(r.RunTimeAs(t, gpus, 2))
	if len(g.portions) != len(u.cluster.nodes) {
		g.portions, g.counted = make([]int, len(u.cluster.nodes)), nil
	}
	for _, node := range g.counted {
		g.portions[node] = 0
	}
	g.trying, g.counted = g.trying[:0], g.counted[:0]
	total := 0
	// fits counts a node as having so many GPUs free at a time.
	fits := func(when float64, node, free int) bool {
		room, _ := admission{u}.roomAt(r, node, math.Inf(1), when)
		free = min(free, room)
		if packs && free >= gpus {
			g.trying = append(g.trying[:0], node)
			return true
		}
		if had, has := g.portions[node], r.portion(free, gpus); spreads && has > had {
			total, g.portions[node] = total+has-had, has
			if had == 0 {
				g.trying, g.counted = append(g.trying, node), append(g.counted, node)
			}
		}
		return total >= gpus && (r.pods == nil || g.portionsHold(r, t))
	}
	for _, e := range u.open(r, t, 1) {
		fits(u.now, int(e.Ref), u.line.FreeOn(int(e.Ref)))
	}
	at = math.Inf(1)
	visit := func(when float64, node, free int) bool {
		if fits(when, node, free) {
			at = when
		}
		return !finite(at)
	}
	if r.namesFew(t) {
		u.line.ReleasesOn(r.nodesOf(t), visit)
	} else {
		u.line.Releases(t, math.MaxInt, visit)
	}
	return at
}

func (g *guard) portionsHold(r *Request, t int) bool {
	return r.dealOn(t, func(node int) int { return g.portions[node] }, nil)
}
