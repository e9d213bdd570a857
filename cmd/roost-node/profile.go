package main

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/roost/roost/cmd/roost-node/internal/gpu"
	"github.com/roost/roost/cmd/roost-node/internal/measure"
	"github.com/roost/roost/env/profile"
)

func profileCommand(open opener) *cobra.Command {
	var (
		config        measure.Config
		jobs          []string
		progress, out string
	)
	cmd := &cobra.Command{
		Use:     "profile",
		Short:   "Run your training commands briefly, alone and in pairs, and write a profile",
		Example: "  roost-node profile --job 'bert=python bert.py' --job 'resnet=python resnet.py' --out profile.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			for _, text := range jobs {
				job, err := measure.ParseJob(text)
				if err != nil {
					return err
				}
				config.Jobs = append(config.Jobs, job)
			}
			config.Progress, err = regexp.Compile(progress)
			if err != nil {
				return fmt.Errorf("--progress: %w", err)
			}
			if out != "" {
				if err := measure.CheckOutput(out); err != nil {
					return err
				}
			}
			return open.with(func(driver gpu.Driver) error {
				table, err := measure.Run(cmd.Context(), config, driver, cmd.ErrOrStderr())
				if len(table.Speeds) == 0 {
					return err
				}
				if err != nil {
					cmd.PrintErrln("keeping the measurements that were finished")
				}
				return errors.Join(err, writeProfile(cmd, out, table))
			})
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&jobs, "job", nil, "`MODEL=COMMAND` to measure, run by sh; give it once for each model")
	flags.IntSliceVar(&config.Sizes, "gpus", []int{1}, "GPU `counts` at which each job runs alone")
	flags.BoolVar(&config.Pairs, "pairs", true, "also run every pair of jobs on one GPU")
	flags.IntSliceVar(&config.Devices, "devices", nil, "`indices` of the GPUs to use (default: idle ones)")
	flags.StringVar(&config.Type, "gpu-type", "", gpuTypeUsage)
	flags.StringVar(&progress, "progress", measure.DefaultProgress, "`regexp` whose group is the step counter in a line of output")
	flags.DurationVar(&config.WarmUp, "warm-up", 10*time.Second, "time between a run's first progress and its measurement")
	flags.DurationVar(&config.Duration, "duration", 30*time.Second, "length of each measurement")
	flags.DurationVar(&config.Patience, "patience", 5*time.Minute, "longest wait for a command to show progress")
	flags.StringVar(&out, "out", "", "profile `file` to start or add to (default: standard output)")
	return cmd
}

func writeProfile(cmd *cobra.Command, out string, table profile.Table) error {
	if out != "" {
		return measure.Save(out, table)
	}
	p, err := profile.New(table)
	if err != nil {
		return err
	}
	return p.Write(cmd.OutOrStdout())
}
