package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/backfill"
	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/logged"
	"github.com/roost/roost/serve"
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
		Example: "  roost eval --trace sacct.txt --cluster a100=4x8 --run-times hidden --max-wait 24h\n  roost eval --policy agent,packer,fifo --trace jobs.csv --cluster v100=4x8,a100=2x8",
		Args:    cobra.NoArgs,
	}
	workload.register(cmd, 50)
	learned.register(cmd)
	cmd.Flags().StringSliceVar(&policies, "policy", []string{"agent", "packer", "sjf", "edf", "fifo"},
		"`names`, of: "+strings.Join(agent.Names(), ", ")+"; or logged, the starts in the trace. A real log adds backfill and logged to the default")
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
		if trained := options.Checkpoint.Objective.JCTWeight; learned.checkpoint != "" && trained != workload.rules.objective.weights.JCT {
			note(cmd, fmt.Sprintf("%s was trained with --jct-weight %v, and is judged with %v", learned.checkpoint, trained, workload.rules.objective.weights.JCT))
		}
		if slices.ContainsFunc(episodes, isLog) {
			noteHowServed(cmd, episodes[0].Options)
			if !cmd.Flags().Changed("policy") {
				policies = append(policies, sitePolicies(cmd, episodes)...)
			}
		}
		evaluation, err := trainer.Evaluate(cmd.Context(), episodes, policies, options)
		if err != nil {
			return err
		}
		note(cmd, evaluation.Notes...)
		// Files come first, since a reader that closes its pipe, as head does, ends the program.
		if schedules != "" {
			err = evaluation.SaveSchedules(schedules)
		}
		if page != "" {
			err = errors.Join(err, report.SaveEvaluation(page, evaluation, workload.origin()))
		}
		if asJSON {
			return errors.Join(err, json.NewEncoder(cmd.OutOrStdout()).Encode(evaluation))
		}
		return errors.Join(err, evaluation.WriteTable(cmd.OutOrStdout()))
	}
	return cmd
}

// isLog reports whether the jobs have what only a real scheduler's log records.
func isLog(e trainer.Episode) bool {
	return slices.ContainsFunc(e.Jobs, func(job env.Job) bool { return job.Start != nil || job.Limited() || job.User != "" })
}

// sitePolicies returns those that stand for what the log's site runs today.
func sitePolicies(cmd *cobra.Command, episodes []trainer.Episode) []string {
	for _, e := range episodes {
		if _, err := logged.Check(e.Jobs); err != nil {
			note(cmd, fmt.Sprintf("logged is left out: in %s, %v", e.Name, err))
			return []string{backfill.Name}
		}
	}
	return []string{backfill.Name, logged.Name}
}

// noteHowServed says where the options are kinder than a live cluster.
func noteHowServed(cmd *cobra.Command, o env.Options) {
	var causes, flags []string
	if !o.HiddenRunTimes {
		causes, flags = append(causes, "policies are told run times, which no site knows"), append(flags, "--run-times hidden")
	}
	if o.MaxWait == 0 {
		causes = append(causes, "no guard bounds a wait")
		flags = append(flags, fmt.Sprintf("--max-wait %gh", serve.DefaultConfig().Rules.MaxWait/3600))
	}
	if len(causes) > 0 {
		note(cmd, fmt.Sprintf("%s; to measure as served, add %s", strings.Join(causes, ", and "), strings.Join(flags, " ")))
	}
}
