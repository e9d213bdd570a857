package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/roost/roost/cmd/roost/internal/outages"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/internal/table"
	"github.com/roost/roost/trainer"
)

// stopFlags say what takes a running job off its GPUs: a policy, or a node that fails.
type stopFlags struct {
	restart                      restartValue
	outages                      string
	failEvery, repair, saveEvery time.Duration
}

func (f *stopFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(&f.restart, "restart", "let policies stop any job that has no restart of its own, at this price: a `duration`, or never")
	flags.StringVar(&f.outages, "outages", "", "`file` with the columns node, down and up, on the trace's clock; an empty up means never")
	flags.DurationVar(&f.failEvery, "fail-every", 0, "each node's mean time between failures, which are drawn from the seed (default: none)")
	flags.DurationVar(&f.repair, "repair", time.Hour, "how long a node stays down after a failure of --fail-every")
	flags.DurationVar(&f.saveEvery, "save-every", 30*time.Minute, "how long a job works between the checkpoints that outlast a failure; with 0 it loses nothing")
}

// failures returns those that need no file, or nil if no node fails.
func (f *stopFlags) failures(cmd *cobra.Command) (*env.Failures, error) {
	for _, name := range []string{"fail-every", "repair", "save-every"} {
		if value, _ := cmd.Flags().GetDuration(name); value < 0 { // 0 for a command without the flag
			return nil, fmt.Errorf("%s: %v is negative", name, value)
		}
	}
	if f.failEvery == 0 && cmd.Flags().Changed("repair") {
		note(cmd, "--repair does nothing without --fail-every")
	}
	if f.failEvery == 0 && f.outages == "" {
		if cmd.Flags().Changed("save-every") {
			note(cmd, "--save-every does nothing without --fail-every or --outages: a job that a policy stops loses no work")
		}
		return nil, nil
	}
	return &env.Failures{Every: f.failEvery.Seconds(), Repair: f.repair.Seconds(), SaveEvery: f.saveEvery.Seconds()}, nil
}

// addOutages gives each episode those of the file. Traces are the episodes', or nil if they were drawn.
func (f *stopFlags) addOutages(cmd *cobra.Command, episodes []trainer.Episode, traces []trace.Trace, reader trace.Options) error {
	if f.outages == "" {
		return nil
	}
	file, err := outages.Load(f.outages, table.Locale{Dates: reader.Dates, Decimal: reader.Decimal})
	if err != nil {
		return err
	}
	note(cmd, file.Notes...)
	for i := range episodes {
		e, origin := &episodes[i], 0.0
		if traces != nil {
			origin = traces[i].Origin
		}
		failures := *e.Options.Failures
		failures.Outages, err = file.On(e.Cluster, e.Jobs, origin)
		if err != nil {
			return err
		}
		e.Options.Failures = &failures
	}
	return nil
}

// A restartValue is the value of --restart. Its zero is never.
type restartValue struct{ seconds *env.Restart }

func (v *restartValue) Type() string { return "duration" }

func (v *restartValue) String() string {
	if v.seconds == nil {
		return "never"
	}
	return time.Duration(float64(*v.seconds) * float64(time.Second)).String()
}

func (v *restartValue) Set(text string) error {
	if strings.EqualFold(text, "never") {
		v.seconds = nil
		return nil
	}
	price, err := time.ParseDuration(text)
	if err != nil || price < 0 {
		return errors.New("give a duration with its unit, such as 0s, 90s or 2m, or never")
	}
	v.seconds = new(env.Restart(price.Seconds()))
	return nil
}
