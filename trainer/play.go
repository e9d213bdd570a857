package trainer

import (
	"context"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
)

type outcome struct {
	env.Result
	verdicts []agent.Verdict
	hidden   bool // whether the policy saw learned run times
}

const (
	// verdictsPerEpisode bounds the hindsight spent on one episode. Each verdict simulates two branches,
	// so a long log would take far longer to judge than to play; with many fewer, the bins of confidence
	// are mostly noise.
	verdictsPerEpisode = 200
	// A branch runs until the queue is empty, so a verdict counts once for every so many waiting jobs.
	// Ordinary episodes seldom queue more.
	verdictQueue = 40
	// An episode of more jobs than this gets its verdicts bit by bit. Else all would come from
	// the first days of a log, when the cluster is empty and no run time has been learned.
	verdictHeadStart = 1000
)

// A hindsight is the budget for the verdicts of one episode.
type hindsight struct{ jobs, decisions, spent int }

// affords counts one more decision, and reports whether it may get a verdict.
func (h *hindsight) affords() bool {
	h.decisions++
	return h.spent < verdictsPerEpisode*min(verdictHeadStart+h.decisions, h.jobs)/h.jobs
}

func (h *hindsight) spend(waiting int) { h.spent += max(waiting/verdictQueue, 1) }

func play(ctx context.Context, gym *env.Gym, jobs int, name string, o agent.Options, seed uint64) (out outcome, err error) {
	policy, err := agent.New(name, o)
	if err != nil {
		return out, err
	}
	watched, budget := policy, hindsight{jobs: jobs}
	if a, isAgent := policy.(*agent.Agent); isAgent {
		watched = a.Watch(gym, func(v agent.Verdict) {
			out.verdicts = append(out.verdicts, v)
			budget.spend(len(gym.State().Pending()))
		})
	}
	out.Result, err = gym.Play(env.PolicyFunc(func(s *env.State) env.Decision {
		switch {
		case ctx.Err() != nil:
			return env.Decision{Action: env.Action{Kind: env.Start}} // illegal, which ends the episode
		case budget.affords():
			return watched.Decide(s)
		}
		return policy.Decide(s)
	}), seed)
	return out, err
}
