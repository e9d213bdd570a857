package main

import (
	"github.com/spf13/cobra"

	"github.com/roost/roost/trainer"
)

func workerCommand() *cobra.Command {
	c := trainer.DefaultConfig()
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Play episodes for a learner on another machine",
		Long: "Play episodes for the learner that `roost train --nats URL` runs, and send back gradients.\n" +
			"A worker needs no files. It may start before the learner, join late or be killed, and it leaves when the run is complete.",
		Example: "  roost worker --nats nats://head-node:4222",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return trainer.Work(cmd.Context(), c.NATS, c.Workers, cmd.ErrOrStderr())
		},
	}
	registerNATS(cmd, &c.NATS)
	cmd.Flags().IntVar(&c.Workers, "workers", c.Workers, "how many workers play in this process")
	return cmd
}

// registerNATS adds the flags that a learner and its workers share.
func registerNATS(cmd *cobra.Command, n *trainer.NATS) {
	flags := cmd.Flags()
	flags.StringVar(&n.URL, "nats", "", "`URL` of the NATS server at which the learner and its workers meet")
	flags.StringVar(&n.Run, "nats-run", n.Run, "`name` that keeps apart the trainings on one NATS server")
	flags.StringVar(&n.Credentials, "nats-creds", "", "NATS credentials `file`, with a user's JWT and key")
	flags.StringVar(&n.CA, "nats-ca", "", "PEM `file` of the authorities that may vouch for the NATS server (default: the system's)")
	flags.StringVar(&n.Cert, "nats-cert", "", "PEM `file` of a client certificate for the NATS server")
	flags.StringVar(&n.Key, "nats-key", "", "PEM `file` of that certificate's key")
	flags.DurationVar(&n.Wait, "nats-wait", n.Wait, "how long to wait for a lost NATS server, or for the other side, before giving up")
}
