package core

import (
	"cmp"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/journal"
	"github.com/roost/roost/serve/internal/parallel"
)

// A Round is one look at the cluster, and what was decided on it.
type Round struct {
	// Snapshot is the whole cluster before the decisions. It need not be one that
	// [env.Restore] accepts, so it may list jobs that nothing can hold. A job that
	// the last round had and this one lacks has left.
	Snapshot env.Snapshot
	// Checked says that it is known to be within [api.CheckLimits].
	Checked bool
	// Stopping are the jobs that wait in the snapshot, and have yet to leave their GPUs.
	Stopping []api.Stopping
	// Decisions are about the snapshot's jobs. A wait that has not changed is not
	// logged again, nor is a start in shadow mode.
	Decisions []api.Decision
	// State, if not nil, gives the speeds and expected ends of running jobs.
	State *env.State
	// Shadow says that the decisions are not acted on, so their jobs keep waiting.
	Shadow bool
	// Observed says that the server looked at the cluster itself, as it does every few seconds.
	// The trace then has only what was measured.
	Observed bool
	// Allowed has, by waiting job, the nodes that it may use at present. They are kept for
	// replays, and out of the trace, which they would tie to the cluster.
	Allowed map[string][]string
	// Simulation, if not empty, names the simulated run that the snapshot is of.
	Simulation  string
	Comparisons []api.Comparison
	// Departures say how jobs left, by name. Any other is taken to have left at
	// Snapshot.Now: ended if it ran, withdrawn if it waited.
	Departures map[string]Departure
	// Values are stored as by [Core.Put], in the same transaction.
	Values map[string][]byte
}

// A Departure is how a job left.
type Departure struct {
	At float64
	// Withdrawn is true if it failed or was deleted, which counts for no deadline.
	Withdrawn bool
	// Unfinished is true if it was withdrawn with work left, so that its run time is not known.
	Unfinished bool
	// Job, if not nil, replaces the job in the trace. It has its real start, run time and outcome.
	Job *env.Job
}

// Record returns once the round is durable. It then shows in the stream, the
// metrics, /v1/jobs and /v1/trace. The round's slices must not change afterwards.
func (c *Core) Record(r Round) error { return c.Submit(r)() }

// Submit is [Core.Record] up to the wait for the disk, which it leaves to its caller.
// The list of decisions has by then been copied.
func (c *Core) Submit(r Round) (wait func() error) {
	timer := prometheus.NewTimer(c.metrics.recording)
	err := checkKeys(r.Values)
	if err == nil && !r.Checked {
		err = api.CheckLimits(&r.Snapshot)
	}
	if err != nil {
		return func() error { return err }
	}
	nodes := c.judge(&r)
	written := c.submit(func(e *edit) {
		var learned map[string][]byte
		parallel.Run(func() { c.view.update(e, &r, nodes) }, func() { learned = c.learning.changes() })
		e.putLearned(learned)
		e.putValues(r.Values)
	})
	return func() error {
		defer timer.ObserveDuration()
		return written()
	}
}

// Put stores small values durably, all or none. A nil value deletes its key.
// They stay until then, outside the bound on the log's size.
func (c *Core) Put(values map[string][]byte) error {
	if err := checkKeys(values); err != nil {
		return err
	}
	return c.write(func(e *edit) { e.putValues(values) })
}

// Values returns the stored values whose keys have a prefix.
func (c *Core) Values(prefix string) (map[string][]byte, error) {
	values := map[string][]byte{}
	return values, c.journal.Each(journal.Values, prefix, func(key string, value []byte) error {
		values[key] = append([]byte{}, value...)
		return nil
	})
}

func checkKeys(values map[string][]byte) error {
	for key := range values {
		if key == "" || len(key) > api.MaxName {
			return fmt.Errorf("the key %.100q must have 1 to %d bytes", key, api.MaxName)
		}
	}
	return nil
}

// write returns once a change is durable.
func (c *Core) write(change func(*edit)) error { return c.submit(change)() }

// submit runs change under the lock. The wait for the disk is outside it, so that
// callers share commits. An empty edit still waits for those before it, since
// its unchanged waits may be in them.
func (c *Core) submit(change func(*edit)) (wait func() error) {
	if err := c.journal.Err(); err != nil {
		return func() error { return err }
	}
	e := &edit{core: c, time: time.Now().UTC().Truncate(time.Millisecond)}
	c.mu.Lock()
	defer c.mu.Unlock()
	change(e)
	written := c.journal.Append(e.batch())
	return func() error { return cmp.Or(written(), e.err) }
}
