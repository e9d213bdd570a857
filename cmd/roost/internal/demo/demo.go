// Package demo is the tour that `roost demo` gives.
package demo

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/trainer"
)

const next = `
What to try next:
  roost serve --demo                               watch decisions live, at http://127.0.0.1:8080
  roost eval --report report.html                  the same comparison, with charts
  roost eval --trace FILE --cluster v100=4x8       your own jobs: an sacct dump, a CSV and more
  roost train --trace FILE --cluster v100=4x8 --init shipped
                                                   fine-tune the shipped policy on them
`

// Run trains a network from nothing for the given time, and compares it, the
// shipped policy and the heuristics on so many fresh episodes. It writes no file.
func Run(ctx context.Context, training time.Duration, episodes int, out, progress io.Writer) error {
	nodes, err := env.ParseCluster(trace.DefaultCluster)
	if err != nil {
		return err
	}
	cluster, err := env.NewCluster(nodes, nil)
	if err != nil {
		return err
	}
	// Too many to learn by heart in a short run, and few enough that validation takes little of it.
	const trainEpisodes, validEpisodes = 200, 16
	all, err := trainer.GeneratedEpisodes(cluster, trainEpisodes+validEpisodes+max(episodes, 1), env.DefaultOptions(), 1)
	if err != nil {
		return err
	}
	config := trainer.DefaultConfig()
	config.Time, config.Progress = training, progress
	config.Train, config.Valid = all[:trainEpisodes], all[trainEpisodes:][:validEpisodes]

	fmt.Fprintf(out, "The cluster is %s. Jobs and deadlines are drawn, and speeds are modelled.\n", trace.DefaultCluster)
	fmt.Fprintf(out, "Training a network from nothing with A3C, for %v.\n", training)
	trained, err := trainer.Train(ctx, config)
	if err != nil {
		return err
	}
	fmt.Fprint(out, "Comparing policies on episodes that none of them has seen.\n"+
		"\"agent\" is the shipped policy, and \"just trained\" the network above.\n\n")
	if err := compare(ctx, all[trainEpisodes+validEpisodes:], trained.Checkpoint, out); err != nil {
		return err
	}
	_, err = fmt.Fprint(out, next)
	return err
}

func compare(ctx context.Context, episodes []trainer.Episode, trained *checkpoints.Checkpoint, out io.Writer) error {
	options := agent.DefaultOptions()
	others, err := trainer.Evaluate(ctx, episodes, []string{"agent", "packer", "sjf", "edf", "fifo"}, options)
	if err != nil {
		return err
	}
	options.Checkpoint = trained
	fresh, err := trainer.Evaluate(ctx, episodes, []string{"network"}, options)
	if err != nil {
		return err
	}
	fresh.Results[0].Policy = "just trained"
	fresh.Results = append(fresh.Results, others.Results...)
	return fresh.WriteTable(out)
}
