// Package rollout finds what a decision costs by simulating what follows it.
package rollout

import "github.com/roost/roost/env"

// Cost takes the first action in a branch, and lets the policy decide from then
// on until every job has started. It returns the branch's cost, and false if
// the steps ran out first. It lowers *steps by those that it took.
func Cost(branch *env.Gym, first env.Action, p env.Policy, steps *int) (cost float64, complete bool) {
	for a := first; *steps > 0; a = p.Decide(branch.State()).Action {
		*steps--
		if _, err := branch.Step(a); err != nil {
			panic("rollout: the policy chose an illegal action: " + err.Error())
		}
		if branch.Settled() {
			return branch.Cost(), true
		}
	}
	return branch.Cost(), false
}

// Arrivals is how many of the jobs to come a comparison of decisions includes.
// More adds noise, and fewer forgets to leave room for them.
const Arrivals = 15

// Steps bounds one branch of such a comparison, which matters only where a long
// queue waits.
const Steps = 1000

// A Judge compares decisions under the same luck. It sees the future, so it
// serves to train and to check policies, never to act.
type Judge struct {
	// Policy makes the decisions that follow.
	Policy env.Policy
	// Steps counts those simulated so far.
	Steps  int64
	branch env.Gym
}

// Cost returns the cost, in jobs, of taking a candidate and running on through
// so many arrivals. Only differences between candidates of one state mean anything.
func (j *Judge) Cost(gym *env.Gym, candidate, arrivals int) float64 {
	s, steps := gym.State(), Steps
	j.branch.Branch(gym, arrivals)
	cost, _ := Cost(&j.branch, s.Action(&s.Candidates()[candidate]), j.Policy, &steps)
	j.Steps += int64(Steps - steps)
	return cost
}
