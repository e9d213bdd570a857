package env

// This file has what a gym knows and its state does not. It is for training and judging
// policies, which must never act on it.

// Upcoming returns the jobs that are still to arrive, in order. The caller must not change them.
func (g *Gym) Upcoming() []*Request {
	next := g.events.Arrived()
	return g.requests[next : next+g.events.Arrivals()]
}

// TrueCost is [Gym.Cost] with each running job at its true length. So it does not
// move when more is learned of a job, and compares branches that are cut short.
func (g *Gym) TrueCost() float64 {
	var more books
	for run := range g.state.Running() {
		truth := g.trueWork(run)
		end := max(run.work.Reaches(truth), g.state.Now())
		more.charge(run.Job, run.End, -1)
		more.settle(run.Job, end, truth)
		more.energy += g.state.running.wattsOf(run) * (end - run.End) * run.Speed() // partners each take about their part
	}
	return g.Cost() + g.costScale.cost(&g.state.rules, &more, &books{})
}
