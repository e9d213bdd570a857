// Package primaldual is a scheduler after Zhang, Zhou, Wu, Jiao and Li (MobiHoc
// 2020). It picks the number and type of each job's workers so as to lower
// weighted completion time.
//
// Jobs are accepted in batches whose windows double in length. A node's price
// rises exponentially as its part of a window fills, and a job joins the first
// batch in which its weight pays for a schedule.
package primaldual

import (
	"math"

	"github.com/roost/roost/agent/internal/dispatch"
	"github.com/roost/roost/env"
)

// Name is the policy's name, and the source of its decisions.
const Name = "primal-dual"

// The bounds on one decision.
const (
	// maxBatches only ends the loop: windows double, so the last is 10^19 times the first.
	maxBatches = 64
	// maxBids was not tuned: it keeps a decision quick, as each bid prices every node.
	// A longer queue is seen through [env.State.Window].
	maxBids = 256
)

type parameters struct {
	// lambda is the base of the prices, above 1. The higher it is, the sooner a
	// filling window turns light jobs away.
	lambda float64
	// firstWindow is the length of the first window, in mean ideal times.
	firstWindow float64
}

// tuned is within 2% of the best of a grid on both the scenario and the benchmark; see Grid.
var tuned = parameters{lambda: 2, firstWindow: 1.0 / 16}

type policy struct {
	parameters
	bids   []bid
	market market
}

// A bid is a waiting job that no batch has accepted yet.
type bid struct {
	job *env.Request
	// soonest is a lower bound on its end, in seconds from now.
	soonest float64
}

// New returns the policy. It is not safe for concurrent use.
func New() env.Policy { return &policy{parameters: tuned} }

// Decide plans the batches anew, as far as the first job that can start now.
func (p *policy) Decide(s *env.State) env.Decision {
	d := env.Decision{Action: p.firstStart(s), Source: Name, Confidence: 1}
	if d.Kind == env.Wait {
		d.Action = dispatch.WaitOrAny(s)
	}
	return d
}

func (p *policy) firstStart(s *env.State) env.Action {
	if dispatch.FreeGPUs(s) == 0 {
		return env.Action{}
	}
	c := &p.market
	bids, meanWeight := p.gather(s)
	window := p.firstWindow * s.MeanIdeal()
	for batch := 0; batch < maxBatches && len(bids) > 0; batch, window = batch+1, 2*window {
		c.open(window, p.lambda)
		rest := bids[:0]
		for _, b := range bids {
			if c.idle == 0 {
				return env.Action{}
			}
			best := schedule{price: math.Inf(1)}
			if b.soonest <= window {
				best, b.soonest = c.cheapest(b.job)
			}
			switch accept := b.job.Weight/meanWeight > best.price; {
			case accept && best.start == 0:
				if a := dispatch.Admitted(s, env.Action{Kind: env.Start, Job: b.job, On: best.gpus}); a.Kind == env.Start {
					return a
				}
			case accept:
				c.book(best)
			case !math.IsInf(b.soonest, 1):
				rest = append(rest, b)
			}
		}
		bids = rest
	}
	return env.Action{}
}

// gather returns the jobs that bid, those with the most weight for their GPU time first, and resets the market for them.
func (p *policy) gather(s *env.State) (bids []bid, meanWeight float64) {
	waiting, budget := s.Pending(), dispatch.Budget(s)
	if min(len(waiting), budget) > maxBids {
		waiting = s.Window()
	}
	for _, r := range waiting {
		meanWeight += r.Weight / float64(len(waiting))
	}
	bidders := dispatch.Least(waiting, budget, func(r *env.Request) float64 { return dispatch.GPUTime(r) / r.Weight })
	p.market.reset(s, bidders, len(waiting))
	p.bids = p.bids[:0]
	for _, r := range bidders {
		p.bids = append(p.bids, bid{job: r})
	}
	return p.bids, meanWeight
}
