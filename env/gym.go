package env

import (
	"errors"
	"math"
)

// instant is the span within which events count as simultaneous, in seconds.
const instant = 1e-6

// A Gym simulates one episode: a list of jobs arriving at a cluster. Time moves
// from event to event. The gym makes the moves that leave no choice, so after
// [Gym.Reset] and each [Gym.Step] either a policy must decide or the episode is
// over. It never resets by itself.
type Gym struct {
	state   State
	episode *episode  // shared with copies
	truth   []float64 // by ID, the true work in estimates; shared with copies

	next, limit int       // IDs from next up to limit are still to arrive
	ends        index     // runs, by true end
	endOf       []float64 // by slot
	costScale   books     // divides the books into a cost
	charged     float64   // the cost that rewards have reported
	stepsLeft   int

	log   *log         // nil in a branch
	watch func(*State) // never copied
}

// A Step is what follows a reset or an action.
type Step struct {
	// State is the observation, with the legal actions in [State.Candidates].
	State *State
	// Reward is the fall in [Gym.Cost]. The rewards of an episode, that of its
	// reset included, add up to minus its cost.
	Reward float64
	// Terminated is true once every job has ended. Truncated is true if the
	// episode was cut off before that, by [Options.MaxSteps].
	Terminated, Truncated bool
}

// Done reports whether the episode is over, in either way.
func (s Step) Done() bool { return s.Terminated || s.Truncated }

// Reset starts the episode over. The seed draws the errors of the estimates.
func (g *Gym) Reset(seed uint64) Step {
	e := g.episode
	requests, truth := e.estimate(seed)
	g.state.reset(e.cluster, e.options.Rules, requests)
	g.state.now = requests[0].Submit
	g.truth, g.next, g.limit, g.ends = truth, 0, len(requests), g.ends[:0]
	g.costScale, g.charged, g.stepsLeft = e.costScale, 0, e.options.MaxSteps
	if g.stepsLeft == 0 {
		g.stepsLeft = math.MaxInt
	}
	if g.log != nil {
		g.log.reset(len(requests))
	}
	g.admit()
	return g.settle()
}

// Step carries out an action. An illegal one is an error, and changes nothing.
func (g *Gym) Step(a Action) (Step, error) {
	if g.terminated() || g.stepsLeft == 0 {
		return Step{}, errors.New("the episode is over, or was never reset")
	}
	if err := g.act(a); err != nil {
		return Step{}, err
	}
	g.stepsLeft--
	return g.settle(), nil
}

// Watch has the gym show its state to f before each move that it makes by
// itself, so that f and the policy together see every instant. f may take a
// [State.Snapshot], and must not list or try actions. Nil ends the watch.
func (g *Gym) Watch(f func(*State)) { g.watch = f }

// State returns the current observation.
func (g *Gym) State() *State { return &g.state }

// Cost returns the episode's cost as projected from the jobs seen so far: a
// running one by its expected end, a waiting one as if it started now on its
// best type. So a bad placement is charged when it is made, not when it ends.
// Once every job has ended it is the episode's cost.
func (g *Gym) Cost() float64 {
	books := g.state.books
	return books.late/g.costScale.late + g.state.rules.JCTWeight*books.delay/g.costScale.delay
}

// Settled reports whether every job has started, so that no decision is left
// but the sizes of time slices.
func (g *Gym) Settled() bool { return g.next == g.limit && len(g.state.queue.pending) == 0 }

func (g *Gym) terminated() bool { return g.Settled() && g.state.Active() == 0 }

// settle makes every move that is not the policy's.
func (g *Gym) settle() Step {
	for !g.terminated() {
		d, imposed := g.state.imposed()
		if !imposed {
			break
		}
		if g.watch != nil {
			g.watch(&g.state)
		}
		if d.Kind == Wait {
			g.wait(0)
		} else if err := g.act(d.Action); err != nil {
			panic("env: an imposed action is illegal: " + err.Error())
		}
	}
	cost := g.Cost()
	step := Step{State: &g.state, Reward: g.charged - cost, Terminated: g.terminated()}
	step.Truncated = !step.Terminated && g.stepsLeft == 0
	g.charged = cost
	return step
}

func (g *Gym) act(a Action) error {
	s := &g.state
	if err := s.Check(a); err != nil {
		return err
	}
	if a.Kind == Wait {
		g.wait(a.Until)
		return nil
	}
	first := s.scratch.checked[0]
	g.unschedule(first)
	s.apply(a)
	g.schedule(first)
	if g.log != nil && a.Kind == Start {
		g.log.start(a.Job, s.now, s.scratch.checked)
	}
	return nil
}

// wait moves to the next event, and handles all that happens then.
func (g *Gym) wait(until float64) {
	s := &g.state
	next := s.GuardWake()
	if len(g.ends) > 0 {
		next = min(next, g.ends[0].value)
	}
	if until != 0 && until > s.now {
		next = min(next, until)
	}
	if g.next < g.limit && s.requests[g.next].Submit <= next+instant {
		next = s.requests[g.next].Submit
	}
	if g.log != nil {
		g.log.pass(s, next)
	}
	s.advance(next)
	for len(g.ends) > 0 && g.ends[0].value <= next+instant {
		g.finish(g.ends[0].ref)
	}
	s.renewEstimates()
	g.admit()
}

func (g *Gym) admit() {
	for s := &g.state; g.next < g.limit && s.requests[g.next].Submit <= s.now; g.next++ {
		s.remember(s.requests[g.next])
		s.enqueue(s.requests[g.next])
	}
}

func (g *Gym) finish(slot int32) {
	run := &g.state.runs[slot]
	g.unschedule(run.first)
	if g.log != nil {
		g.log.jobs[run.Job.ID].end = g.state.now
	}
	g.state.finish(slot, g.trueWork(run))
	g.schedule(run.first)
}

func (g *Gym) trueWork(run *Run) float64 {
	if g.truth == nil {
		return run.total
	}
	return g.truth[run.Job.ID]
}

// unschedule forgets when the tenants of a GPU end, as their speeds are about to change.
func (g *Gym) unschedule(first GPU) {
	s := &g.state
	for slot := s.gpus[first].run; slot != none; slot = s.runs[slot].next {
		g.ends.remove(entry{value: g.endOf[slot], tie: int32(first), ref: slot})
	}
}

func (g *Gym) schedule(first GPU) {
	for slot := g.state.gpus[first].run; slot != none; slot = g.state.runs[slot].next {
		g.scheduleEnd(slot)
	}
}

func (g *Gym) scheduleEnd(slot int32) {
	for len(g.endOf) <= int(slot) {
		g.endOf = append(g.endOf, 0)
	}
	run := &g.state.runs[slot]
	g.endOf[slot] = max(run.since+(g.trueWork(run)-run.done)/run.rate, g.state.now)
	g.ends.insert(entry{value: g.endOf[slot], tie: int32(run.first), ref: slot})
}
