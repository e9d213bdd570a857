package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"

	"github.com/roost/roost/serve"
	"github.com/roost/roost/serve/slurm"
)

// slurmFlags are those of `roost serve --slurm`.
type slurmFlags struct {
	enabled bool
	poll    time.Duration
}

func (f *slurmFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.enabled, "slurm", false, "schedule the GPU jobs of a Slurm cluster, beside Slurm's own scheduler")
	cmd.Flags().DurationVar(&f.poll, "poll", 2*time.Second, "with --slurm: least time between two looks at the queue, up to 5s")
}

func (f *slurmFlags) run(ctx context.Context, server *serve.Server, active bool) error {
	if active {
		lifeline, err := startUnpinner()
		if err != nil {
			return fmt.Errorf("starting roost unhold: %w", err)
		}
		defer lifeline.Close()
	}
	return slurm.Run(ctx, server, slurm.Config{Active: active, Poll: f.poll})
}

// startUnpinner starts a process that undoes Roost's pins once the returned pipe closes, as it does
// however this process ends. A hold runs out by itself, but a pin would not.
func startUnpinner() (io.Closer, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, "unhold", "--pins", "--after-input")
	cmd.Stderr = os.Stderr
	detach(cmd)
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return lifeline, cmd.Start()
}

func unholdCommand() *cobra.Command {
	var onlyPins, afterInput bool
	cmd := &cobra.Command{
		Use:   "unhold",
		Short: "Give every waiting job of a Slurm cluster back to Slurm: undo Roost's holds and pins",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			if afterInput {
				const lastStarts = 3 * time.Second // for the server's last scontrol to finish, and its jobs to start
				_, _ = io.Copy(io.Discard, cmd.InOrStdin())
				time.Sleep(lastStarts)
				ctx = context.WithoutCancel(ctx) // the signal that ended the server may have come here too
			}
			freed, pinned, err := slurm.Unhold(ctx, onlyPins)
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "jobs freed:", freed)
			if pinned > 0 {
				fmt.Fprintf(cmd.OutOrStdout(), "running jobs that keep their pin: %d; if one is requeued, run this again\n", pinned)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&onlyPins, "pins", false, "undo only the pins, so that a server which comes back keeps its queue")
	cmd.Flags().BoolVar(&afterInput, "after-input", false, "first wait until standard input closes")
	_ = cmd.Flags().MarkHidden("after-input") // the flag exists
	return cmd
}
