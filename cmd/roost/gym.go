package main

import (
	"github.com/spf13/cobra"

	"github.com/roost/roost/trainer"
	"github.com/roost/roost/trainer/bridge"
)

func gymCommand() *cobra.Command {
	var (
		workload workloadFlags
		maxSteps int
		options  bridge.Options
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
	cmd.Flags().BoolVar(&options.RawState, "raw-state", false, "add the jobs, nodes, GPUs and candidates to each observation, as arrays")
	registerObservation(cmd, &options.MaxJobs, &options.AllFeatures)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		episodes, err := workload.load(cmd)
		if err != nil {
			return err
		}
		if err := trainer.CheckObjective(episodes); err != nil {
			return err
		}
		for i := range episodes {
			episodes[i].Options.MaxSteps = maxSteps
		}
		options.Seed = workload.seed
		return bridge.ServeWith(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(), episodes, options)
	}
	return cmd
}

// registerObservation adds the flags on which a gym and the server of its policy must agree.
func registerObservation(cmd *cobra.Command, jobs *int, allFeatures *bool) {
	cmd.Flags().BoolVar(allFeatures, "all-features", false, "show an outside policy every feature that Roost's own network reads, not only the 64 standard ones")
	cmd.Flags().IntVar(jobs, "max-jobs", 0, "the most jobs in the raw state (default: twice the GPUs, and at least 128)")
}
