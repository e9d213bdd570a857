package trainer

import (
	"fmt"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

// Split makes sets for [Train] out of what a user has. One long trace is cut
// into episodes, by [trace.Cut]. Where valid is empty, the last of the trace or
// of the episodes is held out for it. The notes say what was done.
func Split(train, valid []Episode, seed uint64) (trainSet, validSet []Episode, notes []string, err error) {
	const (
		// A shorter trace would be cut into episodes of under 85 jobs, in which little queues.
		longTrace = 600 // jobs
		// Every validation plays them all, so more would take time from learning.
		mostValid = 50
	)
	if len(train) == 1 && len(train[0].Jobs) >= longTrace {
		return cutLong(train[0], valid, seed)
	}
	switch held := min(max(len(train)/10, 1), mostValid); {
	case len(valid) > 0:
	case len(train) < 2:
		valid, notes = train, []string{"the trace is too short to hold any of it out, so validation is on the training jobs and will flatter the policy"}
	default:
		train, valid = train[:len(train)-held], train[len(train)-held:]
		notes = []string{fmt.Sprintf("episodes held out for validation: the last %d of %d", held, len(train)+held)}
	}
	return train, valid, notes, nil
}

func cutLong(long Episode, valid []Episode, seed uint64) (trainSet, validSet []Episode, notes []string, err error) {
	recipe := trace.Recipe{Jobs: min(max(200, 4*long.Cluster.GPUs()), len(long.Jobs)/7), Train: 400}
	if len(valid) == 0 {
		recipe.Valid = 40
	}
	cut, err := trace.Cut([]trace.Trace{{Name: long.Name, Jobs: long.Jobs}}, long.Cluster, recipe, seed)
	if err != nil {
		return nil, nil, nil, err
	}
	options := withoutOutages(long.Options)
	if options != long.Options {
		cut.Notes = append(cut.Notes, "episodes cut from a trace have clocks of their own, so the listed outages are left out; --fail-every draws some")
	}
	trainSet, _ = TraceEpisodes(long.Cluster, cut.Train, options)
	validSet, _ = TraceEpisodes(long.Cluster, cut.Valid, options)
	return trainSet, append(validSet, valid...), cut.Notes, nil
}

// withoutOutages is for an episode on another clock or cluster than those that the outages are listed for.
func withoutOutages(o env.Options) env.Options {
	if f := o.Failures; f != nil && len(f.Outages) > 0 {
		o.Failures = &env.Failures{Every: f.Every, Repair: f.Repair, SaveEvery: f.SaveEvery}
	}
	return o
}
