package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
)

// objectiveFlags are the weights of the cost.
type objectiveFlags struct{ weights env.Objective }

type weightFlag struct {
	name, usage string
	value       *float64
}

func weightFlags(o *env.Objective) []weightFlag {
	return []weightFlag{
		{"deadline-weight", "weight in the cost of the share of jobs that are late", &o.Deadlines},
		{"jct-weight", "weight of mean completion time, in mean ideal times", &o.JCT},
		{"slowdown-weight", "weight of mean bounded slowdown", &o.Slowdown},
		{"tardiness-weight", "weight of the mean time past deadlines, in mean ideal times", &o.Tardiness},
		{"energy-weight", "weight of the GPUs' energy, as a multiple of what the jobs ideally take", &o.Energy},
	}
}

func (f *objectiveFlags) register(cmd *cobra.Command) {
	f.weights = env.DefaultObjective()
	for _, w := range weightFlags(&f.weights) {
		cmd.Flags().Float64Var(w.value, w.name, *w.value, w.usage)
	}
}

// recall gives the flags that were left out a checkpoint's weights.
func (f *objectiveFlags) recall(cmd *cobra.Command, from *checkpoints.Checkpoint) {
	stored := weightFlags(new(from.Objective.Weights()))
	for i, w := range weightFlags(&f.weights) {
		if !cmd.Flags().Changed(w.name) {
			*w.value = *stored[i].value
		}
	}
}

// weightsFor returns those by which a checkpoint decides: its own, unless a flag gives any. One that
// weighs only deadlines and JCT goes by the flags regardless, as its users' scripts expect.
func (f *objectiveFlags) weightsFor(cmd *cobra.Command, c *checkpoints.Checkpoint) env.Objective {
	given := slices.ContainsFunc(weightFlags(&f.weights), func(w weightFlag) bool { return cmd.Flags().Changed(w.name) })
	if own := c.Objective.Weights(); !given && own != (env.Objective{Deadlines: 1, JCT: own.JCT}) {
		return own
	}
	return f.weights
}

// adopt makes a checkpoint's weights the command's, where [objectiveFlags.weightsFor] says so.
func (f *objectiveFlags) adopt(cmd *cobra.Command, c *checkpoints.Checkpoint) {
	if own := f.weightsFor(cmd, c); own != f.weights {
		note(cmd, "the cost is the checkpoint's: "+differences(own, f.weights))
		f.weights = own
	}
}

// differences spells as flags the weights that are not as in other, and values gives only their values.
func differences(weights, other env.Objective) string {
	return spellDifferences(weights, other, func(w weightFlag) string { return fmt.Sprintf("--%s %v", w.name, *w.value) }, " ")
}

func values(weights, other env.Objective) string {
	return spellDifferences(weights, other, func(w weightFlag) string { return fmt.Sprint(*w.value) }, ", ")
}

func spellDifferences(weights, other env.Objective, spell func(weightFlag) string, separator string) string {
	var words []string
	others := weightFlags(&other)
	for i, w := range weightFlags(&weights) {
		if *w.value != *others[i].value {
			words = append(words, spell(w))
		}
	}
	return strings.Join(words, separator)
}
