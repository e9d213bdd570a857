package rl

import (
	"math"
	"slices"

	"github.com/roost/roost/models"
)

// a3c is asynchronous advantage actor-critic (Mnih et al., 2016). The policy is
// the softmax of the network's scores, and moves toward the actions whose
// advantage is positive. The asynchrony is in [Worker.Run].
type a3c struct {
	actor    *actor
	brancher *brancher // nil in the textbook form
	anchor   *anchor   // nil unless a trained network is fine-tuned
	policy   []float32
}

const (
	// The bonuses for entropy. With less than branchedEntropy, which is in jobs,
	// the softmax saturates, and a confident mistake is never put right.
	branchedEntropy, textbookEntropy = 0.05, 0.003

	// The textbook variant's settings, at values usual for actor-critic methods. The critic's loss counts
	// half, so that it does not crowd the policy out of the layers that they share.
	valueWeight = 0.5
	// A horizon of about 100 decisions. A longer one adds the noise of later arrivals.
	discount = 0.99
	// An advantage rests on about 10 rewards, and on the critic after that.
	gaeLambda = 0.9
	// The decisions of one update: about one horizon.
	segmentSteps = 128
)

func newA3C(a *actor, s Settings) *a3c {
	l := &a3c{actor: a}
	if !s.Textbook {
		l.brancher = newBrancher(a, a.net, 1)
		if s.Anchored {
			l.anchor = &anchor{net: a.net.Clone()}
		}
	}
	return l
}

func (l *a3c) loss() models.Loss {
	switch {
	case l.brancher == nil:
		return models.Loss{Kind: models.Policy, Entropy: textbookEntropy, Value: valueWeight}
	case l.anchor != nil:
		return models.Loss{Kind: models.Policy, Entropy: anchorWeight}
	}
	return models.Loss{Kind: models.Policy, Entropy: branchedEntropy}
}

// imitate is cross-entropy with a softened packer, which leaves near-ties open.
func (l *a3c) imitate(rows, scores []float32) models.Example {
	// A tenth of a deadline: candidates that close to the packer's best keep a real chance.
	const temperature = 0.1 // in jobs
	return models.Example{Rows: rows, Log: softmax(nil, scores, temperature)}
}

func (l *a3c) batch() []models.Example {
	if l.brancher == nil {
		return l.criticAdvantages()
	}
	batch := l.brancher.batch(branchedAdvantages)
	if l.anchor != nil {
		l.anchor.hold(l.actor.net, batch)
	}
	return batch
}

// branchedAdvantages takes advantages from the branches: what each cost up to its horizon,
// and what the critic makes of the rest. The objective is the policy's expected gain
// among the candidates tried; its gradient is Σ π(a) A(a) ∇ log π(a), exactly,
// whichever policy drew them, so a comparison may be used again.
func branchedAdvantages(c comparison) models.Example {
	return models.Example{Rows: c.rows, Others: c.others, Gain: c.gains}
}

// criticAdvantages samples a segment of play, and estimates each action's
// advantage from the rewards and the critic (GAE; Schulman et al., 2016).
func (l *a3c) criticAdvantages() []models.Example {
	type step struct {
		action        int
		reward, value float32
		ended         bool
	}
	a := l.actor
	batch, steps := make([]models.Example, segmentSteps), make([]step, segmentSteps)
	for i := range steps {
		r := a.rate()
		l.policy = softmax(l.policy, r.Scores, 1)
		batch[i] = models.Example{Rows: a.keep(r.Rows), Log: make([]float32, len(r.Scores)), HasReturn: true}
		steps[i] = step{action: sample(a.random, l.policy), value: r.Value}
		steps[i].reward, steps[i].ended = a.take(&r, steps[i].action)
	}

	advantages := make([]float32, segmentSteps)
	nextValue, advantage := a.rate().Value, float32(0)
	for i, s := range slices.Backward(steps) {
		if s.ended {
			nextValue, advantage = 0, 0
		}
		advantage = s.reward + discount*nextValue - s.value + discount*gaeLambda*advantage
		advantages[i], batch[i].Return, nextValue = advantage, s.value+advantage, s.value
	}
	for i, advantage := range standardise(advantages) {
		batch[i].Log[steps[i].action] = advantage
	}
	return batch
}

// standardise gives the numbers mean 0 and deviation 1, in place.
func standardise(xs []float32) []float32 {
	var mean, variance float32
	for _, x := range xs {
		mean += x / float32(len(xs))
	}
	for _, x := range xs {
		variance += (x - mean) * (x - mean) / float32(len(xs))
	}
	for i, x := range xs {
		xs[i] = (x - mean) / (float32(math.Sqrt(float64(variance))) + 1e-6)
	}
	return xs
}
