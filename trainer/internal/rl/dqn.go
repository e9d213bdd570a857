package rl

import (
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/models"
)

// dqn is deep Q-learning (Mnih et al., 2015) with replay, a target network and
// a duelling head. The network only ever sees legal candidates, so every
// maximum is over legal actions. Each worker keeps its own replay buffer and
// target network, as in Gorila (Nair et al., 2015).
type dqn struct {
	actor   *actor
	target  *models.Net
	batches int

	brancher *brancher // nil in the textbook form

	transitions replay[*transition]
	unfinished  []*transition // the last nSteps, whose returns are still growing
}

// A transition is a decision, and where it had led nSteps later.
type transition struct {
	rows     []float32
	action   int
	reward   float32   // discounted
	discount float32   // of what follows
	next     []float32 // rows; nil if the episode ended
}

const (
	// nSteps of reward precede the bootstrap. A few spread credit faster than one; many would credit an
	// action with what an older policy did after it.
	nSteps = 5
	// exploration is the chance of a random action. It is low, since one bad start can hold GPUs for much
	// of an episode.
	exploration = 0.03
	// targetInterval is the batches between copies to the target network. With fewer the targets chase
	// themselves, and with more, values spread slowly.
	targetInterval = 50
	// keptTransitions spans tens of episodes, so that a batch is not of one. Each holds all its
	// candidates' rows, so memory is what bounds it.
	keptTransitions = 20_000
	// qTemperature is the difference in Q-value, in jobs, that makes a candidate
	// e times less likely to be tried in a branch: a tenth of a deadline, so that near-ties are tried.
	qTemperature = 0.1
)

func newDQN(a *actor, textbook bool) *dqn {
	l := &dqn{actor: a, target: a.net.Clone(), transitions: replay[*transition]{capacity: keptTransitions}}
	if !textbook {
		l.brancher = newBrancher(a, l.target, qTemperature)
	}
	return l
}

func (l *dqn) loss() models.Loss {
	if l.brancher == nil {
		return models.Loss{Kind: models.Q}
	}
	return models.Loss{Kind: models.RelativeQ}
}

// imitate regresses on the packer's scores, which are in jobs as Q-values are.
func (l *dqn) imitate(rows, scores []float32) models.Example {
	e, best := models.Example{Rows: rows}, slices.Max(scores)
	for _, score := range scores {
		e.Target = append(e.Target, max(score-best, -clip))
		e.Weight = append(e.Weight, 1/(1+4*(best-score)))
	}
	return e
}

func (l *dqn) batch() []models.Example {
	if l.batches%targetInterval == 0 {
		copy(l.target.Params(), l.actor.net.Params())
	}
	l.batches++
	if l.brancher == nil {
		return l.bootstrappedTargets()
	}
	return l.brancher.batch(branchedTargets)
}

// branchedTargets measures the differences between Q-values, since the target
// network has played each branch to its horizon, where the critic closes it.
func branchedTargets(c comparison) models.Example {
	return models.Example{Rows: c.rows, Others: c.others, Target: c.gains, Weight: slices.Repeat([]float32{1}, len(c.gains))}
}

// bootstrappedTargets plays a little, then replays transitions with n-step targets.
func (l *dqn) bootstrappedTargets() (batch []models.Example) {
	// Each transition is learnt from once, on average, so that playing and learning keep pace.
	const played, replayed = 64, 64
	for range played {
		l.play()
	}
	for range replayed {
		t := l.transitions.draw(l.actor.random)
		n := len(t.rows) / l.target.Inputs()
		e := models.Example{Rows: t.rows, Target: make([]float32, n), Weight: make([]float32, n)}
		e.Target[t.action], e.Weight[t.action] = t.reward, 1
		if t.next != nil {
			e.Target[t.action] += t.discount * doubleQ(l.actor.net, l.target, t.next)
		}
		batch = append(batch, e)
	}
	return batch
}

// play takes one ε-greedy step, and stores the transitions that it completes.
func (l *dqn) play() {
	a := l.actor
	r := a.rate()
	t := &transition{rows: a.keep(r.Rows), action: r.Best, discount: 1}
	if a.random.Float64() < exploration {
		t.action = a.random.IntN(len(r.Scores))
	}
	if len(l.unfinished) == nSteps {
		l.unfinished[0].next = t.rows
		l.transitions.add(l.unfinished[0])
		l.unfinished = slices.Delete(l.unfinished, 0, 1)
	}
	l.unfinished = append(l.unfinished, t)
	reward, ended := a.take(&r, t.action)
	for _, earlier := range l.unfinished {
		earlier.reward += earlier.discount * reward
		earlier.discount *= discount
		if ended {
			l.transitions.add(earlier)
		}
	}
	if ended {
		l.unfinished = l.unfinished[:0]
	}
}

// doubleQ lets the online network pick the action and the target network value
// it, which avoids the upward bias of a plain maximum (van Hasselt et al., 2016).
func doubleQ(online, target *models.Net, rows []float32) float32 {
	var buffer [env.MaxCandidates]float32
	scores := buffer[:len(rows)/online.Inputs()]
	online.Forward(rows, scores)
	best := slices.Index(scores, slices.Max(scores))
	value, mean := target.Forward(rows, scores), float32(0)
	for _, score := range scores {
		mean += score / float32(len(scores))
	}
	return value + scores[best] - mean // the duelling form (Wang et al., 2016)
}
