package env

import (
	"errors"
	"math"

	"github.com/roost/roost/env/internal/estimate"
	"github.com/roost/roost/env/internal/events"
)

// A Gym simulates one episode: a list of jobs arriving at a cluster. Time moves
// from event to event. The gym makes the moves that leave no choice, so after
// [Gym.Reset] and each [Gym.Step] either a policy must decide or the episode is
// over. It never resets by itself.
type Gym struct {
	state     State
	events    events.Queue
	memory    estimate.Memory // of the jobs that have ended
	estimates estimates
	ended     []ending // at this instant
	cutShort  []ending // likewise, but only their log ended
	changed   []GPU    // by the action at hand: the first of each gang

	// These are shared with copies.
	episode  *episode
	requests []*Request // by ID, as their users state them
	truth    []float64  // by ID, the true work as a multiple of that

	costScale scale
	charged   float64 // the cost that rewards have reported
	stepsLeft int
	barren    int  // failures since any job got further
	stuck     bool // the jobs that are left will never end

	record *record      // nil in a branch
	watch  func(*State) // never copied
}

// A Step is what follows a reset or an action.
type Step struct {
	// State is the observation, with the legal actions in [State.Candidates].
	State *State
	// Reward is the fall in [Gym.Cost]. The rewards of an episode, that of its
	// reset included, add up to minus its cost.
	Reward float64
	// Terminated is true once every job has ended. Truncated is true if the
	// episode was cut off before that, by [Options.MaxSteps] or by [Failures] that
	// let some job never end.
	Terminated, Truncated bool
}

// Done reports whether the episode is over, in either way.
func (s Step) Done() bool { return s.Terminated || s.Truncated }

// Reset starts the episode over. The seed draws the errors of the estimates, and any failures.
func (g *Gym) Reset(seed uint64) Step {
	e := g.episode
	g.requests, g.truth, g.estimates.groups = e.stated(seed)
	g.memory.CopyFrom(&estimate.Memory{})
	g.estimates.memory = &g.memory
	g.state.reset(e.cluster, e.options.Rules, e.submits[0])
	g.events.Reset(e.submits)
	g.events.Fail(e.failures, e.submits[0], seed)
	g.barren, g.stuck = 0, false
	g.costScale, g.charged, g.stepsLeft = e.costScale, 0, e.options.MaxSteps
	if g.stepsLeft == 0 {
		g.stepsLeft = math.MaxInt
	}
	if g.record != nil {
		g.record.reset(len(e.jobs))
	}
	g.handleEvents()
	return g.untilChoice()
}

// Step carries out an action. An illegal one is an error, and changes nothing.
func (g *Gym) Step(a Action) (Step, error) {
	if g.terminated() || g.stepsLeft == 0 || g.stuck {
		return Step{}, errors.New("the episode is over, or was never reset")
	}
	a = g.state.waitAsMeant(a)
	if err := g.state.Check(a); err != nil {
		return Step{}, err
	}
	g.act(a)
	g.stepsLeft--
	return g.untilChoice(), nil
}

// Watch has the gym show its state to f before each move that it makes by
// itself, so that f and the policy together see every instant. f may take a
// [State.Snapshot], and must not list or try actions. Nil ends the watch.
//
// Deprecated: It serves the replay of package serve, which is the way to use it.
func (g *Gym) Watch(f func(*State)) { g.watch = f }

// State returns the current observation.
func (g *Gym) State() *State { return &g.state }

// Cost returns the episode's cost as projected from the jobs seen so far: a
// running one by its expected end, a waiting one as if it started now on its
// best type. So a bad placement is charged when it is made, not when it ends.
// Once every job has ended it is the episode's cost.
func (g *Gym) Cost() float64 {
	return g.costScale.cost(&g.state.rules, &g.state.queue.books, &g.state.running.books)
}

// Settled reports whether every job has started, so that no decision is left
// but stops and the sizes of time slices.
//
// Deprecated: It serves Roost's own look-ahead. Step until [Step.Done].
func (g *Gym) Settled() bool { return g.allStarted() }

func (g *Gym) allStarted() bool { return g.events.Arrivals() == 0 && len(g.state.queue.pending) == 0 }

func (g *Gym) terminated() bool { return g.allStarted() && g.state.Active() == 0 }

// untilChoice makes every move that is not the policy's.
func (g *Gym) untilChoice() Step {
	for !g.terminated() && !g.stuck {
		d, imposed := g.state.imposed()
		if !imposed {
			break
		}
		if g.watch != nil {
			g.watch(&g.state)
		}
		a := g.state.waitAsMeant(d.Action)
		// With nothing running and nothing to start, the gym still waits for an arrival.
		if a.Kind != Wait {
			if err := g.state.Check(a); err != nil {
				panic("env: an imposed action is illegal: " + err.Error())
			}
		}
		g.act(a)
	}
	cost := g.Cost()
	step := Step{State: &g.state, Reward: g.charged - cost, Terminated: g.terminated()}
	step.Truncated = !step.Terminated && (g.stepsLeft == 0 || g.stuck)
	g.charged = cost
	return step
}

// act carries out the action that was checked last.
func (g *Gym) act(a Action) {
	s := &g.state
	switch a.Kind {
	case Wait:
		g.wait(a.Until)
	case Pass:
		s.apply(a)
	default:
		g.place(a)
	}
}

// place carries out an action that changes who runs where.
func (g *Gym) place(a Action) {
	s := &g.state
	g.changed = g.changed[:0]
	for _, r := range a.Stops {
		run := s.running.runOf(r)
		g.changed = append(g.changed, run.first)
		if g.record != nil {
			g.record.stop(run, s.Now())
		}
	}
	if a.Kind != Stop {
		g.changed = append(g.changed, s.running.checked[0])
	}
	for _, gpu := range g.changed {
		g.cancelEnds(gpu)
	}
	run := s.apply(a)
	for _, gpu := range g.changed {
		if len(g.changed) > 1 {
			g.cancelEnds(gpu) // several may now have the same tenants
		}
		g.setEnds(gpu)
	}
	if g.record != nil && a.Kind == Start {
		g.record.start(run.Job, s.Now(), s.running.appendGPUs(s.running.checked[:0], run))
	}
}

// wait moves to the next event, or to wake if that is sooner and not 0.
func (g *Gym) wait(wake float64) {
	if wake == 0 {
		wake = math.Inf(1)
	}
	next := g.events.Next(wake)
	if !finite(next) || g.barren > barrenFailures*len(g.state.Cluster().nodes) {
		g.stuck = true
		return
	}
	if g.record != nil {
		g.record.pass(&g.state.running, next)
	}
	g.state.advance(next)
	g.handleEvents()
}

// handleEvents handles all that happens now.
func (g *Gym) handleEvents() {
	s, arrivals := &g.state, 0
	g.ended, g.cutShort = g.ended[:0], g.cutShort[:0]
	for e, due := g.events.Pop(s.Now()); due; e, due = g.events.Pop(s.Now()) {
		switch e.Kind {
		case events.End:
			g.finish(&s.running.runs[e.ID])
		case events.NodeUp:
			s.running.setDown(e.ID, -1)
		case events.NodeDown:
			g.fail(e.ID)
		case events.Submit:
			s.queue.add(g.requests[e.ID], s.Now())
			arrivals++
		}
	}
	learnEnds(&g.memory, g.ended)
	learnUnfinished(&g.memory, g.cutShort)
	g.estimates.refresh(s)
	for _, r := range s.queue.pending[len(s.queue.pending)-arrivals:] {
		s.past.submitted(r)
	}
	s.running.renewEstimates()
	s.review()
}

func (g *Gym) finish(run *Run) {
	s, truth := &g.state, g.trueWork(run)
	g.barren = 0
	if g.record != nil {
		g.record.end(run, s.Now())
	}
	if !s.imagined { // an imagined end says nothing of how good estimates are
		g.learnFrom(run, truth)
	}
	g.cancelEnds(run.first)
	s.running.finish(run, truth)
	g.setEnds(run.first)
}

// trueWork is in units of the estimate with which the stretch began.
func (g *Gym) trueWork(run *Run) float64 {
	if g.episode == nil {
		return run.work.Total
	}
	if run.Job.Progress.Stops > 0 && g.estimates.groups == nil && g.truth[run.Job.ID] == 1 {
		return 1 // exactly, as policies tell estimates that are never wrong from the rest
	}
	return g.truth[run.Job.ID]*(g.requests[run.Job.ID].Ideal/run.Job.Ideal) - run.earlier()
}

// cancelEnds forgets when the tenants of a GPU end, as their speeds are about to change.
func (g *Gym) cancelEnds(first GPU) {
	for run := range g.state.Tenants(first) {
		g.events.CancelEnd(run.slot)
	}
}

func (g *Gym) setEnds(first GPU) {
	for run := range g.state.Tenants(first) {
		g.setEnd(run)
	}
}

func (g *Gym) setEnd(run *Run) {
	g.events.SetEnd(run.slot, max(run.work.Reaches(g.trueWork(run)), g.state.Now()), int(run.first))
}
