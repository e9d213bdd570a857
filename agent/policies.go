// Package agent holds the learned scheduler, and builds every policy by name.
//
// Like package env it does no I/O, reads no clock and starts no goroutine.
// Search is bounded by a count of steps, so that runs repeat exactly.
package agent

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/roost/roost/agent/classic"
	"github.com/roost/roost/agent/cuckoo"
	"github.com/roost/roost/agent/disc"
	"github.com/roost/roost/agent/hydra"
	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/agent/plan"
	"github.com/roost/roost/agent/primaldual"
	"github.com/roost/roost/agent/sampling"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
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
func DefaultOptions() Options { return Options{MinConfidence: 0.4, LookAhead: 600, Seed: 1} }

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
		{primaldual.Name, func(Options) (env.Policy, error) { return primaldual.New(), nil }},
		{sampling.Name, func(o Options) (env.Policy, error) { return sampling.New(o.Seed), nil }},
		{disc.Name, func(Options) (env.Policy, error) { return disc.New(), nil }},
		{disc.EqualSharesName, func(Options) (env.Policy, error) { return disc.EqualShares(), nil }},
		{disc.HalvingName, func(Options) (env.Policy, error) { return disc.Halving(), nil }},
		{cuckoo.MuriName, func(o Options) (env.Policy, error) { return cuckoo.Muri(o.Seed), nil }},
		{cuckoo.Name, func(Options) (env.Policy, error) { return cuckoo.New(), nil }},
		{hydra.Name, func(Options) (env.Policy, error) { return hydra.New(), nil }},
		{plan.Name, func(o Options) (env.Policy, error) { return plan.New(o.Seed), nil }},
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

func (o Options) checkpoint() (*checkpoints.Checkpoint, error) {
	if o.Checkpoint == nil {
		return checkpoints.Shipped()
	}
	return o.Checkpoint, Check(o.Checkpoint)
}

// Check says why this version of Roost cannot act on a checkpoint, or returns nil.
func Check(c *checkpoints.Checkpoint) error {
	if c.Net == nil {
		return errors.New("the checkpoint has no network")
	}
	if c.Net.Inputs() != featureCount || len(c.Features) != featureCount {
		return fmt.Errorf("the checkpoint's network takes %d features, and Roost computes %d", c.Net.Inputs(), featureCount)
	}
	for i, name := range c.Features {
		if name != featureNames[i] {
			return fmt.Errorf("the checkpoint's feature %d is %q, where Roost computes %q", i, name, featureNames[i])
		}
	}
	if cal := c.Calibration; cal != nil && !slices.Equal([]int{len(cal.Weights), len(cal.Low), len(cal.High)}, []int{signs, featureCount, featureCount}) {
		return fmt.Errorf("the checkpoint's calibration does not have %d weights and %d ranges", signs, featureCount)
	}
	return nil
}
