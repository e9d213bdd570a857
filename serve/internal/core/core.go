// Package core is a server without its transport. The HTTP routes stand on it,
// and so does the round loop. Both take these steps for each snapshot:
//
//	answer, err := c.DecideRound(ctx, round, c.TimeLimit()) // records nothing
//	err = c.Record(core.Round{Snapshot: snapshot, Decisions: answer.Decisions, State: answer.State})
//	// only now act on the decisions
//
// A Core is safe for concurrent use.
package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/decide"
	"github.com/roost/roost/serve/internal/health"
	"github.com/roost/roost/serve/internal/journal"
	"github.com/roost/roost/serve/internal/shadow"
)

// Config is the part of a server's configuration that is not about HTTP. No
// field has a default but Data, which is empty for a temporary log.
type Config struct {
	Policy    string
	NewPolicy func() env.Policy // nil for a built-in one
	Agent     agent.Options
	// CheckpointName is what to call Agent.Checkpoint. It may be empty.
	CheckpointName string
	Profile        *profile.Profile
	Rules          env.Rules
	TimeLimit      time.Duration
	ReportTTL      time.Duration
	Data           string
	LogSize        int64 // bytes
	Log            *slog.Logger
}

// A Core decides, records, and knows the current state.
type Core struct {
	config   Config
	decider  decide.Decider
	reports  *health.Reports
	journal  *journal.Journal
	metrics  metrics
	learning learning

	active, candidate atomic.Pointer[shadow.Player]
	replay            atomic.Pointer[api.Replay]
	watching          atomic.Bool

	mu     sync.Mutex // orders changes to the view as their events are in the log
	view   view
	seq    uint64 // of the latest event, durable or not
	checks []func() error
}

// New opens the log, and takes up the state in which the last server left it.
func New(config Config) (*Core, error) {
	active, err := config.player(config.Agent)
	if err != nil {
		return nil, err
	}
	if _, err := env.Restore(env.Snapshot{Nodes: []env.Node{{Name: "n", Type: "t", GPUs: 1}}}, config.Profile, config.Rules); err != nil {
		return nil, err // the rules are at fault, and would be for every request
	}
	log, err := journal.Open(config.Data, config.LogSize, sound)
	if err != nil {
		return nil, fmt.Errorf("data: %w", err)
	}
	c := &Core{config: config, journal: log, reports: health.New(config.ReportTTL)}
	c.active.Store(active)
	c.decider.Name, c.decider.Failed = config.Policy, c.policyFailed
	c.decider.Build = func() (env.Policy, error) { return c.active.Load().Build() }
	c.seq, _ = log.Last()
	c.registerMetrics()
	err = cmp.Or(c.view.load(log), c.learning.load(c))
	if err == nil {
		err = cmp.Or(c.noteSalvage(), c.announce(false))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("data: %s: %w", config.Data, err), log.Close())
	}
	return c, nil
}

// Close stores every job's latest decision, and closes the log.
func (c *Core) Close() error {
	_ = c.write(c.view.saveAll) // if not, they keep an older one, with its time
	return c.journal.Close()
}

// Watch says that the server looks at a cluster itself.
func (c *Core) Watch() { c.watching.Store(true) }

// Watching reports whether it does. Its log is then of that cluster alone.
func (c *Core) Watching() bool { return c.watching.Load() }

// Profile returns the speeds by which jobs are judged.
func (c *Core) Profile() *profile.Profile { return c.config.Profile }

// Rules returns the rules in force.
func (c *Core) Rules() env.Rules { return c.config.Rules }

// TimeLimit returns the configured limit for one call of [Core.Decide].
func (c *Core) TimeLimit() time.Duration { return c.config.TimeLimit }

// Log returns the server's structured log.
func (c *Core) Log() *slog.Logger { return c.config.Log }

// Metrics returns the registry that /metrics serves.
func (c *Core) Metrics() *prometheus.Registry { return c.metrics.registry }

// Decide decides on a snapshot, and records nothing. It avoids the GPUs that node
// reports speak against. After limit, unless that is zero, the packer answers.
// An error is that of ctx, or names the field of the snapshot that is at fault.
func (c *Core) Decide(ctx context.Context, snapshot env.Snapshot, limit time.Duration) (*api.Answer, error) {
	return c.DecideRound(ctx, Round{Snapshot: snapshot}, limit)
}

// DecideRound is [Core.Decide] for a round's Snapshot, with its Departures, Stopping,
// Shadow and Simulation. It learns from the jobs that have left, which [Core.Record] saves.
func (c *Core) DecideRound(ctx context.Context, r Round, limit time.Duration) (*api.Answer, error) {
	snapshot := &r.Snapshot
	defer prometheus.NewTimer(c.metrics.deciding).ObserveDuration()
	judged := c.judge(&r)
	snapshot.Nodes = make([]env.Node, len(judged))
	for i := range judged {
		snapshot.Nodes[i] = judged[i].Node
	}
	leaving, err := decide.Leaving(snapshot, r.Stopping)
	if err != nil {
		return nil, err
	}
	state, err := c.learning.restore(&r, &c.config)
	if err != nil {
		return nil, err
	}
	answer, err := c.decider.Decide(ctx, state, limit)
	if err == nil {
		leaving.Hold(answer)
	}
	if err == nil && !r.Shadow {
		state = answer.State
	}
	c.learning.follow(&r, state)
	return answer, err
}

// judge applies the nodes' reports. A job that is stopping explains any memory on its
// GPUs, or else more jobs would be stopped to make up for those.
func (c *Core) judge(r *Round) []api.Node {
	s := r.Snapshot
	s.Running = slices.Clip(s.Running)
	for _, job := range r.Stopping {
		s.Running = append(s.Running, env.RunningJob{Job: env.Job{Memory: math.Inf(1)}, On: job.On})
	}
	return c.reports.Judge(&s, c.config.Profile, time.Now())
}

func (c *Core) policyFailed(err error) {
	cause, details := "fault", []any{"error", err}
	if errors.Is(err, decide.ErrTimeLimit) || errors.Is(err, decide.ErrBusy) {
		cause = "time_limit"
	} else if p, is := errors.AsType[*decide.Panic](err); is {
		details = append(details, "stack", string(p.Stack))
	}
	c.metrics.takeovers.WithLabelValues(cause).Inc()
	c.config.Log.Warn("the packer took over", details...)
}

// Report takes a node's word on its GPUs.
func (c *Core) Report(node string, gpus []api.GPUReport) error {
	return c.reports.Put(node, gpus, time.Now())
}

// AddReadyCheck makes /readyz fail whenever check does, with its message.
func (c *Core) AddReadyCheck(check func() error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.checks = append(c.checks, check)
}

// Ready says why the server should get no traffic, or returns nil.
func (c *Core) Ready() error {
	c.mu.Lock()
	checks := c.checks
	c.mu.Unlock()
	errs := []error{c.journal.Err()}
	for _, check := range checks {
		errs = append(errs, check())
	}
	return errors.Join(errs...)
}
