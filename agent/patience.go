package agent

import (
	"cmp"
	"math"

	"github.com/roost/roost/agent/internal/outlook"
	"github.com/roost/roost/env"
)

// A network may learn to wait, but knows nothing of how long that lasts. So its
// waits are held to the packer's rule: they need a reason, and name an end.

// unheld returns the choice, unless that waits though some start has no reason to
// be held. Then it returns the best such start.
func (r *Rating) unheld(s *env.State, choice int) int {
	candidates, scores := s.Candidates(), r.Scores
	if candidates[choice].Job != nil || choice == r.fallback {
		return choice
	}
	crowded := outlook.Crowded(s)
	for i := range candidates {
		c := &candidates[i]
		if c.Job == nil || c.Partner != nil || c.Stops > 0 {
			continue
		}
		guessedSlow := outlook.Unknown(c.Job) && c.Job.RunTime(c.Type) > c.Job.Ideal
		if !guessedSlow && (crowded || outlook.Waiting(s, c.Job).AddedCost < c.AddedCost) {
			continue
		}
		if candidates[choice].Job == nil || scores[i] > scores[choice] {
			choice = i
		}
	}
	return choice
}

// action is [env.State.Action] for a candidate of the rating of the last consult. A wait
// ends when the packer would think again, and beside free GPUs after a typical job's time.
func (n *Network) action(s *env.State, r *Rating, choice int) env.Action {
	candidates := s.Candidates()
	action := n.packer.Action(s, choice)
	for i := 0; action.Kind == env.Wait && choice != r.fallback && i < len(candidates); i++ {
		if c := &candidates[i]; c.Job != nil && c.Partner == nil && c.Stops == 0 {
			action.Until = min(cmp.Or(action.Until, math.Inf(1)), s.Now()+s.MeanIdeal())
		}
	}
	return action
}
