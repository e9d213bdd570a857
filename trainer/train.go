package trainer

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/floats"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
	"github.com/roost/roost/models"
	"github.com/roost/roost/trainer/internal/fleet"
	"github.com/roost/roost/trainer/internal/rl"
)

// A Training is the outcome of [Train].
type Training struct {
	// Checkpoint holds the network with the lowest validation cost, calibrated.
	Checkpoint *checkpoints.Checkpoint
	// Curve has a point for each validation of this run.
	Curve []Point
	// PackerCost is the packer's cost on the validation episodes.
	PackerCost float64
	// VsPacker is the cost of the checkpoint's network minus the packer's, paired by validation episode.
	VsPacker Difference
	// Earlier is the training that the network had before this run, and that the curve counts on from.
	Earlier checkpoints.Progress
	// Verdict is nil without [Config.Unseen], or if the run was interrupted.
	Verdict *Verdict
}

// FarBehind reports whether the network is so much worse than the packer that the
// agent will leave every disputed decision to the packer. Calibration judges a choice by
// what the network makes of it afterwards, which with such a network means nothing.
func (t *Training) FarBehind() bool {
	return t.Checkpoint.Progress.ValidCost > t.PackerCost+max(0.02, t.PackerCost/5)
}

// A run is a training in progress.
type run struct {
	Training
	config       Config
	train, valid []*env.Gym
	learner      *learner
	hub          *fleet.Hub // nil on one machine
	monitor      *monitor
	last         report
	packerCosts  []float64 // by validation episode
}

// Train learns a policy. If the context ends early, it still calibrates and
// saves the best network so far, and returns no error; unless nothing has been
// learnt yet, in which case Out stays as it was.
func Train(ctx context.Context, c Config) (_ *Training, err error) {
	var hub *fleet.Hub
	if c.NATS.URL != "" { // first, so that a learner that is turned away touches no file
		hub, err = openHub(ctx, &c)
		if err != nil {
			return nil, err
		}
		defer hub.Close()
	}
	r, err := newRun(ctx, c)
	if err != nil {
		return nil, err
	}
	r.hub = hub
	err = cmp.Or(r.learn(ctx), r.monitor.close())
	if err != nil {
		return nil, err
	}
	if err := r.calibrate(ctx); err != nil {
		return nil, err
	}
	err = r.save()
	if err == nil && c.Unseen != nil {
		r.Verdict, err = r.verdict(ctx)
	}
	return &r.Training, err
}

func newRun(ctx context.Context, c Config) (r *run, err error) {
	if err := cmp.Or(c.validate(), CheckObjective(c.Train), CheckObjective(c.Valid)); err != nil {
		return nil, err
	}
	b := budget{time: c.Time - calibrationTime(c.Time), steps: c.Steps}
	c.Init, err = withNamedInputs(c.Init)
	if err != nil {
		return nil, err
	}
	var net *models.Net
	switch {
	case c.Resume:
		net, b.before = cmp.Or(c.Init.Latest, c.Init.Net).Clone(), c.Init.Progress
		c.WarmStart, _ = strconv.Atoi(c.Init.Training["warm_start"]) // none, if it records none
	case c.Init != nil:
		net, c.WarmStart = c.Init.Net.Clone(), 0
	default:
		net, err = (rl.Settings{Architecture: c.Architecture, Hidden: c.Hidden, Features: agent.AllFeatures()}).NewNet(c.Seed)
		if err != nil {
			return nil, err
		}
	}
	c.Architecture, c.Hidden = net.Architecture(), net.Hidden()
	r = &run{config: c}
	r.train, err = gymsOf(ctx, c.Train)
	if err != nil {
		return nil, err
	}
	r.valid, err = gymsOf(ctx, c.Valid)
	if err != nil {
		return nil, err
	}
	if c.Unseen != nil { // so that a bad job among them is found before training, and not after
		if _, err := c.Unseen.Gym(); err != nil {
			return nil, err
		}
	}
	r.PackerCost, r.packerCosts, err = r.validate(func() env.Policy { return packer.New() })
	if err != nil {
		return nil, err
	}
	r.Checkpoint = &checkpoints.Checkpoint{
		Features: net.Features(), Training: c.settings(),
		Objective: checkpoints.ObjectiveOf(c.Train[0].Options.Objective()),
		Progress:  checkpoints.Progress{ValidCost: math.Inf(1)},
	}
	if c.onlyCalibrates() { // the network keeps the record of how it was trained
		r.Checkpoint.Training, b.before = c.Init.Training, c.Init.Progress
	}
	b.started, r.Earlier = time.Now(), b.before
	r.learner = newLearner(&r.config, net, b)
	if c.Resume && c.Init.Optimizer != nil {
		if err := r.learner.restore(c.Init.Optimizer); err != nil {
			return nil, err
		}
	}
	r.monitor, err = newMonitor(&r.config)
	return r, err
}

// withNamedInputs returns a copy of a checkpoint, or nil, whose networks name their
// features. Those of a file do already; a program may have put together bare ones.
func withNamedInputs(c *checkpoints.Checkpoint) (_ *checkpoints.Checkpoint, err error) {
	if c == nil {
		return nil, nil
	}
	named := *c
	named.Net, err = c.Net.WithFeatures(c.Features)
	if err == nil && c.Latest != nil {
		named.Latest, err = c.Latest.WithFeatures(c.Features)
	}
	return &named, err
}

// learn runs the workers, and validates the learner's reports until its budget is spent.
func (r *run) learn(ctx context.Context) error {
	if init := r.config.Init; init != nil {
		start := r.learner.report()
		start.net = init.Net // so that the run never ends worse than it began
		if err := r.review(start); err != nil || r.config.onlyCalibrates() {
			return err
		}
	}
	working, stop := context.WithCancel(ctx)
	defer stop()
	workers, working := errgroup.WithContext(working)
	r.startWorkers(working, workers)
	err := r.follow(working)
	stop()
	if failure := workers.Wait(); !errors.Is(failure, context.Canceled) {
		err = cmp.Or(failure, err)
	}
	if err == nil && ctx.Err() != nil {
		err = r.review(r.learner.report())
	}
	if err == nil && r.Checkpoint.Net == nil {
		return cmp.Or(ctx.Err(), errors.New("the run ended before its first update, so nothing was learnt"))
	}
	return err
}

func (r *run) startWorkers(ctx context.Context, group *errgroup.Group) {
	c := &r.config
	settings := rl.Settings{Algo: c.Algo, Textbook: c.Textbook, Architecture: c.Architecture, Hidden: c.Hidden, Features: r.Checkpoint.Features, Anchored: c.fineTunes()}
	if r.hub != nil {
		group.Go(func() error { return r.serveWorkers(ctx, settings) })
	}
	for i := range c.Workers {
		group.Go(func() error {
			seed := EpisodeSeed(c.Seed+uint64(r.learner.budget.before.Updates)<<16, i)
			worker, err := rl.NewWorker(settings, r.train, seed)
			if err != nil {
				return err
			}
			return worker.Run(ctx, r.learner)
		})
	}
}

// follow reviews reports until there are no more, or the context ends. In a
// timed run it passes over those that would give validation more than a tenth
// of the time.
func (r *run) follow(ctx context.Context) error {
	clock := time.NewTicker(100 * time.Millisecond)
	defer clock.Stop()
	var rested time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-clock.C:
			r.learner.tick()
		case report, more := <-r.learner.reports:
			if !more {
				return nil
			}
			began := time.Now()
			if r.config.Steps == 0 && report.done < 1 && began.Before(rested) {
				continue
			}
			if err := r.review(report); err != nil {
				return err
			}
			rested = began.Add(10 * time.Since(began))
		}
	}
}

// review validates a report, keeps its network if it is the best so far, and saves.
func (r *run) review(report report) error {
	if r.config.Init == nil && report.progress.Updates == 0 {
		return nil // random weights must not replace what Out holds
	}
	cost, costs, err := r.validate(func() env.Policy { return agent.NewNetwork(report.net) })
	if err != nil {
		return err
	}
	c := r.Checkpoint
	if cost < c.Progress.ValidCost {
		c.Net, c.Progress.ValidCost, c.Calibration = report.net, cost, nil
		floats.Sub(costs, r.packerCosts)
		r.VsPacker = meanDifference(costs)
		if init := r.config.Init; init != nil && c.Net == init.Net {
			c.Calibration = init.Calibration
		}
	}
	report.progress.ValidCost = c.Progress.ValidCost
	c.Latest, c.Optimizer, c.Progress, r.last = report.latest, report.optimizer, report.progress, report
	point := Point{
		Seconds: c.Progress.Seconds, Updates: c.Progress.Updates, Steps: c.Progress.Steps, Dropped: report.dropped,
		Loss: report.loss, ValidCost: cost, BestCost: c.Progress.ValidCost, PackerCost: r.PackerCost,
	}
	r.Curve = append(r.Curve, point)
	return cmp.Or(r.save(), r.monitor.show(point, report.done))
}

// validate returns a policy's mean cost on the validation episodes, and its cost on each.
func (r *run) validate(policy func() env.Policy) (mean float64, costs []float64, err error) {
	costs = make([]float64, len(r.valid))
	err = inParallel(context.Background(), len(r.valid), func(i int) error {
		result, err := r.valid[i].Play(policy(), EpisodeSeed(r.config.Seed, i))
		costs[i] = result.Cost
		return err
	})
	for _, cost := range costs {
		mean += cost / float64(len(costs))
	}
	return mean, costs, err
}

func (r *run) save() error {
	if r.config.Out == "" {
		return nil
	}
	return r.Checkpoint.Save(r.config.Out)
}
