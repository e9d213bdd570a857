// Roost trains, evaluates and serves a scheduler for GPU clusters.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/roost/roost/internal/config"
)

func main() {
	// The first interrupt asks the command to wind up; a second ends it at once.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		if errors.Is(err, context.Canceled) {
			err = errors.New("interrupted")
		}
		fmt.Fprintln(os.Stderr, "roost:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "roost",
		Short: "A reinforcement-learning scheduler for GPU clusters, with its training gym",
		Long: "Roost decides which training job starts next, on which GPUs, and beside which other job.\n" +
			"Start with `roost demo`. Every flag can also come from --config or from a ROOST_* variable.",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		demoCommand(),
		trainCommand(),
		workerCommand(),
		evalCommand(),
		gymCommand(),
		serveCommand(),
		replayCommand(),
		profileCommand(),
		traceCommand(),
		watchdogCommand(),
		ungateCommand(),
		unholdCommand(), unpinCommand(),
	)
	config.Attach(root)
	return root
}
