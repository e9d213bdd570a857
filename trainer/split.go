package trainer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/roost/roost/env"
)

// longTrace is how many jobs a trace needs to be parted by time. Little would queue in a part of a shorter one.
const longTrace = 600

// HoldOut keeps the last fifth of the jobs of one long trace from training, for [Config.Unseen].
// Any other episodes it returns as they are.
func HoldOut(episodes []Episode) (rest []Episode, unseen *Episode) {
	if len(episodes) != 1 || len(episodes[0].Jobs) < longTrace*5/4 {
		return episodes, nil
	}
	first, last := episodes[0].partAt(0.8)
	return []Episode{first}, &last
}

// Split makes sets for [Train] out of what a user has. One long trace is cut into stretches, whose jobs
// stay as they are. Where valid is empty, the last of the trace or of the episodes is held out for it.
// The notes say what was done. The seed is not used.
func Split(train, valid []Episode, _ uint64) (trainSet, validSet []Episode, notes []string, err error) {
	// Every validation plays them all, so more would take time from learning.
	const mostValid = 50
	if len(train) == 1 && len(train[0].Jobs) >= longTrace {
		train, valid, note := cutLong(train[0], valid)
		return train, valid, []string{note}, nil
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

func cutLong(long Episode, valid []Episode) (trainSet, validSet []Episode, note string) {
	if len(valid) == 0 {
		var last Episode
		long, last = long.partAt(0.75)
		valid, note = last.stretches(), fmt.Sprintf(", and validation is on the next %d", len(last.Jobs))
	}
	return long.stretches(), valid, fmt.Sprintf("training is on the first %d jobs of the trace%s", len(long.Jobs), note)
}

// partAt returns the earliest share of the jobs, and the rest.
func (e Episode) partAt(share float64) (first, rest Episode) {
	jobs := slices.SortedStableFunc(slices.Values(e.Jobs), func(a, b env.Job) int { return cmp.Compare(a.Submit, b.Submit) })
	first, rest = e, e
	n := int(share * float64(len(jobs)))
	first.Jobs, rest.Jobs = jobs[:n:n], jobs[n:]
	return first, rest
}

// stretches cuts an episode by time, into parts of equal size.
func (e Episode) stretches() (parts []Episode) {
	// This is some weeks of a busy cluster: long enough for queues to build and for run times to be learned.
	const mostJobs = 5000
	all, _ := e.partAt(1)
	n := (len(all.Jobs) + mostJobs - 1) / mostJobs
	for e.Jobs = range slices.Chunk(all.Jobs, (len(all.Jobs)+n-1)/n) {
		parts = append(parts, e)
	}
	return parts
}
