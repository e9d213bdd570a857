package main

import (
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/roost/roost/serve/kube"
)

// kubeFlags are those of `roost serve --kubernetes`.
type kubeFlags struct {
	enabled    bool
	mode       string
	schedulers []string
	config     kube.Config
}

func (f *kubeFlags) register(cmd *cobra.Command) {
	c, flags := &f.config, cmd.Flags()
	flags.BoolVar(&f.enabled, "kubernetes", false, "schedule the GPU pods of a Kubernetes cluster, beside kube-scheduler")
	flags.StringVar(&f.mode, "mode", "shadow", "with --kubernetes or --slurm: shadow, which changes nothing, or active")
	flags.DurationVar(&c.DefaultDuration, "default-duration", time.Hour, "first guess at the run time of a pod that gives neither steps nor a duration")
	flags.StringSliceVar(&f.schedulers, "scheduler-names", nil, "`names` under which kube-scheduler runs; pods of others are left alone (default: default-scheduler,hami-scheduler)")
	flags.StringVar(&c.RackLabel, "rack-label", "topology.kubernetes.io/rack", "node `label` that names a rack, within which a gang is kept where one has room")
	flags.StringVar(&c.WebhookListen, "webhook-listen", "127.0.0.1:8443", "in active mode, `HOST:PORT` of the admission webhook")
	flags.StringVar(&c.WebhookCerts, "webhook-certs", "", "in active mode, `DIR` with the webhook's tls.crt and tls.key")
	registerKubeconfig(cmd, &c.Kubeconfig)
	registerLease(cmd, &c.Lease)
}

func (f *kubeFlags) load() (kube.Config, error) {
	c := f.config
	c.Active, c.Schedulers = f.mode == "active", strings.Join(f.schedulers, ",")
	if !c.Active && f.mode != "shadow" {
		return c, fmt.Errorf("mode: %q is neither shadow nor active", f.mode)
	}
	return c, nil
}

func registerKubeconfig(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "kubeconfig", "", "`file` that names the cluster (default: as for kubectl, or else the pod's own account)")
}

func registerLease(cmd *cobra.Command, lease *string) {
	cmd.Flags().StringVar(lease, "lease", "roost/roost", "`NAMESPACE/NAME` of the Lease that the active leader holds")
}

func watchdogCommand() *cobra.Command {
	var kubeconfig, lease string
	var grace time.Duration
	cmd := &cobra.Command{
		Use:   "watchdog",
		Short: "Free the gated pods of a Kubernetes cluster whenever Roost has no leader",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return kube.Watchdog(cmd.Context(), kubeconfig, lease, grace, slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil)))
		},
	}
	registerKubeconfig(cmd, &kubeconfig)
	registerLease(cmd, &lease)
	cmd.Flags().DurationVar(&grace, "grace", kube.DefaultGrace, "how long the Lease may go unrenewed")
	return cmd
}

func ungateCommand() *cobra.Command {
	var kubeconfig string
	cmd := &cobra.Command{
		Use:   "ungate",
		Short: "Remove Roost's scheduling gate from every pod of a Kubernetes cluster, and resume the Jobs that it has suspended",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			freed, err := kube.Ungate(cmd.Context(), kubeconfig)
			if freed > 0 || err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), "pods freed:", freed)
			}
			return err
		},
	}
	registerKubeconfig(cmd, &kubeconfig)
	return cmd
}
