// Package rollout compares decisions by simulating what follows them.
package rollout

import "github.com/roost/roost/env"

// A Race runs branches of one state, one after another. Many decisions leave no
// lasting trace, so a later branch often rejoins the first; it then takes the
// rest of its cost from there. The zero value is ready for [Race.Begin].
type Race struct {
	// Steps is how many more may be simulated.
	Steps int

	trail []mark  // of the first branch
	end   float64 // its cost
	runs  int
}

type mark struct {
	now, cost   float64
	fingerprint uint64
}

// Begin forgets the branches so far.
func (r *Race) Begin() { r.trail, r.runs = r.trail[:0], 0 }

// Run takes an action in a branch, and lets the policy decide from then on until
// every job has started. It returns the branch's cost, and false if the steps
// ran out first.
func (r *Race) Run(branch *env.Gym, action env.Action, p env.Policy) (cost float64, complete bool) {
	r.runs++
	s, ahead := branch.State(), r.trail
	for ; r.Steps > 0; action = p.Decide(s).Action {
		r.Steps--
		step, err := branch.Step(action)
		if err != nil {
			panic("rollout: the policy chose an illegal action: " + err.Error())
		}
		complete = branch.Settled() || step.Done() // a job that never fits waits alike in every branch
		if complete {
			break
		}
		if r.runs == 1 {
			r.trail = append(r.trail, mark{s.Now(), branch.Cost(), s.Fingerprint()})
			continue
		}
		for len(ahead) > 0 && ahead[0].now < s.Now() {
			ahead = ahead[1:]
		}
		for i := 0; i < len(ahead) && ahead[i].now == s.Now(); i++ {
			if ahead[i].fingerprint == s.Fingerprint() {
				return branch.Cost() + r.end - ahead[i].cost, true
			}
		}
	}
	if r.runs == 1 {
		r.end = branch.Cost()
	}
	return branch.Cost(), complete
}
