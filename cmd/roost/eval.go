package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/roost/roost/agent/backfill"
	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/atomicfile"
	"github.com/roost/roost/internal/logged"
	"github.com/roost/roost/serve"
	"github.com/roost/roost/trainer"
	"github.com/roost/roost/trainer/report"
)

func evalCommand() *cobra.Command {
	var (
		workload    workloadFlags
		compared    contenderFlags
		schedules   string
		page, table string
		asJSON      bool
	)
	cmd := &cobra.Command{
		Use:   "eval",
		Short: "Compare policies on the same episodes",
		Example: "  roost eval --trace sacct.txt --cluster a100=4x8 --run-times hidden --max-wait 24h\n  roost eval --policy agent,packer,fifo --trace jobs.csv --cluster v100=4x8,a100=2x8\n" +
			"  roost eval --policy agent,http://127.0.0.1:8080 --checkpoint old.safetensors --checkpoint new.safetensors",
		Args: cobra.NoArgs,
	}
	workload.register(cmd, 50)
	compared.register(cmd)
	cmd.Flags().StringVar(&schedules, "schedule", "", "write each schedule to `DIR`/POLICY/NAME.csv")
	cmd.Flags().StringVar(&page, "report", "", "write a report with charts to `FILE.html`")
	cmd.Flags().StringVar(&table, "table", "", "also write the table to `FILE`, as beside --json")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON in place of the table")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options, err := compared.loadCheckpoints(cmd, &workload.rules.objective)
		if err != nil {
			return err
		}
		options.Seed = workload.seed
		episodes, err := workload.load(cmd)
		if err != nil {
			return err
		}
		if err := trainer.CheckObjective(episodes); err != nil {
			return err
		}
		if slices.ContainsFunc(episodes, isLog) {
			noteHowServed(cmd, episodes[0].Options)
			if !cmd.Flags().Changed("policy") {
				compared.policies = append(compared.policies, sitePolicies(cmd, episodes)...)
			}
		}
		contenders, err := compared.load(len(episodes))
		if err != nil {
			return err
		}
		evaluation, err := trainer.Compare(cmd.Context(), episodes, contenders, options)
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
		if table != "" {
			var text bytes.Buffer
			err = errors.Join(err, evaluation.WriteTable(&text), atomicfile.Write(table, text.Bytes()))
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
