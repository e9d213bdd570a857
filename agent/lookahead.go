package agent

import (
	"slices"

	"github.com/roost/roost/agent/internal/pricing"
	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/rollout"
)

const (
	// lookAheadWidth is how many of the network's best candidates are tried: as many as training compares.
	// They share one budget, so more would let fewer decisions finish.
	lookAheadWidth = 3
	// A simulation of the known jobs saves no room for jobs to come, and the network has learnt to. So
	// another candidate must beat the network's first choice by a margin, in jobs, and by marginPerScore
	// for each unit of score that it lacks. Without them, small foreseen gains did not hold up against
	// real arrivals; with much more, look-ahead never acts.
	margin, marginPerScore = 0.01, 0.08
	// maxScoreGap is the lack of score beyond which a candidate is not tried. Such a one would have to save a
	// tenth of a deadline, and to try it too takes longer for next to no gain.
	maxScoreGap = 1
)

// lookAhead tries a few candidates by simulating the jobs that are already known.
type lookAhead struct {
	packer pricing.Pricer // makes the decisions that follow: as well as the network would, in half the time
	budget int            // steps for one decision
	gym    env.Gym
	race   rollout.Race
	tried  []int
}

// foreseeable reports whether to simulate the known jobs tells anything. It does not where
// their run times are only guessed, or where a start can be undone.
func foreseeable(s *env.State) bool { return !guessing(s) && !pricing.Revocable(s) }

func guessing(s *env.State) bool {
	return slices.ContainsFunc(s.Candidates(), func(c env.Candidate) bool { return c.Job != nil && c.Job.Guessed() })
}

// choose returns the best of the network's favourites and the packer's choice,
// and the cost that it saves against the latter, if it tried that. If the budget does not let
// every simulation finish, it has foreseen nothing, and the network's first choice stands.
func (l *lookAhead) choose(s *env.State, n *Network, r *Rating) (choice int, gain float64, foreseen bool) {
	fallback := r.fallback
	l.shortlist(r, fallback)
	// A simulation copies every running job, and takes a step for each waiting one. Charging the copies to
	// the budget, at this rough rate, bounds a decision's time on a large cluster.
	const jobsCopiedPerStep = 4
	copying := len(l.tried) * s.Active() / jobsCopiedPerStep
	l.race.Begin()
	l.race.Steps = l.budget - copying
	if len(l.tried) < 2 || l.race.Steps < 2*len(l.tried)*len(s.Pending()) {
		return r.Best, 0, false
	}
	var first, chosen, packers, best float64
	choice = r.Best
	for i, candidate := range l.tried {
		l.gym.Imagine(s)
		cost, complete := l.race.Run(&l.gym, n.action(s, r, candidate), &l.packer)
		if !complete {
			return r.Best, 0, false
		}
		if i == 0 {
			first, chosen = cost, cost
		}
		if candidate == fallback {
			packers = cost
		}
		if lead := first - cost - margin - marginPerScore*float64(r.Scores[r.Best]-r.Scores[candidate]); lead > best+tie {
			choice, chosen, best = candidate, cost, lead
		}
	}
	if !slices.Contains(l.tried, fallback) {
		return choice, 0, false
	}
	return choice, packers - chosen, true
}

// tie is the difference in cost, in jobs, that rounding alone can make. It is far below any real
// difference: a second's delay to a job of an hour costs 70 times as much.
const tie = 1e-6

// shortlist lists the network's best candidates in order, then the packer's if it comes close.
func (l *lookAhead) shortlist(r *Rating, fallback int) {
	l.tried = append(l.tried[:0], r.Best)
	for len(l.tried) < min(lookAheadWidth, len(r.Scores)) {
		next := -1
		for i, score := range r.Scores {
			if (next < 0 || score > r.Scores[next]) && !slices.Contains(l.tried, i) {
				next = i
			}
		}
		if r.Scores[next] < r.Scores[r.Best]-maxScoreGap {
			break
		}
		l.tried = append(l.tried, next)
	}
	if !slices.Contains(l.tried, fallback) && r.Scores[fallback] >= r.Scores[r.Best]-maxScoreGap {
		l.tried = append(l.tried, fallback)
	}
}
