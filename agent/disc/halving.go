package disc

import "github.com/roost/roost/env"

// suspended is the share of a trial that halving has passed over. Every job must
// end, so such a trial goes on when its rank rises or no other wants its GPU.
// It is as good as nothing beside a share of 1, and within the range that env allows.
const suspended = 1e-6

// halving is the rule of successive halving, in its asynchronous form.
type halving struct {
	// Trials are ranked after firstRung epochs, and again at each eta times as
	// many. At each rung one in eta goes on.
	firstRung, eta int
}

// tunedHalving is the best of a grid; see Grid.
var tunedHalving = halving{firstRung: 1, eta: 3}

func (h halving) shares(s *env.State, tenants []*env.Run, shares []float64) {
	for i, run := range tenants {
		if h.outranked(s, run) {
			shares[i] = suspended
		}
	}
}

// outranked reports whether the trial is outside the best at any rung that it
// has passed, among the running trials of its search that have passed it too.
func (h halving) outranked(s *env.State, trial *env.Run) bool {
	curve := s.Accuracy(trial)
	for rung := h.firstRung; rung <= len(curve); rung *= h.eta {
		peers, better := 0, 0
		for other := range s.Running() {
			if other.Job.Search != trial.Job.Search {
				continue
			}
			if theirs := s.Accuracy(other); len(theirs) >= rung {
				peers++
				if theirs[rung-1] > curve[rung-1] {
					better++
				}
			}
		}
		if better*h.eta >= peers {
			return true
		}
	}
	return false
}
