// Package disc is a scheduler after DISC (Liu, Yu and Ding, ICPP 2022). The
// trials of hyperparameter searches take turns on GPUs, and those whose accuracy
// is rising fastest get the longest turns.
//
// Its baselines, equal shares and successive halving, start the same jobs in the
// same places. The three differ only in how they size the slices.
package disc

import (
	"math"
	"slices"

	"github.com/roost/roost/env"
)

// The names of the policies, which are also the sources of their decisions.
const (
	Name            = "disc"
	EqualSharesName = "equal-shares"
	HalvingName     = "halving"
)

const (
	// reviewsPerTrial is how often slices are reviewed in the time that a typical
	// trial takes alone. It was not tuned: it lets a stalled trial waste about 2% of that.
	reviewsPerTrial = 50
	// shortestReview keeps tiny trials from flooding a server, in seconds. Clusters report no finer time.
	shortestReview = 1
	// tolerance is the relative change below which a slice is left as it is. It was not
	// tuned: it spares the reslices that the noise in accuracy would cause.
	tolerance = 0.1
)

// A rule sets the shares of the tenants of one GPU, which come filled with 1.
// What it sets must not change as its reslices are made, so that they come to an end.
type rule func(s *env.State, tenants []*env.Run, shares []float64)

type policy struct {
	name string
	rule rule
}

// New returns the policy that sizes slices by each trial's potential.
func New() env.Policy { return policy{Name, tunedPotential.shares} }

// EqualShares returns the policy that gives all tenants of a GPU the same slice.
func EqualShares() env.Policy {
	return policy{EqualSharesName, func(*env.State, []*env.Run, []float64) {}}
}

// Halving returns the policy that suspends the less accurate trials of a search
// at fixed epochs, as successive halving does.
func Halving() env.Policy { return policy{HalvingName, tunedHalving.shares} }

// Decide starts what fits, then resizes slices, and then waits for the next review.
func (p policy) Decide(s *env.State) env.Decision {
	d := env.Decision{Source: p.name, Confidence: 1}
	d.Action = nextStart(s)
	if d.Kind == env.Wait {
		d.Action = p.review(s)
	}
	return d
}

// review returns a reslice that the rule calls for, or else the wait until it may call for one.
func (p policy) review(s *env.State) env.Action {
	wait := env.Action{}
	var tenants []*env.Run
	var shares []float64
	for g := range env.GPU(s.Cluster().GPUs()) {
		tenants = slices.AppendSeq(tenants[:0], s.Tenants(g))
		if len(tenants) < 2 || !tenants[0].Job.Sliced {
			continue
		}
		shares = shares[:0]
		for range tenants {
			shares = append(shares, 1)
		}
		p.rule(s, tenants, shares)
		length := 0.0
		for i, run := range tenants {
			if math.Abs(shares[i]-run.Share) > tolerance*shares[i] {
				return env.Action{Kind: env.Reslice, Job: run.Job, On: []env.GPU{g}, Share: shares[i]}
			}
			length += (s.Used(run) + s.Remaining(run)) / float64(len(tenants))
		}
		next := s.Now() + max(length/reviewsPerTrial, shortestReview)
		if p.name != EqualSharesName && (wait.Until == 0 || next < wait.Until) {
			wait.Until = next
		}
	}
	return wait
}
