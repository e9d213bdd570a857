package trainer

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/backfill"
	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/internal/logged"
	"github.com/roost/roost/internal/schedule"
)

// An Evaluation compares policies on the same episodes.
type Evaluation struct {
	Episodes []Episode `json:"-"`
	// Results has one entry for each policy, in the order asked for.
	Results []Summary `json:"results"`
	// Baseline names what stands for the scheduler of today: "logged" if that was asked
	// for, or else "backfill" if that was, or else the packer.
	Baseline string `json:"baseline"`
	// Notes say what a reader must know before believing the figures.
	Notes []string `json:"notes,omitempty"`
}

// EpisodeSeed returns the seed with which [Evaluate] resets the i-th episode.
func EpisodeSeed(seed uint64, i int) uint64 { return seed + uint64(i)<<32 }

// Evaluate plays every episode with each of the named policies, in parallel,
// and compares each with the packer. o.Seed also draws the errors of estimates,
// alike for all policies. The outcome does not depend on the number of cores.
//
// The name "logged" scores the starts that the jobs themselves record. Its schedules name no GPUs.
func Evaluate(ctx context.Context, episodes []Episode, policies []string, o agent.Options) (*Evaluation, error) {
	if len(policies) == 0 {
		return nil, errors.New("policy: name at least one")
	}
	if len(episodes) == 0 {
		return nil, errors.New("an evaluation needs an episode")
	}
	played, err := toPlay(policies, o)
	if err != nil {
		return nil, err
	}
	evaluation := &Evaluation{Episodes: episodes, Baseline: baselineOf(policies)}
	if evaluation.Baseline == logged.Name {
		evaluation.Notes, err = checkLogged(episodes)
		if err != nil {
			return nil, err
		}
	}
	gyms, err := gymsOf(ctx, episodes)
	if err != nil {
		return nil, err
	}
	outcomes := make([]outcome, len(played)*len(gyms))
	err = inParallel(ctx, len(outcomes), func(i int) (err error) {
		name, e := played[i/len(gyms)], i%len(gyms)
		options := episodes[e].optionsFor(name)
		gym, err := episodes[e].gymWith(options, gyms[e])
		if err != nil {
			return err
		}
		outcomes[i], err = play(ctx, gym, shareOf(evaluationVerdicts, episodes, e), name, o, EpisodeSeed(o.Seed, e))
		outcomes[i].hidden = options.HiddenRunTimes
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("%s on %s: %w", name, episodes[e].Name, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	byPolicy := map[string][]outcome{}
	for i, name := range played {
		byPolicy[name] = outcomes[i*len(gyms):][:len(gyms)]
	}
	evaluation.Notes = append(evaluation.Notes, limitNotes(episodes, policies)...)
	evaluation.sumUp(policies, byPolicy)
	return evaluation, nil
}

// toPlay checks the names, and returns those that must be simulated.
func toPlay(policies []string, o agent.Options) (played []string, err error) {
	for i, name := range policies {
		if slices.Index(policies, name) != i {
			return nil, fmt.Errorf("policy: %q is named twice", name)
		}
		if name == logged.Name {
			continue
		}
		if _, err := agent.New(name, o); err != nil {
			return nil, err
		}
		played = append(played, name)
	}
	if !slices.Contains(played, packer.Name) {
		played = append(played, packer.Name)
	}
	return played, nil
}

func baselineOf(policies []string) string {
	for _, name := range []string{logged.Name, backfill.Name} {
		if slices.Contains(policies, name) {
			return name
		}
	}
	return packer.Name
}

func (e *Evaluation) sumUp(policies []string, outcomes map[string][]outcome) {
	if e.Baseline == logged.Name {
		scored, notes := scoreLogged(e.Episodes, outcomes[packer.Name])
		outcomes[logged.Name], e.Notes = scored, append(e.Notes, notes...)
	}
	for _, name := range policies {
		e.Results = append(e.Results, summarise(name, e.Episodes[0].Options.Objective(), outcomes[name], outcomes[packer.Name], outcomes[e.Baseline]))
	}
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
