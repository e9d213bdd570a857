package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/trainer"
	"github.com/roost/roost/trainer/report"
)

func evalCommand() *cobra.Command {
	var (
		workload  workloadFlags
		learned   agentFlags
		policies  []string
		schedules string
		page      string
		asJSON    bool
	)
	cmd := &cobra.Command{
		Use:     "eval",
		Short:   "Compare policies on the same episodes",
		Example: "  roost eval --policy agent,packer,fifo --trace jobs.csv --cluster v100=4x8,a100=2x8",
		Args:    cobra.NoArgs,
	}
	workload.register(cmd, 50)
	learned.register(cmd)
	cmd.Flags().StringSliceVar(&policies, "policy", []string{"agent", "packer", "sjf", "edf", "fifo"}, "`names`, of: "+strings.Join(agent.Names(), ", "))
	cmd.Flags().StringVar(&schedules, "schedule", "", "write each schedule to `DIR`/POLICY/NAME.csv")
	cmd.Flags().StringVar(&page, "report", "", "write a report with charts to `FILE.html`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON in place of the table")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options, err := learned.load()
		if err != nil {
			return err
		}
		options.Seed = workload.seed
		episodes, err := workload.load(cmd)
		if err != nil {
			return err
		}
		if trained := options.Checkpoint.Objective.JCTWeight; learned.checkpoint != "" && trained != workload.rules.jctWeight {
			note(cmd, fmt.Sprintf("%s was trained with --jct-weight %v, and is judged with %v", learned.checkpoint, trained, workload.rules.jctWeight))
		}
		evaluation, err := trainer.Evaluate(cmd.Context(), episodes, policies, options)
		if err != nil {
			return err
		}
		note(cmd, evaluation.Notes...)
		if asJSON {
			err = json.NewEncoder(cmd.OutOrStdout()).Encode(evaluation)
		} else {
			err = evaluation.WriteTable(cmd.OutOrStdout())
		}
		if err == nil && schedules != "" {
			err = evaluation.SaveSchedules(schedules)
		}
		if err == nil && page != "" {
			err = report.SaveEvaluation(page, evaluation, workload.origin())
		}
		return err
	}
	return cmd
}
