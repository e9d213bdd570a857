package rollout

import "github.com/roost/roost/env"

// Arrivals returns how many of the jobs to come a judge includes. More adds
// noise, and fewer forgets to leave room for them. A larger cluster needs more
// to see as far ahead.
func Arrivals(c *env.Cluster) int { return min(max(c.GPUs()*15/48, 15), 45) }

// branchSteps bounds one branch, which matters only where a long queue waits: an ordinary one places
// under a hundred jobs. A branch that is cut off is scored as it stands.
const branchSteps = 1000

// A Judge compares decisions under the same luck. It sees the future, so it
// serves to train and to check policies, never to act.
type Judge struct {
	// Policy makes the decisions that follow.
	Policy env.Policy
	// Steps counts those simulated so far.
	Steps int64

	race   Race
	branch env.Gym
	gains  []float64
}

// Gains returns the cost, in jobs, that each of the gym's candidates saves
// against the first one given. The slice is valid until the next call.
func (j *Judge) Gains(gym *env.Gym, candidates ...int) []float64 {
	s, first := gym.State(), 0.0
	j.race.Begin()
	j.gains = j.gains[:0]
	for i, candidate := range candidates {
		j.branch.Branch(gym, Arrivals(s.Cluster()))
		j.race.Steps = branchSteps
		cost, _ := j.race.Run(&j.branch, s.Action(&s.Candidates()[candidate]), j.Policy)
		j.Steps += int64(branchSteps - j.race.Steps)
		if i == 0 {
			first = cost
		}
		j.gains = append(j.gains, first-cost)
	}
	return j.gains
}
