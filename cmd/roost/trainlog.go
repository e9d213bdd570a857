package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve"
	"github.com/roost/roost/trainer"
)

// This file has what train does unasked with one long log.

// holdOut keeps the end of one long trace for the verdict.
func (f *trainFlags) holdOut(cmd *cobra.Command) {
	c := &f.config
	c.Train, c.Unseen = trainer.HoldOut(c.Train)
	if c.Unseen == nil {
		if f.workload.trace != "" && len(c.Train) == 1 {
			note(cmd, "the trace has too few jobs for a verdict, or for a server's --run-times hidden --max-wait 24h to be the defaults")
		}
		return
	}
	// Where every run time was measured, nobody knew it beforehand.
	if !slices.ContainsFunc(c.Train[0].Jobs, func(job env.Job) bool { return job.Duration == 0 }) {
		f.asServed(cmd, &c.Train[0].Options)
		c.Unseen.Options = c.Train[0].Options
	}
}

// noteSeen says if the checkpoint will be picked on jobs that were held out for the verdict.
func (f *trainFlags) noteSeen(cmd *cobra.Command) {
	c := &f.config
	if c.Unseen == nil {
		return
	}
	type identity struct {
		name             string
		submit, duration float64
	}
	held := map[identity]bool{}
	for _, job := range c.Unseen.Jobs {
		held[identity{job.Name, job.Submit, job.Duration}] = true
	}
	for _, e := range c.Valid {
		if slices.ContainsFunc(e.Jobs, func(job env.Job) bool { return held[identity{job.Name, job.Submit, job.Duration}] }) {
			note(cmd, "--valid has jobs from the last fifth of --trace, so the verdict on those will flatter the policy")
			return
		}
	}
}

// asServed gives the flags that were left out, and the options, the values of a server.
func (f *trainFlags) asServed(cmd *cobra.Command, options *env.Options) {
	var taken []string
	if !cmd.Flags().Changed("run-times") && f.workload.estimateError == 0 {
		f.workload.runTimes, options.HiddenRunTimes = "hidden", true
		taken = append(taken, "--run-times hidden")
	}
	if !cmd.Flags().Changed("max-wait") {
		options.MaxWait = serve.DefaultConfig().Rules.MaxWait
		f.workload.rules.maxWait = time.Duration(options.MaxWait) * time.Second
		taken = append(taken, fmt.Sprintf("--max-wait %gh", f.workload.rules.maxWait.Hours()))
	}
	if c := &f.config; c.Resume && c.Init.Training["run_times"] == "known" && !options.HiddenRunTimes {
		note(cmd, "the checkpoint's run had --run-times known, and goes on so; a server would meet this log with --run-times hidden")
	}
	if len(taken) > 0 {
		note(cmd, "the trace is a log, so training is as a server would meet it: "+strings.Join(taken, " "))
	}
}

func printVerdict(out io.Writer, v *trainer.Verdict, jobs int) error {
	names := map[string]string{"start": "the agent that it started from", "shipped": "the shipped agent", "packer": "the packer", "backfill": "backfill"}
	text := fmt.Sprintf("On the last %d jobs, which training never saw, the agent costs %.4f. With 95%% intervals:\n", jobs, v.Cost)
	for _, r := range v.Rivals {
		word, low, high := "No clear difference from", r.Ours.Interval[0], r.Ours.Interval[1]
		switch {
		case high < 0:
			word = "Better than"
		case low > 0:
			word = "Worse than"
		case low == high:
			word = "The same as"
		}
		text += fmt.Sprintf("  %s %s, at %.4f: %+.4f (%+.4f to %+.4f).\n", word, names[r.Name], r.Cost, r.Ours.Mean, low, high)
	}
	_, err := io.WriteString(out, text)
	return err
}
