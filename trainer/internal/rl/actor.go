package rl

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/env"
	"github.com/roost/roost/models"
)

// An actor visits one random episode after another. It always stands at
// a decision, and its rewards are in jobs: a lost deadline costs about 1.
type actor struct {
	net      *models.Net
	features []string // the net's
	network  *agent.Network
	packer   *packer.Packer
	random   *rand.Rand

	episodes []*env.Gym
	start    env.Gym
	gym      env.Gym
	leaveAt  int // the visit ends when fewer jobs than this are still to come

	steps     int64
	low, high []float32
}

func newActor(net *models.Net, episodes []*env.Gym, random *rand.Rand) (*actor, error) {
	a := &actor{net: net, features: net.Features(), network: agent.NewNetwork(net), packer: packer.New(), random: random}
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

// visitJobs is how many jobs of a long episode make a visit, so that what is learnt from at any time is not all of one log.
const visitJobs = 400

// restart begins a visit. In a long episode the packer first plays up to a random job,
// which leaves the cluster as busy, and its run times as well known, as a server finds them.
func (a *actor) restart() {
	for !a.begin(a.episodes[a.random.IntN(len(a.episodes))]) || !a.warmUp() {
	}
}

// warmUp reports whether a decision is left.
func (a *actor) warmUp() bool {
	jobs := len(a.gym.Upcoming())
	visit := max(visitJobs, jobs/10) // which bounds the share of the time that warming takes
	a.leaveAt = 0
	if jobs <= visit {
		return true
	}
	a.leaveAt = a.random.IntN(jobs - visit + 1)
	for len(a.gym.Upcoming()) > a.leaveAt+visit {
		if a.step(a.packer.Decide(a.gym.State()).Action).Done() {
			return false
		}
	}
	return true
}

func (a *actor) step(action env.Action) env.Step {
	step, err := a.gym.Step(action)
	if err != nil {
		panic("rl: a candidate is illegal: " + err.Error())
	}
	return step
}

// take steps the gym with a candidate of the latest rating.
func (a *actor) take(r *agent.Rating, candidate int) (reward float32, ended bool) {
	return a.do(a.network.Action(a.gym.State(), r, candidate))
}

// do moves on to a new visit if the action ends this one.
func (a *actor) do(action env.Action) (reward float32, ended bool) {
	step := a.step(action)
	a.steps++
	ended = step.Done() || len(a.gym.Upcoming()) < a.leaveAt
	if ended {
		a.restart()
	}
	return float32(step.Reward), ended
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
		// tieBreak, in jobs, has a network that is told the packer's choice keep to it among near-ties.
		tieBreak = 0.05
	)
	for len(batch) < batchSize {
		s := a.gym.State()
		if a.random.IntN(thinning) == 0 {
			rows := a.keep(a.rate().Rows)
			best, scores := a.packer.Choose(s)
			if a.random.IntN(2) == 0 {
				a.withholdAdvice(rows)
			} else {
				scores[best] += tieBreak
			}
			batch = append(batch, label(rows, scores))
		}
		a.do(a.packer.Decide(s).Action)
	}
	return batch
}

// withholdAdvice blanks the features that give the packer's answer away. A network that
// could always copy it would begin to learn with no notion of what makes a start good.
func (a *actor) withholdAdvice(rows []float32) {
	for f, name := range a.features {
		for i := f; strings.HasPrefix(name, "packer_") && i < len(rows); i += len(a.features) {
			rows[i] = 0
		}
	}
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
