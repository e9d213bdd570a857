package backfill

import (
	"cmp"
	"math"

	"github.com/roost/roost/agent/internal/dispatch"
	"github.com/roost/roost/env"
)

// These are Slurm's defaults, in seconds: PriorityDecayHalfLife, in which past use
// loses half its weight, and PriorityMaxAge, after which waiting adds no priority.
const (
	halfLife = 7 * 86400
	maxAge   = 7 * 86400
)

// FairShare returns EASY backfill in Slurm's multifactor order, for use by one
// goroutine. It remembers the use that it has been shown; at its first decision it
// knows only how long the running jobs have run.
func FairShare() env.Policy { return new(fairShare) }

type fairShare struct {
	usage    usage
	bookings dispatch.Bookings
}

// Decide weighs age and fair share alike. Each runs from 0 to 1.
func (p *fairShare) Decide(s *env.State) env.Decision {
	p.usage.observe(s)
	factors := p.factors(s)
	order := func(r *env.Request) float64 { return min((s.Now()-r.Submit)/maxAge, 1) + factors[accountOf(r)] }
	a := next(s, &p.bookings, order)
	if a.Kind == env.Start {
		p.usage.started(a)
	}
	return env.Decision{Action: a, Source: FairShareName, Confidence: 1}
}

// factors returns Slurm's classic factor for each account: 2^(−use / share), where both
// are parts of the whole. It is 1 for no use, and ½ for exactly the account's share.
func (p *fairShare) factors(s *env.State) map[string]float64 {
	var weights map[string]float64
	if rule := s.Rules().FairShare; rule != nil {
		weights = rule.Weights
	}
	used, shares := 0.0, 0.0
	for _, a := range p.usage.accounts {
		used, shares = used+a.used, shares+cmp.Or(weights[a.name], 1)
	}
	factors := make(map[string]float64, len(p.usage.accounts))
	for _, a := range p.usage.accounts {
		factors[a.name] = math.Exp2(-a.used / cmp.Or(used, 1) * shares / cmp.Or(weights[a.name], 1))
	}
	return factors
}

func accountOf(r *env.Request) string { return cmp.Or(r.Account, r.User) }
