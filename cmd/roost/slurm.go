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
			return fmt.Errorf("starting roost unpin: %w", err)
		}
		defer lifeline.Close()
		defer fmt.Fprintln(lifeline, "goodbye")
	}
	return slurm.Run(ctx, server, slurm.Config{Active: active, Poll: f.poll})
}

// startUnpinner starts `roost unpin`, and returns the pipe to it, which closes however this process ends.
func startUnpinner() (io.WriteCloser, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, "unpin")
	cmd.Stderr = os.Stderr
	detach(cmd)
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return lifeline, cmd.Start()
}

// unpinCommand is the child of an active server. A hold runs out by itself when that has gone, but a pin would not.
func unpinCommand() *cobra.Command {
	return &cobra.Command{
		Use: "unpin", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			const lastStarts = 3 * time.Second // for the server's last scontrol to finish, and its jobs to start
			goodbye, _ := io.ReadAll(cmd.InOrStdin())
			time.Sleep(lastStarts)
			// The signal that ended the server may have come here too.
			freed, pinned, err := slurm.Unhold(context.WithoutCancel(cmd.Context()), true)
			if len(goodbye) > 0 || err != nil || freed+pinned == 0 {
				return err
			}
			// The server was killed, so nobody may be there to finish its work.
			os.Stderr.Close() // whoever reads the server's log need not wait for that
			return slurm.OutlastPins(cmd.Context())
		},
	}
}

func unholdCommand() *cobra.Command {
	var onlyPins, wait bool
	cmd := &cobra.Command{
		Use:   "unhold",
		Short: "Give every waiting job of a Slurm cluster back to Slurm: undo Roost's holds and pins",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			freed, pinned, err := slurm.Unhold(cmd.Context(), onlyPins)
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "jobs freed:", freed)
			if pinned == 0 {
				return nil
			}
			fmt.Fprintf(cmd.OutOrStdout(), "running jobs that keep their pin: %d; --wait frees any that is requeued\n", pinned)
			if wait {
				return slurm.OutlastPins(cmd.Context())
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&onlyPins, "pins", false, "undo only the pins, so that a server which comes back keeps its queue")
	cmd.Flags().BoolVar(&wait, "wait", false, "stay until no running job has a pin, and free those that Slurm requeues")
	return cmd
}
