package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/roost/roost/internal/outside"
	"github.com/roost/roost/serve"
)

// scorerFlags name an outside process to serve as the policy.
type scorerFlags struct {
	url     string
	options outside.Options
}

func (f *scorerFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.url, "scorer", "", "`URL` of a process that scores the candidates, in place of --policy; where it fails, the packer decides")
	registerObservation(cmd, &f.options.MaxJobs, &f.options.AllFeatures)
}

func (f *scorerFlags) apply(c *serve.Config) error {
	if f.url == "" {
		return nil
	}
	if c.Policy != serve.DefaultConfig().Policy || c.CheckpointFile != "" {
		return errors.New("--scorer is the policy: leave out --policy and --checkpoint")
	}
	scorer, err := outside.New(f.url, f.options)
	if err == nil {
		c.Policy, c.NewPolicy = outside.Name, scorer.Policy
	}
	return err
}
