package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/models"
	"github.com/roost/roost/trainer"
	"github.com/roost/roost/trainer/report"
)

type trainFlags struct {
	config   trainer.Config
	workload workloadFlags
	valid    string
	init     string
	report   string
	vary     bool
}

func trainCommand() *cobra.Command {
	f := &trainFlags{config: trainer.DefaultConfig()}
	cmd := &cobra.Command{
		Use:   "train",
		Short: "Train a policy with A3C or DQN",
		Long: "Train a policy with A3C or DQN. The file --out always holds the best network so far; Ctrl-C saves and stops.\n" +
			"On one long log it trains as a server would meet the jobs, and ends with a verdict on the last fifth of them.",
		Example: "  roost train --trace jobs.csv --cluster v100=4x8 --init shipped --time 5m --out mine.safetensors",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.workload.register(cmd, 600)
	c, flags := &f.config, cmd.Flags()
	flags.StringVar(&c.Algo, "algo", c.Algo, "a3c or dqn")
	flags.StringVar(&f.valid, "valid", "", "`file` or folder of validation episodes (default: held out of --trace)")
	flags.DurationVar(&c.Time, "time", c.Time, "how long to train; with --init, 0 only calibrates confidence")
	flags.Int64Var(&c.Steps, "steps", 0, "train for so many gym steps, in place of --time")
	flags.StringVar(&c.Out, "out", "policy.safetensors", "the checkpoint `file` to write")
	flags.StringVar(&c.Metrics, "metrics", "", "CSV `file` of the learning curve (default: beside --out, as NAME.metrics.csv)")
	flags.StringVar(&c.TensorBoard, "tensorboard", "", "also write the learning curve to `DIR`, as TensorBoard events")
	flags.StringVar(&f.report, "report", "", "draw the learning curve in `FILE.html`")
	flags.StringVar(&f.init, "init", "", "fine-tune this checkpoint `file`, or \"shipped\" for the shipped policy")
	flags.BoolVar(&c.Resume, "resume", false, "continue the run that wrote --out, for a further --time")
	flags.BoolVar(&f.vary, "vary", false, "also train across cluster sizes, loads, profiles, estimate errors and the scenarios")
	flags.IntVar(&c.Workers, "workers", c.Workers, "how many workers play in this process; with --nats, 0 leaves all play to other machines")
	flags.BoolVar(&c.Textbook, "textbook", false, "learn from rewards alone, without branched rollouts")
	flags.IntVar(&c.WarmStart, "warm-start", c.WarmStart, "`updates` that imitate the packer first")
	flags.StringVar(&c.Architecture, "architecture", c.Architecture, "the kind of network: "+strings.Join(models.Architectures(), " or "))
	flags.IntVar(&c.Hidden, "hidden", c.Hidden, "width of the network's two hidden layers, a multiple of 32")
	flags.Float64Var(&c.LearningRate, "learning-rate", c.LearningRate, "Adam's rate at the start")
	registerNATS(cmd, &c.NATS)
	return cmd
}

func (f *trainFlags) run(cmd *cobra.Command) error {
	c := &f.config
	if info, err := os.Stat(c.Out); c.Out == "" || err == nil && info.IsDir() {
		return fmt.Errorf("--out: %q names no file", c.Out)
	}
	if c.Metrics == "" {
		c.Metrics = strings.TrimSuffix(c.Out, filepath.Ext(c.Out)) + ".metrics.csv"
	}
	if err := f.loadInit(cmd); err != nil {
		return err
	}
	c.Seed, c.Progress = f.workload.seed, cmd.ErrOrStderr()
	if err := f.loadEpisodes(cmd); err != nil {
		return err
	}
	f.noteMismatches(cmd)
	if !c.Resume {
		if err := keepEarlierRun(cmd, c.Out, c.Metrics); err != nil {
			return fmt.Errorf("--out: %w", err)
		}
	}
	training, err := trainer.Train(cmd.Context(), *c)
	if err != nil {
		return err
	}
	if training.FarBehind() {
		note(cmd, "the network is far behind the packer, so the agent will follow the packer; train for longer")
	}
	p, work := training.Checkpoint.Progress, "calibration alone"
	if c.Time > 0 || c.Steps > 0 {
		work = fmt.Sprintf("%d updates and %d steps in %.0f s", p.Updates, p.Steps, p.Seconds)
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Saved %s: validation cost %.4f against the packer's %.4f, after %s.\n", c.Out, p.ValidCost, training.PackerCost, work)
	if err == nil && training.Verdict != nil {
		err = printVerdict(cmd.OutOrStdout(), training.Verdict, len(c.Unseen.Jobs))
	} else if err == nil && c.Unseen != nil {
		note(cmd, "an interrupted run has no verdict; the same command with --resume --time 0 gives one")
	}
	if err == nil && f.report != "" {
		err = report.SaveTraining(f.report, training, f.workload.origin())
	}
	return err
}

func (f *trainFlags) loadInit(cmd *cobra.Command) (err error) {
	switch c := &f.config; {
	case c.Resume:
		c.Init, err = loadCheckpoint(c.Out)
		if err != nil {
			return fmt.Errorf("--resume: %w", err)
		}
		return f.recall(cmd, c.Init)
	case f.init == "shipped":
		c.Init, err = loadCheckpoint("")
	case f.init != "":
		c.Init, err = loadCheckpoint(f.init)
	}
	if f.config.Init != nil {
		f.workload.rules.objective.adopt(cmd, f.config.Init)
	}
	return err
}

// recall gives the flags that were left out the values of the run that resumes.
func (f *trainFlags) recall(cmd *cobra.Command, from *checkpoints.Checkpoint) error {
	f.workload.rules.objective.recall(cmd, from)
	for name, value := range map[string]string{
		"algo":          from.Training["algo"],
		"textbook":      from.Training["textbook"],
		"learning-rate": from.Training["learning_rate"],
		"seed":          from.Training["seed"],
		"run-times":     from.Training["run_times"],
		"max-wait":      from.Training["max_wait"],
		"guard-share":   from.Training["guard_share"],
		"fair-share":    from.Training["fair_share"],
		"restart":       from.Training["restart"],
		"fail-every":    from.Training["fail_every"],
		"repair":        from.Training["repair"],
		"save-every":    from.Training["save_every"],
	} {
		if value != "" && !cmd.Flags().Changed(name) {
			if err := cmd.Flags().Set(name, value); err != nil {
				return fmt.Errorf("--resume: the checkpoint's settings: %w", err)
			}
		}
	}
	if rules, shares := &f.workload.rules, from.Training["accounts"]; shares != "" && rules.fairShare && rules.accounts == "" {
		if err := json.Unmarshal([]byte(shares), &rules.shares); err != nil {
			return fmt.Errorf("--resume: the checkpoint's accounts: %w", err)
		}
	}
	return nil
}

// noteMismatches says where the flags and the starting checkpoint disagree.
func (f *trainFlags) noteMismatches(cmd *cobra.Command) {
	c := &f.config
	if c.Init == nil {
		return
	}
	if width := c.Init.Net.Hidden(); cmd.Flags().Changed("hidden") && c.Hidden != width {
		note(cmd, fmt.Sprintf("--hidden is ignored: the checkpoint's network keeps its width of %d", width))
	}
	if kind := c.Init.Net.Architecture(); cmd.Flags().Changed("architecture") && c.Architecture != kind {
		note(cmd, "--architecture is ignored: the checkpoint's network stays "+kind)
	}
	if had := c.Init.Training["train_episodes"]; c.Resume && had != fmt.Sprint(len(c.Train)) {
		note(cmd, fmt.Sprintf("the run had %s training episodes and now has %d; --resume does not recall --trace, --cluster, --profile or --vary", had, len(c.Train)))
	}
}

func (f *trainFlags) loadEpisodes(cmd *cobra.Command) (err error) {
	c := &f.config
	// With its top bit flipped, the seed generates other episodes than it does for eval.
	c.Train, err = f.workload.loadFrom(cmd, f.workload.trace, c.Seed^(1<<63))
	if err != nil {
		return err
	}
	f.holdOut(cmd)
	if f.valid != "" {
		c.Valid, err = f.workload.loadFrom(cmd, f.valid, c.Seed)
		if err != nil {
			return err
		}
		f.noteSeen(cmd)
	}
	var notes []string
	c.Train, c.Valid, notes, err = trainer.Split(c.Train, c.Valid, c.Seed)
	note(cmd, notes...)
	if err == nil && f.vary {
		c.Train, c.Valid, err = trainer.Vary(c.Train, c.Valid, c.Seed)
	}
	return err
}
