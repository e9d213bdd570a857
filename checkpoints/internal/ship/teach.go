package main

import (
	"log"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
	"github.com/roost/roost/models"
	"github.com/roost/roost/trainer"
)

// widen returns a network that reads all features and scores as the given one does.
func widen(net *models.Net) *models.Net {
	layers, all, had := net.Layers(), agent.AllFeatures(), net.Features()
	weights := make([]float32, net.Hidden()*len(all))
	for i, w := range layers[0].Weight {
		weights[i/len(had)*len(all)+slices.Index(all, had[i%len(had)])] = w
	}
	layers[0].Weight = weights
	return must(must(models.FromLayers(layers)).WithFeatures(all))
}

// A desk is one episode after another of a group, as the pupil plays them.
type desk struct {
	group   []trainer.Episode
	gym     *env.Gym
	step    env.Step
	unknown bool // to the first release's network: run times are hidden, or jobs may be stopped
}

func (d *desk) state(random *rand.Rand) *env.State {
	for d.gym == nil || d.step.Done() {
		e := d.group[random.IntN(len(d.group))]
		d.gym, d.unknown = must(e.Gym()), e.Options.HiddenRunTimes || e.Options.Restart != nil
		d.step = d.gym.Reset(random.Uint64())
	}
	return d.step.State
}

// teachers are the first release's network, which had an hour of A3C with known run times and no stops, and the packer.
type teachers struct {
	network *agent.Network
	packer  *packer.Packer
}

// label returns the odds that they give each candidate. Where both can judge, the sum of their
// scores does better on the training episodes than either alone, at every size of cluster.
func (t teachers) label(s *env.State, unknown bool) []float32 {
	const beside, alone, ownChoice = 3, 10, 2 // the weights of the packer's score, and of its choice
	best, scores := t.packer.Choose(s)
	odds := make([]float32, len(scores))
	if unknown {
		odds[best] = ownChoice
	} else {
		copy(odds, t.network.Rate(s).Scores)
	}
	for i, score := range scores {
		if unknown {
			odds[i] += alone * score
		} else {
			odds[i] += beside * score
		}
	}
	top, sum := slices.Max(odds), float32(0)
	for i := range odds {
		odds[i] = float32(math.Exp(float64(odds[i] - top)))
		sum += odds[i]
	}
	for i := range odds {
		odds[i] /= sum
	}
	return odds
}

// teach has the widened network play, and learn what its teachers would have done in its place.
func teach(m *mix, updates int) *checkpoints.Checkpoint {
	const desksOfEach, decisionsAtEach, rate = 4, 3, 0.002
	first := must(checkpoints.Shipped())
	net, random := widen(first.Net), rand.New(rand.NewPCG(1, 1))
	pupil, staff := agent.NewNetwork(net), teachers{agent.NewNetwork(first.Net), packer.New()}
	learner, adam, gradient := must(models.NewLearner(net, models.Loss{Kind: models.Policy})), models.NewAdam(net), make([]float32, len(net.Params()))
	var desks []desk
	for _, group := range slices.Repeat([][]trainer.Episode{m.deadlines, m.deadlines, m.deadlines, m.deadlines, m.deadlines, m.logs, m.logs, m.sites}, desksOfEach) {
		desks = append(desks, desk{group: group})
	}
	for update := range updates {
		var batch []models.Example
		for i := range desks {
			for d := &desks[i]; len(batch) < (i+1)*decisionsAtEach; {
				s := d.state(random)
				r := pupil.Rate(s)
				batch = append(batch, models.Example{Rows: slices.Clone(r.Rows), Log: staff.label(s, d.unknown)})
				d.step = must(d.gym.Step(pupil.Action(s, &r, r.Best)))
			}
		}
		loss := must(learner.Gradient(net, batch, gradient))
		must(0, adam.Step(gradient, rate*(1-float64(update)/float64(updates))))
		if update%(updates/10+1) == 0 {
			log.Printf("lesson %d: loss %.3f", update, loss)
		}
	}
	return &checkpoints.Checkpoint{
		Net: net, Features: net.Features(), Objective: first.Objective,
		Training: map[string]string{"algo": "imitation"}, Progress: checkpoints.Progress{Updates: int64(updates)},
	}
}
