package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/core"
	"github.com/roost/roost/serve/kube/internal/inventory"
	"github.com/roost/roost/serve/kube/internal/plan"
)

const (
	// heartbeat is the longest time between rounds, since time alone changes decisions.
	heartbeat = 5 * time.Second
	// settling lets a burst of changes make one round.
	settling = 100 * time.Millisecond
	// roundLimit ends a round whose requests hang.
	roundLimit = time.Minute
)

// A mode is what sets shadow and active apart.
type mode interface {
	// prepare says which of the cluster's pods are queued.
	prepare(cluster *plan.Cluster)
	// finish records the round, and acts on it.
	finish(ctx context.Context, cluster *plan.Cluster, round *plan.Round, record core.Round) error
	// failing is told that no round has succeeded for a long time.
	failing(ctx context.Context)
}

// A controller runs rounds: it reads the mirror, plans, and hands the plan to its mode.
type controller struct {
	core    *core.Core
	api     *clients
	metrics *metrics
	planner plan.Planner
	mirror  *mirror

	recorded env.Snapshot    // of the last round
	faults   map[string]bool // of nodes, as last logged
}

func newController(c *core.Core, api *clients, config Config, measures *metrics) *controller {
	return &controller{core: c, api: api, metrics: measures, planner: plan.Planner{
		Profile: c.Profile(), Rules: c.Rules(), UsualDuration: config.DefaultDuration, Shadow: !config.Active,
	}}
}

func (c *controller) run(ctx context.Context, m mode) (err error) {
	c.mirror, err = newMirror(ctx, c.api)
	if err != nil {
		return unlessEnded(ctx, err)
	}
	c.core.Log().Info("watching the cluster", "shadow", c.planner.Shadow)
	succeeded := time.Now()
	for ctx.Err() == nil {
		began := time.Now()
		if err := supervise(func() error { return c.round(ctx, m) }, func() { m.failing(ctx) }); err == nil {
			succeeded = time.Now()
			c.metrics.rounds.Inc()
		} else {
			warn(ctx, c.core.Log(), "a round failed", err)
			if time.Since(succeeded) > DefaultGrace {
				m.failing(ctx)
			}
		}
		// A busy cluster changes all the time, so long rounds are spaced out.
		pause := min(max(settling, time.Since(began)), time.Second)
		select {
		case <-c.mirror.changed:
			time.Sleep(pause)
		case <-time.After(heartbeat):
		case <-ctx.Done():
		}
	}
	return nil
}

// supervise runs a round, and calls failing again and again once that has
// outlasted its limit, as it does on a disk that hangs. The Lease is renewed
// meanwhile, so the watchdog would never step in. By then the round's context
// has ended, so it can change no pod.
func supervise(round func() error, failing func()) error {
	done := make(chan error, 1)
	go func() { done <- round() }()
	for wait := roundLimit + heartbeat; ; wait = heartbeat {
		select {
		case err := <-done:
			return err
		case <-time.After(wait):
			failing()
		}
	}
}

func unlessEnded(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return err
}

func (c *controller) round(ctx context.Context, m mode) error {
	ctx, cancel := context.WithTimeout(ctx, roundLimit)
	defer cancel()
	cluster := plan.Cluster{Now: time.Now()}
	// Nodes are read last, so that they are at least as new as the pods that they must hold.
	cluster.Pods, cluster.Claims = c.mirror.read()
	cluster.Nodes = c.readNodes()
	m.prepare(&cluster)
	round, err := c.planner.Plan(cluster, func(snapshot env.Snapshot) (*api.Answer, error) {
		return c.core.Decide(ctx, snapshot, c.core.TimeLimit())
	})
	if err != nil {
		return fmt.Errorf("planning: %w", err)
	}
	record := core.Round{Snapshot: round.Snapshot, State: round.State, Departures: c.departures(&cluster, &round.Snapshot)}
	for _, verdict := range round.Verdicts {
		record.Decisions = append(record.Decisions, verdict.Decision)
	}
	if err := m.finish(ctx, &cluster, round, record); err != nil {
		return fmt.Errorf("recording: %w", err)
	}
	c.recorded = round.Snapshot
	return nil
}

func (c *controller) readNodes() []inventory.Node {
	nodes, faults := inventory.Read(all[*corev1.Node](c.mirror.nodes), all[*resourcev1.ResourceSlice](c.mirror.slices))
	logged := c.faults
	c.faults = map[string]bool{}
	for _, fault := range faults {
		c.faults[fault.Error()] = true
		if !logged[fault.Error()] {
			c.core.Log().Warn("a node is left out", "error", fault)
		}
	}
	return nodes
}
