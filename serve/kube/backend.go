package kube

import (
	"context"
	"errors"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/roost/roost/serve/internal/core"
	"github.com/roost/roost/serve/internal/round"
	"github.com/roost/roost/serve/kube/internal/inventory"
	"github.com/roost/roost/serve/kube/internal/plan"
)

// A backend is Kubernetes as the round loop sees it, for one term as leader.
// This file has its reading, and active.go its writing.
type backend struct {
	api       *clients
	log       *slog.Logger
	metrics   *metrics
	planner   plan.Planner
	mirror    *mirror
	rackLabel string

	// What the current round saw.
	cluster plan.Cluster
	view    *plan.View
	faults  map[string]bool // of nodes, which are logged once

	// For active mode.
	events  *events
	stalled map[string]stall // by job

	// For shadow mode: the GPU pods that had a node in the last round; nil before the first.
	bound map[types.UID]bool
}

func newBackend(c *core.Core, api *clients, config Config, measures *metrics, e *events) *backend {
	planner := plan.Planner{Profile: c.Profile(), UsualDuration: config.DefaultDuration, Shadow: !config.Active, Schedulers: config.schedulers()}
	if shares := c.Rules().FairShare; shares != nil {
		planner.Quotas = shares.Quotas
	}
	return &backend{api: api, log: c.Log(), metrics: measures, events: e, rackLabel: config.RackLabel, stalled: map[string]stall{}, planner: planner}
}

// run lists the cluster, and runs rounds on it until ctx ends.
func (b *backend) run(ctx context.Context, loop *round.Loop) (err error) {
	b.mirror, err = newMirror(ctx, b.api, b.log)
	if err == nil {
		loop.Run(ctx, b)
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return err
}

func (b *backend) Changed() <-chan struct{} { return b.mirror.changed }

func (b *backend) Observe(context.Context) (seen round.Observation, err error) {
	// Nodes are read last, so that they are at least as new as the pods that they must hold.
	b.cluster = b.mirror.read()
	b.cluster.Nodes = b.readNodes()
	if b.planner.Shadow {
		b.queueUnbound()
	} else {
		b.queueGated()
	}
	b.view, err = b.planner.Observe(b.cluster)
	if err != nil {
		return seen, err
	}
	return b.view.Observation, nil
}

func (b *backend) Departures(jobs []string) map[string]core.Departure { return b.view.Departures(jobs) }

func (b *backend) readNodes() []inventory.Node {
	site := inventory.Site{RackLabel: b.rackLabel, Classes: all[*resourcev1.DeviceClass](b.mirror.classes)}
	nodes, faults := inventory.Read(all[*corev1.Node](b.mirror.nodes), all[*resourcev1.ResourceSlice](b.mirror.slices), site)
	logged := b.faults
	b.faults = map[string]bool{}
	for _, fault := range faults {
		b.faults[fault.Error()] = true
		if !logged[fault.Error()] {
			b.log.Warn("a node is left out", "error", fault)
		}
	}
	return nodes
}
