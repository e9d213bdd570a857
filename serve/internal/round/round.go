// Package round schedules a live cluster, whatever manages it. A [Loop] runs
// round after round: observe, decide, log, apply. If it cannot, it fails open.
// A [Backend] only translates.
package round

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/core"
)

// Round runs one round.
func (l *Loop) Round(ctx context.Context, backend Backend) error {
	// 1. Observe the cluster. The log has the blocked jobs too; the policy does not.
	seen, err := backend.Observe(ctx)
	if err != nil {
		return fmt.Errorf("observing: %w", err)
	}
	record := core.Round{Snapshot: seen.Snapshot, Shadow: l.shadow, Observed: true, Allowed: map[string][]string{}}
	record.Snapshot.Pending, record.Snapshot.History = slices.Clone(seen.Snapshot.Pending), l.history
	for i := range record.Snapshot.Pending {
		job := &record.Snapshot.Pending[i]
		record.Allowed[job.Name], job.Nodes = job.Nodes, nil
	}
	for _, blocked := range seen.Blocked {
		record.Snapshot.Pending = append(record.Snapshot.Pending, blocked.Job)
	}

	// 2. Find out how jobs left, so as to learn from them.
	record.Departures = departures(backend, l.core.Missing(&record.Snapshot), l.core.Now(), seen.Snapshot.Now)
	seen.Snapshot.History = l.history

	// 3. Decide on all the jobs at once.
	record.Stopping = seen.Stopping
	if len(seen.Snapshot.Nodes) > 0 {
		answer, err := l.core.DecideRound(ctx, core.Round{Snapshot: seen.Snapshot, Stopping: seen.Stopping, Departures: record.Departures, Shadow: l.shadow}, l.core.TimeLimit())
		if err != nil {
			return fmt.Errorf("deciding: %w", err)
		}
		record.Decisions, record.State, l.history = answer.Decisions, answer.State, answer.History
	}
	for _, blocked := range seen.Blocked {
		record.Decisions = append(record.Decisions, blocked.wait())
	}

	// 4. Log. Nothing is acted on that a crash could erase.
	record.Comparisons = compare(record.Decisions, seen.Placed)
	if err := l.core.Record(record); err != nil {
		return fmt.Errorf("recording: %w", err)
	}

	// 5. Apply, unless the round took so long that the cluster may have been failed open.
	if l.shadow {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("recording: %w", err)
	}
	if err := backend.Apply(ctx, record.Decisions); err != nil {
		return fmt.Errorf("applying: %w", err)
	}
	return nil
}

// departures says how each of the jobs left. Only the back end can vouch for an end. If a
// job went while nobody looked, all that is known is that it was still there at the last look.
func departures(backend Backend, jobs []string, last, now float64) map[string]core.Departure {
	if len(jobs) == 0 {
		return nil
	}
	known, all := backend.Departures(jobs), make(map[string]core.Departure, len(jobs))
	for _, job := range jobs {
		departure, found := known[job]
		if !found && now-last > Limit.Seconds() {
			departure = core.Departure{At: last, Withdrawn: true, Unfinished: true}
		} else if !found {
			departure = core.Departure{At: now, Withdrawn: true}
		}
		all[job] = departure
	}
	return all
}

// compare sets decisions beside the nodes that the cluster's own scheduler gave their jobs.
func compare(decisions []api.Decision, placed map[string][]string) (comparisons []api.Comparison) {
	distinct := func(nodes []string) []string { return slices.Compact(slices.Sorted(slices.Values(nodes))) }
	for _, d := range decisions {
		actual := distinct(placed[d.Job])
		if len(actual) == 0 {
			continue
		}
		var chosen []string
		for _, gpu := range d.On {
			node, _, _ := strings.Cut(gpu, ":")
			chosen = append(chosen, node)
		}
		d.Shadow = true
		comparisons = append(comparisons, api.Comparison{
			Job: d.Job, Roost: d, Actual: api.Outcome{Action: api.Start, On: actual}, Agrees: slices.Equal(actual, distinct(chosen)),
		})
	}
	return comparisons
}
