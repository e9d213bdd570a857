// Package rl holds the learning algorithms. A [Worker] plays episodes with the
// learner's latest weights and sends back gradients. It is the same code whether
// the learner is in the next goroutine or on another machine.
package rl

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/models"
)

// The algorithms.
const (
	A3C = "a3c"
	DQN = "dqn"
)

// Settings are what all the workers of one training run have in common.
type Settings struct {
	Algo string `json:"algo"`
	// Textbook takes advantages and targets from rewards, not from branched rollouts.
	Textbook bool `json:"textbook"`
	// Anchored has A3C stay near the network that it began with.
	Anchored     bool   `json:"anchored,omitempty"`
	Architecture string `json:"architecture,omitempty"` // empty for the default
	Hidden       int    `json:"hidden"`
	// Features are the network's inputs. A run's announcement has its own field for them.
	Features []string `json:"-"`
}

// NewNet returns a network for the run, with random weights.
func (s Settings) NewNet(seed uint64) (*models.Net, error) {
	net, err := models.Build(cmp.Or(s.Architecture, models.MLP), len(s.Features), s.Hidden, seed)
	if err != nil {
		return nil, err
	}
	return net.WithFeatures(s.Features)
}

// Weights are what a learner gives its workers.
type Weights struct {
	Params []float32
	// Version counts the learner's updates.
	Version int64
	// Imitate is true during the warm start, in which the network copies the packer.
	Imitate bool
}

// An Update is what a worker has learnt from one batch.
type Update struct {
	Gradient []float32
	// Version is that of the weights at which the gradient was taken.
	Version int64
	Loss    float32
	// Steps counts the gym steps behind it, those of branches included.
	Steps int64
	// Low and High are each feature's range over all that the worker has seen.
	Low, High []float32
}

// A Link joins a worker to its learner. Neither side keeps the other's slices.
type Link interface {
	// Pull overwrites w with the latest weights, in the memory of w.Params.
	Pull(ctx context.Context, w *Weights) error
	Push(ctx context.Context, u *Update) error
}

// An algorithm turns experience into examples, whose loss the worker differentiates.
type algorithm interface {
	loss() models.Loss
	// imitate labels a decision with the packer's scores.
	imitate(rows, scores []float32) models.Example
	// batch plays on, and returns the examples for one update.
	batch() []models.Example
}

// A Worker plays episodes and computes gradients, in one goroutine.
type Worker struct {
	actor     *actor
	algorithm algorithm
	learner   *models.Learner
}

// NewWorker returns a worker that draws from the given episodes, which it does not change.
func NewWorker(s Settings, episodes []*env.Gym, seed uint64) (*Worker, error) {
	net, err := s.NewNet(seed)
	if err != nil {
		return nil, err
	}
	w := &Worker{}
	w.actor, err = newActor(net, episodes, rand.New(rand.NewPCG(seed, 1)))
	if err != nil {
		return nil, err
	}
	switch s.Algo {
	case A3C:
		w.algorithm = newA3C(w.actor, s)
	case DQN:
		w.algorithm = newDQN(w.actor, s.Textbook)
	default:
		return nil, fmt.Errorf("algo: %q is neither %s nor %s", s.Algo, A3C, DQN)
	}
	w.learner, err = models.NewLearner(net, w.algorithm.loss())
	return w, err
}

// Run works until the context ends or the link fails. It never waits for another worker.
func (w *Worker) Run(ctx context.Context, link Link) error {
	a := w.actor
	weights := Weights{Params: a.net.Params()}
	update := Update{Gradient: make([]float32, len(weights.Params)), Low: a.low, High: a.high}
	for ctx.Err() == nil {
		if err := link.Pull(ctx, &weights); err != nil {
			return err
		}
		var batch []models.Example
		if weights.Imitate {
			batch = a.imitate(w.algorithm.imitate)
		} else {
			batch = w.algorithm.batch()
		}
		loss, err := w.learner.Gradient(a.net, batch, update.Gradient)
		if err != nil {
			return err
		}
		update.Version, update.Loss, update.Steps, a.steps = weights.Version, loss, a.steps, 0
		if err := link.Push(ctx, &update); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// EmptyRanges returns ranges for n features, which hold nothing yet.
func EmptyRanges(n int) (low, high []float32) {
	return slices.Repeat([]float32{math.MaxFloat32}, n), slices.Repeat([]float32{-math.MaxFloat32}, n)
}
