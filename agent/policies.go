// Package agent holds the learned scheduler, and builds every policy by name.
//
// Like package env it does no I/O, reads no clock and starts no goroutine.
// Search is bounded by a count of steps, so that runs repeat exactly.
package agent

import (
	"errors"
	"fmt"
	"strings"

	"github.com/roost/roost/agent/backfill"
	"github.com/roost/roost/agent/classic"
	"github.com/roost/roost/agent/cuckoo"
	"github.com/roost/roost/agent/disc"
	"github.com/roost/roost/agent/gavel"
	"github.com/roost/roost/agent/hydra"
	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/agent/plan"
	"github.com/roost/roost/agent/primaldual"
	"github.com/roost/roost/agent/sampling"
	"github.com/roost/roost/agent/tiresias"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/scorer"
)

// Options configure the policies that [New] builds. Start from [DefaultOptions].
type Options struct {
	// Checkpoint holds the network of "agent" and "network". Nil stands for the
	// shipped policy.
	Checkpoint *checkpoints.Checkpoint
	// MinConfidence is the confidence, from 0 to 1, below which "agent" lets the
	// packer decide.
	MinConfidence float64
	// LookAhead is how many steps "agent" may simulate for one decision. Zero
	// turns look-ahead off.
	LookAhead int
	// Seed is for the policies that search at random.
	Seed uint64
}

// DefaultOptions returns the settings with which Roost's figures were measured.
func DefaultOptions() Options { return Options{MinConfidence: 0.4, LookAhead: 300, Seed: 1} }

type entry struct {
	name  string
	build func(Options) (env.Policy, error)
}

func policies() []entry {
	return []entry{
		{"agent", func(o Options) (env.Policy, error) { return NewAgent(o) }},
		{"network", func(o Options) (env.Policy, error) {
			checkpoint, err := o.checkpoint()
			if err != nil {
				return nil, err
			}
			return NewNetwork(checkpoint.Net), nil
		}},
		{packer.Name, func(Options) (env.Policy, error) { return packer.New(), nil }},
		{"fifo", func(Options) (env.Policy, error) { return classic.FIFO(), nil }},
		{"edf", func(Options) (env.Policy, error) { return classic.EDF(), nil }},
		{"sjf", func(Options) (env.Policy, error) { return classic.SJF(), nil }},
		{backfill.Name, func(Options) (env.Policy, error) { return backfill.New(), nil }},
		{backfill.FairShareName, func(Options) (env.Policy, error) { return backfill.FairShare(), nil }},
		{"qssf", func(Options) (env.Policy, error) { return classic.QSSF(), nil }},
		{primaldual.Name, func(Options) (env.Policy, error) { return primaldual.New(), nil }},
		{sampling.Name, func(o Options) (env.Policy, error) { return sampling.New(o.Seed), nil }},
		{disc.Name, func(Options) (env.Policy, error) { return disc.New(), nil }},
		{disc.EqualSharesName, func(Options) (env.Policy, error) { return disc.EqualShares(), nil }},
		{disc.HalvingName, func(Options) (env.Policy, error) { return disc.Halving(), nil }},
		{cuckoo.MuriName, func(o Options) (env.Policy, error) { return cuckoo.Muri(o.Seed), nil }},
		{cuckoo.Name, func(Options) (env.Policy, error) { return cuckoo.New(), nil }},
		{hydra.Name, func(Options) (env.Policy, error) { return hydra.New(), nil }},
		{plan.Name, func(o Options) (env.Policy, error) { return plan.New(o.Seed), nil }},
		{tiresias.Name, func(Options) (env.Policy, error) { return tiresias.New(), nil }},
		{gavel.Name, func(Options) (env.Policy, error) { return gavel.New(), nil }},
	}
}

// Names lists the policies that [New] knows.
func Names() []string {
	var names []string
	for _, p := range policies() {
		names = append(names, p.name)
	}
	return names
}

// New builds a policy, for use by one goroutine. It is cheap, once the options
// hold a checkpoint.
func New(name string, o Options) (env.Policy, error) {
	for _, p := range policies() {
		if p.name == name {
			return p.build(o)
		}
	}
	return nil, fmt.Errorf("policy: %q is not one of %s", name, strings.Join(Names(), ", "))
}

// checkpoint returns the checkpoint to act on, whose network names its features.
func (o Options) checkpoint() (*checkpoints.Checkpoint, error) {
	if o.Checkpoint == nil {
		return checkpoints.Default()
	}
	if err := Check(o.Checkpoint); err != nil {
		return nil, err
	}
	named := *o.Checkpoint // a program may have put it together from a bare network
	named.Net = must(named.Net.WithFeatures(named.Features))
	return &named, nil
}

// Check says why this version of Roost cannot act on a checkpoint, or returns nil.
func Check(c *checkpoints.Checkpoint) error {
	if c.Net == nil {
		return errors.New("the checkpoint has no network")
	}
	net, err := c.Net.WithFeatures(c.Features)
	if err == nil {
		_, err = scorer.New(net, featureNames[:])
	}
	if err != nil {
		return fmt.Errorf("in the checkpoint, %w", err)
	}
	if cal, n := c.Calibration, net.Inputs(); cal != nil && (len(cal.Weights) != signs && len(cal.Weights) != firstSigns || len(cal.Low) != n || len(cal.High) != n) {
		return fmt.Errorf("the checkpoint's calibration does not have %d weights and %d ranges", signs, n)
	}
	return nil
}
