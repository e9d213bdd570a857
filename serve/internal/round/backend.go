package round

import (
	"context"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/core"
)

// A Backend translates between a cluster's manager and Roost. It holds no rule
// of scheduling: those are in env.
//
// A round calls Observe, Departures and Apply in that order, and rounds never
// overlap, so the last two may use what Observe saw.
type Backend interface {
	// Observe reads the cluster.
	Observe(ctx context.Context) (Observation, error)
	// Departures says how these jobs left, which the log holds and the observation
	// lacks. For each that really started, however it left, it gives the job with its real
	// start, run time and outcome. One that it leaves out counts as withdrawn.
	Departures(jobs []string) map[string]core.Departure
	// Apply carries out decisions that are in the log already, one for each waiting
	// job. It deals with a single job's failure itself; an error fails the round.
	// Shadow mode never calls it.
	Apply(ctx context.Context, decisions []api.Decision) error
	// FailOpen leaves every job that Roost holds to the cluster's own scheduler. It
	// is called again and again while rounds fail, also beside a round that hangs,
	// whose context has ended by then. Shadow mode never calls it.
	FailOpen(ctx context.Context) error
	// Changed yields a value when the cluster has changed. A back end that can only
	// poll returns nil, and gets a round every few seconds.
	Changed() <-chan struct{}
}

// An Observation is a cluster at one instant.
type Observation struct {
	// Snapshot has the nodes, the running jobs, and the waiting ones that the policy
	// may start. With no nodes, every waiting job belongs in Blocked. The loop
	// supplies the history.
	Snapshot env.Snapshot
	// Blocked are the other waiting jobs.
	Blocked []Blocked
	// Stopping are the waiting jobs that were told to stop, and still hold GPUs.
	Stopping []api.Stopping
	// Placed is for shadow mode. It gives, by job, the nodes on which the cluster's
	// own scheduler has just started a job that is shown as waiting.
	Placed map[string][]string
}

// Blocked is a job whose start the cluster's manager forbids, or that no node could hold.
type Blocked struct {
	Job    env.Job
	Reason string
}

func (b *Blocked) wait() api.Decision {
	return api.Decision{Job: b.Job.Name, Action: api.Wait, Source: env.SourceForced, Confidence: 1, Cause: api.Blocked, Reason: b.Reason}
}
