package env

import "math"

// Clone returns an independent copy of the gym, in the middle of its episode.
func (g *Gym) Clone() *Gym {
	clone := new(Gym)
	clone.copyFrom(g)
	if g.log != nil {
		clone.log = g.log.clone()
	}
	return clone
}

// Branch makes g, whose memory it reuses, a cheap copy of from in which only
// so many more jobs arrive. Branches of one gym share their luck, so their
// costs compare decisions. A branch keeps no schedule, and counts its
// [Gym.Cost] in jobs: a lost deadline of mean weight costs 1.
func (g *Gym) Branch(from *Gym, arrivals int) {
	g.copyFrom(from)
	g.limit = g.next + min(max(arrivals, 0), g.limit-g.next)
	if e := g.episode; e != nil {
		jobs := float64(len(e.jobs))
		g.costScale = books{e.costScale.late / jobs, e.costScale.delay / jobs}
	}
	g.charged, g.stepsLeft = g.Cost(), math.MaxInt
}

func (g *Gym) copyFrom(src *Gym) {
	g.state.copyFrom(&src.state)
	g.episode, g.truth, g.next, g.limit = src.episode, src.truth, src.next, src.limit
	g.ends, g.endOf = reuse(g.ends, src.ends), reuse(g.endOf, src.endOf)
	g.costScale, g.charged, g.stepsLeft, g.log = src.costScale, src.charged, src.stepsLeft, nil
}

// Imagine makes g, whose memory it reuses, a branch in which the state's
// estimates come true and no further job arrives. It knows nothing that the
// state does not, so a policy may use it to look ahead. It cannot be reset.
func (g *Gym) Imagine(s *State) {
	g.state.copyFrom(s)
	g.state.imagined = true
	g.episode, g.truth, g.next, g.limit, g.log = nil, nil, 0, 0, nil
	g.ends = g.ends[:0]
	for t := range s.pools {
		for _, e := range s.pools[t].ends {
			g.scheduleEnd(e.ref)
		}
	}
	g.costScale = books{s.history.meanWeight(), s.history.meanWeight() * s.MeanIdeal()}
	g.charged, g.stepsLeft = g.Cost(), math.MaxInt
}
