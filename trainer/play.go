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

// The most verdicts of an evaluation, of a calibration, and of one episode. Each simulates two branches,
// so to judge takes far longer than to play; with many fewer, the bins of confidence are mostly noise.
const evaluationVerdicts, calibrationVerdicts, episodeVerdicts = 2000, 6000, 1000

// A branch runs until the queue is empty, so a verdict counts once for every so many waiting jobs.
// Ordinary episodes seldom queue more.
const verdictQueue = 40

// A hindsight is the budget for the verdicts of one episode. It is paid out as jobs arrive. Else all
// would come from the start, when the cluster is empty and no run time has been learned.
type hindsight struct{ jobs, verdicts int }

// shareOf returns the budget of one of the episodes, out of so many verdicts for all.
func shareOf(verdicts int, episodes []Episode, i int) hindsight {
	return hindsight{len(episodes[i].Jobs), min(max(verdicts/len(episodes), 1), episodeVerdicts)}
}

// watching returns the agent as a policy for one gym, which adds the verdicts that the budget allows to a list.
func (h hindsight) watching(a *agent.Agent, gym *env.Gym, verdicts *[]agent.Verdict) env.Policy {
	spent := 0
	watched := a.Watch(gym, func(v agent.Verdict) {
		*verdicts, spent = append(*verdicts, v), spent+max(len(gym.State().Pending())/verdictQueue, 1)
	})
	return env.PolicyFunc(func(s *env.State) env.Decision {
		if spent*h.jobs < h.verdicts*s.History().Jobs {
			return watched.Decide(s)
		}
		return a.Decide(s)
	})
}

func play(ctx context.Context, gym *env.Gym, budget hindsight, name string, o agent.Options, seed uint64) (out outcome, err error) {
	policy, err := agent.New(name, o)
	if err != nil {
		return out, err
	}
	if a, isAgent := policy.(*agent.Agent); isAgent {
		policy = budget.watching(a, gym, &out.verdicts)
	}
	out.Result, err = playUntilCancelled(ctx, gym, policy, seed)
	return out, err
}

func playUntilCancelled(ctx context.Context, gym *env.Gym, policy env.Policy, seed uint64) (env.Result, error) {
	return gym.Play(env.PolicyFunc(func(s *env.State) env.Decision {
		if ctx.Err() != nil {
			return env.Decision{Action: env.Action{Kind: env.Start}} // illegal, which ends the episode
		}
		return policy.Decide(s)
	}), seed)
}
