// Package rollout compares decisions by simulating what follows them. A [Race] knows only what
// a policy knows. A [Judge] sees the future, and its [Critic] prices what lies beyond its horizon.
package rollout

import "github.com/roost/roost/env"

// A Race runs branches of one state, one after another. The zero value is ready for [Race.Begin].
type Race struct {
	// Steps is how many more may be simulated.
	Steps int

	trail trail
	end   float64 // the cost of the first branch
	runs  int
}

// Begin forgets the branches so far.
func (r *Race) Begin() {
	r.trail.clear()
	r.runs = 0
}

// Run takes an action in a branch, and lets the policy decide from then on until
// every job has started. It returns the branch's cost, and false if the steps
// ran out first.
func (r *Race) Run(branch *env.Gym, action env.Action, p env.Policy) (cost float64, complete bool) {
	r.runs++
	r.trail.rewind()
	for ; r.Steps > 0; action = p.Decide(branch.State()).Action {
		r.Steps--
		complete = step(branch, action) || branch.Settled()
		if complete { // a job that never fits waits alike in every branch
			break
		}
		if r.runs == 1 {
			r.trail.extend(branch)
		} else if dearer, met := r.trail.meets(branch); met {
			return r.end + dearer, true
		}
	}
	if r.runs == 1 {
		r.end = branch.Cost()
	}
	return branch.Cost(), complete
}

func step(branch *env.Gym, action env.Action) (done bool) {
	result, err := branch.Step(action)
	if err != nil {
		panic("rollout: the policy chose an illegal action: " + err.Error())
	}
	return result.Done()
}
