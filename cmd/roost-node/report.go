package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/roost/roost/cmd/roost-node/internal/gpu"
	"github.com/roost/roost/cmd/roost-node/internal/report"
)

func reportCommand(open opener) *cobra.Command {
	var (
		config   report.Config
		interval time.Duration
		once     bool
	)
	cmd := &cobra.Command{
		Use:     "report",
		Short:   "Send the GPUs' memory, utilisation and health to a Roost server",
		Example: "  roost-node report --server https://roost.example:8080 --token-file /etc/roost/token",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			config.Node, err = nodeName(config.Node)
			if err != nil {
				return err
			}
			if interval <= 0 {
				return errors.New("--interval: it must be above 0")
			}
			return open.with(func(driver gpu.Driver) error {
				reporter, err := report.New(config)
				if err != nil {
					return err
				}
				if once {
					return reporter.Send(cmd.Context(), driver)
				}
				reporter.Run(cmd.Context(), driver, interval, cmd.ErrOrStderr())
				return nil
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Server, "server", "", "`URL` of the server (required)")
	flags.StringVar(&config.Node, "node", "", nodeUsage)
	flags.StringVar(&config.Token, "token", "", "bearer token; ROOST_TOKEN keeps it out of the list of processes")
	flags.StringVar(&config.TokenFile, "token-file", "", "`file` that holds the bearer token, read again for each report")
	flags.StringVar(&config.CAFile, "ca-file", "", "PEM `file` of the authorities to trust in place of the system's")
	flags.DurationVar(&interval, "interval", 15*time.Second, "time between reports")
	flags.BoolVar(&once, "once", false, "send one report and exit")
	return cmd
}
