package trainer

import (
	"fmt"

	"github.com/roost/roost/internal/logged"
)

// checkLogged fails unless every episode records its starts. The notes count those that a few jobs lack.
func checkLogged(episodes []Episode) (notes []string, err error) {
	lacking := 0
	for _, e := range episodes {
		missing, err := logged.Check(e.Jobs)
		if err != nil {
			return nil, fmt.Errorf("%s on %s: %w", logged.Name, e.Name, err)
		}
		lacking += missing
	}
	if lacking > 0 {
		notes = append(notes, fmt.Sprintf("the log lacks the start of %d of its jobs; logged counts them as started at once", lacking))
	}
	return notes, nil
}

// scoreLogged returns the outcome of each episode as it ran, and notes on how far it compares with a replay.
func scoreLogged(episodes []Episode, played []outcome) (outcomes []outcome, notes []string) {
	// A log whose peak is within this factor of the cluster may well have run on it: nodes are down or added.
	const alike = 1.1
	peak, gpus := 0.0, episodes[0].Cluster.GPUs()
	for i, e := range episodes {
		result := logged.Score(e.Jobs, played[i].Result, e.Cluster, e.Options.Objective())
		outcomes, peak = append(outcomes, outcome{Result: result}), max(peak, logged.Peak(result.Schedule))
	}
	notes = []string{"logged waits include outages, holds and dependencies, which no replay has; backfill replays a usual scheduler without them"}
	if ratio := peak / float64(gpus); ratio > alike || ratio < 1/alike {
		notes = append(notes, fmt.Sprintf("the log's jobs held up to %.0f GPUs at once, and the replay has %d: logged compares only if --cluster is the one that it ran on", peak, gpus))
	}
	return outcomes, notes
}
