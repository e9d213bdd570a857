package rl

import (
	"slices"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/rollout"
	"github.com/roost/roost/models"
)

const (
	// branches is how many candidates of one decision are compared. Each costs a rollout, and the first
	// serves as the others' baseline, so three give two differences for the price of three.
	branches = 3
	// The chance that a decision is branched lies between these. The floor lets a confident mistake be
	// found; the ceiling spreads the comparisons over an episode.
	leastBranched, mostBranched = 0.01, 0.15
	// Where a branch would place more than usualJobs, as from a night's batch,
	// decisions are branched less often in proportion. It leaves room for the most
	// arrivals of a branch, 40, and an ordinary queue.
	usualJobs = 70
	// clip bounds a difference in cost, in jobs, so that one freak cannot swamp a batch. A lost deadline
	// or two still count in full.
	clip = 3

	// The critic has few weights, and learns from one comparison in so many.
	lessonEvery = 4

	// A comparison costs as much as hundreds of steps of learning from it, so each
	// batch has a few fresh ones and many from the recent past. Those kept take
	// about 120 MB for each worker; older ones judge a policy that is long gone.
	freshComparisons, batchComparisons = 8, 256
	keptComparisons                    = 100_000
)

// A comparison is a few candidates of one decision, and how each fared.
type comparison struct {
	rows []float32
	// others are the rows of the rest, kept only for a network that sees them.
	others []float32
	// gains are in jobs, against the first candidate, which was the favourite.
	gains []float32
}

// A brancher compares decisions under the same luck. Luck in arrivals swamps
// the effect of one decision on an episode's cost; between branches of one gym
// it cancels.
type brancher struct {
	actor *actor
	judge rollout.Judge
	// temperature turns the network's scores into odds of being tried.
	temperature float32
	odds        []float32
	recent      replay[comparison]
}

// newBrancher takes the net that makes the decisions within branches.
func newBrancher(a *actor, follower *models.Net, temperature float32) *brancher {
	kept := keptComparisons
	if a.net.SeesOtherRows() {
		kept /= 8 // each is about as many times as large
	}
	return &brancher{
		actor: a, judge: rollout.Judge{Policy: agent.NewNetwork(follower)},
		temperature: temperature, recent: replay[comparison]{capacity: kept},
	}
}

// batch makes some fresh comparisons, and returns an example for each of them
// and for others from the recent past.
func (b *brancher) batch(example func(comparison) models.Example) []models.Example {
	batch := make([]models.Example, 0, batchComparisons)
	for range freshComparisons {
		c := b.next()
		b.recent.add(c)
		batch = append(batch, example(c))
	}
	for len(batch) < batchComparisons {
		batch = append(batch, example(b.recent.draw(b.actor.random)))
	}
	return batch
}

// next plays greedily up to a decision to branch, and compares its
// candidates. The less sure the network is, the likelier a decision is chosen.
func (b *brancher) next() comparison {
	for a := b.actor; ; {
		r := a.rate()
		b.odds = softmax(b.odds, r.Scores, b.temperature)
		s, doubt := a.gym.State(), 1-b.odds[r.Best]
		chance := min(leastBranched+2*mostBranched*doubt, mostBranched)
		chance *= min(usualJobs/float32(len(s.Pending())+rollout.Arrivals(&a.gym)), 1)
		if len(r.Scores) > 1 && a.random.Float32() < chance {
			c := b.compare(&r)
			a.take(&r, r.Best)
			return c
		}
		a.take(&r, r.Best)
	}
}

// compare tries the favourite and others drawn by their odds.
func (b *brancher) compare(r *agent.Rating) (c comparison) {
	a, width := b.actor, len(r.Rows)/len(r.Scores)
	rows := a.keep(r.Rows)
	for i := range b.odds {
		b.odds[i] += 1e-6 // so that there is always another to draw
	}
	tried := []int{r.Best}
	for len(tried) < min(branches, len(r.Scores)) {
		b.odds[tried[len(tried)-1]] = 0
		tried = append(tried, sample(a.random, b.odds))
	}
	c.rows = make([]float32, 0, len(tried)*width)
	choices := func(i int) env.Action { return a.network.Action(a.gym.State(), r, tried[i]) }
	for i, gain := range b.judge.Gains(&a.gym, len(tried), choices) {
		c.rows = append(c.rows, rows[tried[i]*width:][:width]...)
		c.gains = append(c.gains, float32(min(max(gain, -clip), clip)))
	}
	if a.random.IntN(lessonEvery) == 0 {
		b.judge.Teach(&a.gym, len(tried), choices)
	}
	for i := 0; a.net.SeesOtherRows() && i < len(r.Scores); i++ {
		if !slices.Contains(tried, i) {
			c.others = append(c.others, rows[i*width:][:width]...)
		}
	}
	a.steps, b.judge.Steps = a.steps+b.judge.Steps, 0
	return c
}
