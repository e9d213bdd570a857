package rl

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/env"
	"github.com/roost/roost/models"
)

// An actor walks through one random episode after another. It always stands at
// a decision, and its rewards are in jobs: a lost deadline costs about 1.
type actor struct {
	net     *models.Net
	network *agent.Network
	packer  *packer.Packer
	random  *rand.Rand

	episodes []*env.Gym
	start    env.Gym
	gym      env.Gym

	steps     int64
	low, high []float32
}

func newActor(net *models.Net, episodes []*env.Gym, random *rand.Rand) (*actor, error) {
	a := &actor{net: net, network: agent.NewNetwork(net), packer: packer.New(), random: random}
	a.low, a.high = EmptyRanges(net.Inputs())
	for _, episode := range episodes {
		if a.begin(episode) {
			a.episodes = append(a.episodes, episode)
		}
	}
	if len(a.episodes) == 0 {
		return nil, errors.New("no training episode ever offers a choice, so there is nothing to learn")
	}
	a.restart()
	return a, nil
}

// begin reports whether the episode has a decision in it.
func (a *actor) begin(episode *env.Gym) bool {
	a.start.Branch(episode, 0)
	done := a.start.Reset(a.random.Uint64()).Done()
	a.gym.Branch(&a.start, math.MaxInt)
	return !done
}

func (a *actor) restart() {
	for !a.begin(a.episodes[a.random.IntN(len(a.episodes))]) {
	}
}

// take steps the gym with a candidate, and moves on to a new episode if that ends this one.
func (a *actor) take(candidate int) (reward float32, ended bool) {
	s := a.gym.State()
	step, err := a.gym.Step(s.Action(&s.Candidates()[candidate]))
	if err != nil {
		panic("rl: a candidate is illegal: " + err.Error())
	}
	a.steps++
	if step.Done() {
		a.restart()
	}
	return float32(step.Reward), step.Done()
}

func (a *actor) rate() agent.Rating { return a.network.Rate(a.gym.State()) }

// keep copies rows that are to be learnt from, and notes the range of each feature.
func (a *actor) keep(rows []float32) []float32 {
	for row := range slices.Chunk(rows, len(a.low)) {
		for i, x := range row {
			if x < a.low[i] {
				a.low[i] = x
			}
			if x > a.high[i] {
				a.high[i] = x
			}
		}
	}
	return slices.Clone(rows)
}

// imitate follows the packer, and labels some of its decisions with its scores.
func (a *actor) imitate(label func(rows, scores []float32) models.Example) (batch []models.Example) {
	const (
		batchSize = 64 // decisions; labels without noise need no more for a steady gradient
		thinning  = 4  // so that one batch spans more of an episode
	)
	for len(batch) < batchSize {
		best, scores := a.packer.Choose(a.gym.State())
		if a.random.IntN(thinning) == 0 {
			batch = append(batch, label(a.keep(a.rate().Rows), scores))
		}
		a.take(best)
	}
	return batch
}

// softmax returns the probabilities of scores at a temperature, in the memory of p.
func softmax(p, scores []float32, temperature float32) []float32 {
	p = append(p[:0], scores...)
	top, sum := slices.Max(p), float32(0)
	for i := range p {
		p[i] = float32(math.Exp(float64((p[i] - top) / temperature)))
		sum += p[i]
	}
	for i := range p {
		p[i] /= sum
	}
	return p
}

// sample draws an index in proportion to weights.
func sample(random *rand.Rand, weights []float32) int {
	total, chosen := float32(0), 0
	for i, weight := range weights {
		total += weight
		if weight > 0 && random.Float32()*total <= weight {
			chosen = i
		}
	}
	return chosen
}
