package slurm

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/core"
	"github.com/roost/roost/serve/internal/round"
	"github.com/roost/roost/serve/slurm/internal/ctl"
	"github.com/roost/roost/serve/slurm/internal/plan"
)

const (
	// configLife is how long slurm.conf is taken not to change.
	configLife = 10 * time.Minute
	// restFactor has Roost rest so many times as long as Slurm took to answer, to spare a busy controller.
	restFactor = 2
	// studiedDays of accounting hold enough jobs of each user, and are quick to fetch.
	studiedDays = 14
)

// A backend is Slurm as the round loop sees it.
type backend struct {
	core    *core.Core
	config  Config
	slurm   *ctl.Client
	metrics *metrics
	planner plan.Planner

	settings     ctl.Config
	settingsRead time.Time
	view         *plan.View      // of the current round
	faults       map[string]bool // of the last round, which are logged once
	poll         *time.Timer
	due          chan struct{}

	// study begins to learn from sacct, the first time that it is called.
	study    func(nodes []env.Node)
	studying sync.WaitGroup
}

func newBackend(ctx context.Context, c *core.Core, config Config) *backend {
	b := &backend{
		core: c, config: config, metrics: newMetrics(c.Metrics()), due: make(chan struct{}, 1),
		planner: plan.Planner{Profile: c.Profile(), Shadow: !config.Active},
	}
	b.slurm = &ctl.Client{Called: b.metrics.called}
	b.poll = time.AfterFunc(config.Poll, func() {
		select {
		case b.due <- struct{}{}:
		default:
		}
	})
	var once sync.Once
	b.study = func(nodes []env.Node) {
		once.Do(func() { b.studying.Go(func() { b.studyAccounting(ctx, nodes) }) })
	}
	return b
}

// Changed yields a value when it is time to poll.
func (b *backend) Changed() <-chan struct{} { return b.due }

func (b *backend) Observe(ctx context.Context) (round.Observation, error) {
	began := time.Now()
	cluster, faults, err := b.read(ctx)
	if err != nil {
		b.metrics.up.Set(0)
		return round.Observation{}, err
	}
	b.metrics.up.Set(1)
	b.poll.Reset(max(b.config.Poll, restFactor*time.Since(began)))
	b.view, err = b.planner.Observe(cluster)
	if err != nil {
		return round.Observation{}, err
	}
	b.report(slices.Concat(faults, b.view.Faults, b.advice(len(b.view.Snapshot.Nodes))))
	if nodes := b.view.Snapshot.Nodes; len(nodes) > 0 {
		b.study(slices.Clone(nodes))
	}
	return b.view.Observation, nil
}

// read makes four calls, and now and then a fifth. Nodes come last, so that they are
// at least as new as the jobs that they must hold.
func (b *backend) read(ctx context.Context) (c plan.Cluster, faults []error, err error) {
	if time.Since(b.settingsRead) > configLife {
		// This also pings the backup controllers, so it may fail where a round would not.
		settings, err := b.slurm.Config(ctx)
		if err == nil {
			b.settings = settings
		} else if b.settingsRead.IsZero() {
			return c, nil, err
		}
		b.settingsRead = time.Now()
	}
	c.Site, err = b.slurm.Site(ctx)
	if err != nil {
		return c, nil, err
	}
	queue, err := b.slurm.Queue(ctx)
	if err != nil {
		return c, nil, err
	}
	c.Nodes, err = b.slurm.Nodes(ctx, queue.Release)
	c.Now, c.Config, c.Jobs = time.Now().Unix(), b.settings, queue.Jobs
	return c, queue.Faults, err
}

// advice names what in slurm.conf keeps Roost from its work.
func (b *backend) advice(nodes int) (faults []error) {
	if nodes == 0 {
		faults = append(faults, errors.New("no node has a GRES called gpu"))
	}
	if b.config.Active && !b.settings.RunsLua {
		faults = append(faults, errors.New("slurm.conf lacks JobSubmitPlugins=lua, so no job is handed to Roost"))
	}
	if !b.config.Active && b.settings.HidesJobs {
		faults = append(faults, errors.New("slurm.conf has PrivateData=jobs, so Roost sees others' jobs only if its user is an operator"))
	}
	return faults
}

func (b *backend) report(faults []error) {
	logged := b.faults
	b.faults = map[string]bool{}
	for _, fault := range faults {
		b.faults[fault.Error()] = true
		if !logged[fault.Error()] {
			b.core.Log().Warn("part of the cluster is left out", "error", fault)
		}
	}
}

func (b *backend) Departures(jobs []string) map[string]core.Departure { return b.view.Departures(jobs) }

func (b *backend) Apply(ctx context.Context, decisions []api.Decision) error {
	orders := b.view.Orders(decisions, time.Now().Unix())
	refused, err := b.slurm.Change(ctx, orders.Changes)
	if err != nil {
		return err
	}
	b.metrics.count(orders, len(refused))
	if len(refused) > 0 {
		b.core.Log().Warn("Slurm refused some changes", "count", len(refused), "first", refused[0])
	}
	return nil
}

func (b *backend) FailOpen(ctx context.Context) error {
	b.metrics.held.Set(0) // if the holds cannot be undone, they run out
	_, _, err := undo(ctx, b.slurm, plan.Holds)
	return err
}

// studyAccounting gives the estimates a start. Many sites keep no accounts, so a failure is no fault.
func (b *backend) studyAccounting(ctx context.Context, nodes []env.Node) {
	learned, err := b.core.Study(nodes, func() ([]env.Job, error) {
		var log trace.Trace
		err := new(ctl.Client).Accounting(ctx, studiedDays, func(table []byte) (err error) {
			log, err = trace.Read(bytes.NewReader(table), "its table", trace.Options{Profile: b.core.Profile()})
			return err
		})
		for i := range log.Jobs {
			log.Jobs[i].Submit += log.Origin
		}
		return log.Jobs, err
	})
	if err != nil && ctx.Err() == nil {
		b.core.Log().Info("run times are learned only from jobs that end from now on", "cause", err)
	} else if learned > 0 {
		b.core.Log().Info("learned run times from sacct", "jobs", learned)
	}
}
