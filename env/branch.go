package env

import "math"

// Clone returns an independent copy of the gym, in the middle of its episode.
func (g *Gym) Clone() *Gym {
	clone := new(Gym)
	clone.copyFrom(g)
	if g.record != nil {
		clone.record = g.record.clone()
	}
	return clone
}

// Branch makes g, whose memory it reuses, a cheap copy of from in which only
// so many more jobs arrive. Branches of one gym share their luck, so their
// costs compare decisions. A branch keeps no schedule, and counts its
// [Gym.Cost] in jobs: a lost deadline of mean weight costs 1.
func (g *Gym) Branch(from *Gym, arrivals int) {
	g.copyFrom(from)
	g.events.LimitArrivals(arrivals)
	if e := g.episode; e != nil {
		jobs := float64(len(e.jobs))
		g.costScale = scale{e.costScale.weight / jobs, e.costScale.ideal / jobs, e.costScale.energy / jobs}
	}
	g.charged, g.stepsLeft = g.Cost(), math.MaxInt
}

func (g *Gym) copyFrom(src *Gym) {
	g.state.copyFrom(&src.state)
	g.events.CopyFrom(&src.events)
	g.memory.CopyFrom(&src.memory)
	g.episode, g.requests, g.truth = src.episode, src.requests, src.truth
	g.estimates.groups, g.estimates.memory = src.estimates.groups, &g.memory
	g.costScale, g.charged, g.stepsLeft, g.record = src.costScale, src.charged, src.stepsLeft, nil
	g.barren, g.stuck = src.barren, src.stuck
}

// Imagine makes g, whose memory it reuses, a branch in which the state's
// estimates come true, no further job arrives, and no node fails or comes back. It knows nothing that the
// state does not, so a policy may use it to look ahead. It cannot be reset.
func (g *Gym) Imagine(s *State) {
	g.state.copyFrom(s)
	g.state.imagined = true
	g.episode, g.requests, g.estimates.groups, g.record = nil, nil, nil, nil
	g.events.Reset(nil)
	g.barren, g.stuck = 0, false
	for run := range g.state.Running() {
		g.setEnd(run)
	}
	g.costScale = scale{s.past.meanWeight(), s.past.meanWeight() * s.MeanIdeal(), s.meanEnergy()}
	g.charged, g.stepsLeft = g.Cost(), math.MaxInt
}
