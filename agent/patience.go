package agent

import (
	"github.com/roost/roost/agent/internal/outlook"
	"github.com/roost/roost/env"
)

// A network may learn to wait, but knows nothing of how long that lasts. So its
// waits are held to the packer's rule: they need a reason, and name an end.

// unheld returns the choice, unless that waits though some start has no reason to
// be held. Then it returns the best such start.
func unheld(s *env.State, scores []float32, choice int) int {
	candidates := s.Candidates()
	if candidates[choice].Job != nil || outlook.Crowded(s) {
		return choice
	}
	for i := range candidates {
		c := &candidates[i]
		if c.Job == nil || c.Partner != nil || c.Stops > 0 || outlook.Waiting(s, c.Job).AddedCost < c.AddedCost {
			continue
		}
		if candidates[choice].Job == nil || scores[i] > scores[choice] {
			choice = i
		}
	}
	return choice
}

// spell is [env.State.Action], but a wait beside free GPUs ends after a typical job's time.
func spell(s *env.State, choice int) env.Action {
	candidates := s.Candidates()
	action := s.Action(&candidates[choice])
	for i := 0; action.Kind == env.Wait && i < len(candidates); i++ {
		if c := &candidates[i]; c.Job != nil && c.Partner == nil && c.Stops == 0 {
			action.Until = s.Now() + s.MeanIdeal()
		}
	}
	return action
}
