package trainer

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/schedule"
)

// An Evaluation compares policies on the same episodes.
type Evaluation struct {
	Episodes []Episode `json:"-"`
	// Results has one entry for each policy, in the order asked for.
	Results []Summary `json:"results"`
	// Notes say what a reader must know to compare the results.
	Notes []string `json:"-"`
}

// verdictsPerEpisode bounds the hindsight spent on one episode. Each verdict simulates two branches,
// so a long log would take far longer to judge than to play; with many fewer, the bins of confidence
// are mostly noise.
const verdictsPerEpisode = 200

// EpisodeSeed returns the seed with which [Evaluate] resets the i-th episode.
func EpisodeSeed(seed uint64, i int) uint64 { return seed + uint64(i)<<32 }

// Evaluate plays every episode with each of the named policies, in parallel,
// and compares each with the packer. o.Seed also draws the errors of estimates,
// alike for all policies. The outcome does not depend on the number of cores.
func Evaluate(ctx context.Context, episodes []Episode, policies []string, o agent.Options) (*Evaluation, error) {
	if len(policies) == 0 {
		return nil, errors.New("policy: name at least one")
	}
	if len(episodes) == 0 {
		return nil, errors.New("an evaluation needs an episode")
	}
	played := slices.Clone(policies)
	if !slices.Contains(played, packer.Name) {
		played = append(played, packer.Name)
	}
	for i, name := range played {
		if _, err := agent.New(name, o); err != nil {
			return nil, err
		} else if slices.Index(played, name) != i {
			return nil, fmt.Errorf("policy: %q is named twice", name)
		}
	}
	gyms, err := gymsOf(ctx, episodes)
	if err != nil {
		return nil, err
	}
	outcomes := make([]outcome, len(played)*len(gyms))
	err = inParallel(ctx, len(outcomes), func(i int) (err error) {
		name, e := played[i/len(gyms)], i%len(gyms)
		gym, err := episodes[e].gymFor(name, gyms[e])
		if err != nil {
			return err
		}
		outcomes[i], err = play(ctx, gym, name, o, EpisodeSeed(o.Seed, e))
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("%s on %s: %w", name, episodes[e].Name, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	of := func(name string) []outcome { return outcomes[slices.Index(played, name)*len(gyms):][:len(gyms)] }
	evaluation := &Evaluation{Episodes: episodes, Notes: limitNotes(episodes, policies)}
	for _, name := range policies {
		evaluation.Results = append(evaluation.Results, summarise(name, of(name), of(packer.Name)))
	}
	return evaluation, nil
}

type outcome struct {
	env.Result
	verdicts []agent.Verdict
}

func play(ctx context.Context, gym *env.Gym, name string, o agent.Options, seed uint64) (out outcome, err error) {
	policy, err := agent.New(name, o)
	if err != nil {
		return out, err
	}
	watched := policy
	if a, isAgent := policy.(*agent.Agent); isAgent {
		watched = a.Watch(gym, func(v agent.Verdict) { out.verdicts = append(out.verdicts, v) })
	}
	out.Result, err = gym.Play(env.PolicyFunc(func(s *env.State) env.Decision {
		switch {
		case ctx.Err() != nil:
			return env.Decision{Action: env.Action{Kind: env.Start}} // illegal, which ends the episode
		case len(out.verdicts) < verdictsPerEpisode:
			return watched.Decide(s)
		}
		return policy.Decide(s)
	}), seed)
	return out, err
}

// SaveSchedules writes dir/POLICY/EPISODE.csv for each policy and episode.
func (e *Evaluation) SaveSchedules(dir string) error {
	for _, summary := range e.Results {
		for i, result := range summary.Runs {
			episode := e.Episodes[i]
			if err := schedule.Save(filepath.Join(dir, summary.Policy, episode.Name+".csv"), episode.Cluster, result.Schedule); err != nil {
				return err
			}
		}
	}
	return nil
}
