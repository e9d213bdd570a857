package rollout

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A Critic is the value of what a branch leaves behind, in jobs. It is linear in the [legacy], and is fitted by
// least-squares temporal differences (Bradtke and Barto, 1996): a branch that is closed at once
// should come out as one that is closed at the horizon.
//
// It learns from differences between branches. Their luck cancels there, and an error that is small beside
// a state's whole value would still swamp the effect of one decision. The zero value is ready for use.
type Critic struct {
	prices legacy

	// The sums of the linear system that gives the prices.
	moments [terms * terms]float64
	misses  legacy
	lessons int
}

const (
	// discount is of the value at the horizon. Below 1, it keeps the price of a job that outlasts many horizons finite.
	discount = 0.9
	// ridge holds a price near zero until about so many lessons bear on it.
	ridge = 30
	// The prices are worked out again after so many lessons. Each time the sums fade a little, since the policy changes.
	refitEvery, fade = 64, 0.998
	// mostMissed bounds a lesson, in jobs, so that one freak cannot move a price.
	mostMissed = 5
)

func (c *Critic) close(e *ending) float64 { return e.cost + floats.Dot(c.prices[:], e.left[:]) }

// learn takes the difference between two choices, as the near and the far horizon found it.
func (c *Critic) learn(near, far ending) {
	missed := min(max(far.cost-near.cost, -mostMissed), mostMissed)
	// Choices that leave very different clusters also differ most by luck.
	weight := 1 / (1 + floats.Dot(near.left[:], near.left[:]) + floats.Dot(far.left[:], far.left[:])/4)
	for i, x := range near.left {
		c.misses[i] += weight * x * missed
		for k := range terms {
			c.moments[i*terms+k] += weight * x * (near.left[k] - discount*far.left[k])
		}
	}
	c.lessons++
	if c.lessons%refitEvery == 0 {
		c.refit()
	}
}

func (c *Critic) refit() {
	moments := c.moments
	for i := range terms {
		moments[i*terms+i] += ridge
	}
	var prices mat.VecDense
	if prices.SolveVec(mat.NewDense(terms, terms, moments[:]), mat.NewVecDense(terms, c.misses[:])) == nil {
		copy(c.prices[:], prices.RawVector().Data)
	}
	floats.Scale(fade, c.moments[:])
	floats.Scale(fade, c.misses[:])
}
