package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/roost/roost/cmd/roost/internal/demo"
)

func demoCommand() *cobra.Command {
	var training time.Duration
	var episodes int
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Train briefly and compare policies, with no input",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return demo.Run(cmd.Context(), training, episodes, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().DurationVar(&training, "demo-time", 20*time.Second, "how long to train")
	cmd.Flags().IntVar(&episodes, "demo-episodes", 30, "how many episodes to compare the policies on")
	return cmd
}
