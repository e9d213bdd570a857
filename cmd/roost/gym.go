package main

import (
	"github.com/spf13/cobra"

	"github.com/roost/roost/trainer/bridge"
)

func gymCommand() *cobra.Command {
	var (
		workload workloadFlags
		maxSteps int
	)
	cmd := &cobra.Command{
		Use:   "gym",
		Short: "Let another program play the gym, over standard input and output",
		Long: "Let another program play the gym, in a binary protocol over standard input and output.\n" +
			"The Python package starts this command itself; see docs/python.md.",
		Args: cobra.NoArgs,
	}
	workload.register(cmd, 600)
	cmd.Flags().IntVar(&maxSteps, "max-steps", 0, "truncate an episode after this many steps; 0 for never")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		episodes, err := workload.load(cmd)
		if err != nil {
			return err
		}
		for i := range episodes {
			episodes[i].Options.MaxSteps = maxSteps
		}
		return bridge.Serve(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(), episodes, workload.seed)
	}
	return cmd
}
