// Package packer is Roost's heuristic: the fallback in production, and the
// opponent in every comparison. It weighs deadlines, GPU types, interference
// and fragmentation in one price, and holds a job only for a reason that ends.
// Where jobs may be stopped, it gives GPUs to those that gain most from them now.
package packer

import (
	"github.com/roost/roost/agent/internal/pricing"
	"github.com/roost/roost/env"
)

// Name is the packer's name as a policy, and as the source of a decision.
const Name = "packer"

// A Packer is a [env.Policy]. It is not safe for concurrent use.
type Packer struct{ pricer pricing.Pricer }

// New returns a packer.
func New() *Packer { return &Packer{pricing.New()} }

// Decide takes the candidate with the best score. A wait says when to think again.
func (p *Packer) Decide(s *env.State) env.Decision {
	d := p.pricer.Decide(s)
	d.Source = Name
	return d
}

// Choose returns the index of the best of the state's candidates, and the
// score of each, the highest best. The scores are valid until the next call.
func (p *Packer) Choose(s *env.State) (best int, scores []float32) { return p.pricer.Choose(s) }
