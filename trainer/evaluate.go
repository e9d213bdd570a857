package trainer

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/backfill"
	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/env"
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
	// Objective has the weights of the cost.
	Objective env.Objective `json:"objective"`
	// ModelledWatts is true unless the profile has a measured power for every GPU type.
	ModelledWatts bool `json:"modelled_watts"`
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
	contenders := make([]Contender, len(policies))
	for i, name := range policies {
		contenders[i].Name = name
	}
	return Compare(ctx, episodes, contenders, o)
}

// Compare is [Evaluate] for any policies: your own, servers and several checkpoints, beside the built-in ones.
func Compare(ctx context.Context, episodes []Episode, contenders []Contender, o agent.Options) (*Evaluation, error) {
	if len(episodes) == 0 {
		return nil, errors.New("an evaluation needs an episode")
	}
	played, err := toPlay(contenders, o)
	if err != nil {
		return nil, err
	}
	policies := namesOf(contenders)
	evaluation := &Evaluation{
		Episodes: episodes, Baseline: baselineOf(policies),
		Objective: episodes[0].Options.Objective(), ModelledWatts: slices.ContainsFunc(episodes, modelledWatts),
	}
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
		c, e := &played[i/len(gyms)], i%len(gyms)
		outcomes[i], err = c.play(ctx, episodes, e, gyms[e], o)
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("%s on %s: %w", c.Name, episodes[e].Name, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	byPolicy := map[string][]outcome{}
	for i, c := range played {
		byPolicy[c.Name] = outcomes[i*len(gyms):][:len(gyms)]
	}
	evaluation.Notes = append(evaluation.Notes, limitNotes(episodes, policies)...)
	evaluation.sumUp(policies, byPolicy)
	return evaluation, nil
}

func modelledWatts(e Episode) bool {
	for t := range e.Cluster.Types() {
		if _, modelled := e.Cluster.Profile().Watts(e.Cluster.TypeName(t)); modelled {
			return true
		}
	}
	return false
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
		e.Results = append(e.Results, summarise(name, e.Objective, outcomes[name], outcomes[packer.Name], outcomes[e.Baseline]))
	}
}

var unfitForAFolder = regexp.MustCompile(`^\.+|[^\pL\pN.-]+`)

// SaveSchedules writes dir/POLICY/EPISODE.csv for each policy and episode. In
// the name of a policy, such as a URL, whatever does not belong in a folder's name becomes "_".
func (e *Evaluation) SaveSchedules(dir string) error {
	taken := map[string]bool{}
	for _, summary := range e.Results {
		folder := unfitForAFolder.ReplaceAllString(summary.Policy, "_")
		for taken[folder] {
			folder += "_"
		}
		taken[folder] = true
		for i, result := range summary.Runs {
			episode := e.Episodes[i]
			if err := schedule.Save(filepath.Join(dir, folder, episode.Name+".csv"), episode.Cluster, result.Schedule); err != nil {
				return err
			}
		}
	}
	return nil
}
