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
	// Where every run time was measured, nobody knew it beforehand.
	if c.Unseen != nil && !slices.ContainsFunc(c.Train[0].Jobs, func(job env.Job) bool { return job.Duration == 0 }) {
		f.asServed(cmd, &c.Train[0].Options)
		c.Unseen.Options = c.Train[0].Options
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
	if len(taken) > 0 {
		note(cmd, "the trace is a log, so training is as a server would meet it: "+strings.Join(taken, " "))
	}
}

func printVerdict(out io.Writer, v *trainer.Verdict, jobs int) error {
	names := map[string]string{"start": "the agent that it started from", "shipped": "the shipped agent", "packer": "the packer", "backfill": "backfill"}
	text := fmt.Sprintf("On the last %d jobs, which training never saw, the agent costs %.4f. With 95%% intervals:\n", jobs, v.Cost)
	for _, r := range v.Rivals {
		word, low, high := "No clear difference from", r.Ours.Interval[0], r.Ours.Interval[1]
		if high < 0 {
			word = "Better than"
		} else if low > 0 {
			word = "Worse than"
		}
		text += fmt.Sprintf("  %s %s, at %.4f: %+.4f (%+.4f to %+.4f).\n", word, names[r.Name], r.Cost, r.Ours.Mean, low, high)
	}
	_, err := io.WriteString(out, text)
	return err
}
