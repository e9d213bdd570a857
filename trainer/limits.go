package trainer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roost/roost/agent/backfill"
	"github.com/roost/roost/env"
)

// plansByLimits reports whether a policy stands for a scheduler that goes by time limits.
func plansByLimits(policy string) bool {
	return policy == backfill.Name || policy == backfill.FairShareName
}

func (e Episode) hasLimits() bool {
	return slices.ContainsFunc(e.Jobs, func(job env.Job) bool { return job.Limited() })
}

// optionsFor returns those under which a policy plays. One that goes by limits gets the true
// run times if there are none, so that a gap in a log never weakens what a site runs.
func (e Episode) optionsFor(policy string) env.Options {
	options := e.Options
	if plansByLimits(policy) && !e.hasLimits() {
		options.HiddenRunTimes, options.EstimateError = false, 0
	}
	return options
}

// gymWith returns a new gym for some options, given that for the episode's own.
func (e Episode) gymWith(options env.Options, own *env.Gym) (*env.Gym, error) {
	if options == e.Options {
		return own.Clone(), nil
	}
	e.Options = options
	return e.Gym()
}

// limitNotes says where true run times stand in for limits.
func limitNotes(episodes []Episode, policies []string) []string {
	policies = slices.DeleteFunc(slices.Clone(policies), func(name string) bool { return !plansByLimits(name) })
	without := len(slices.DeleteFunc(slices.Clone(episodes), Episode.hasLimits))
	if len(policies) == 0 || without == 0 {
		return nil
	}
	where := ""
	if without < len(episodes) {
		where = fmt.Sprintf(" in %d of %d episodes", without, len(episodes))
	}
	return []string{fmt.Sprintf("no job has a usable time limit%s, so the true run times are given to %s: that is Slurm with perfect users",
		where, strings.Join(policies, " and "))}
}
