package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/serve"
	"github.com/roost/roost/serve/kube"
)

func serveCommand() *cobra.Command {
	var flags serverFlags
	var cluster kubeFlags
	var batch slurmFlags
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Answer scheduling requests over HTTP",
		Long:    "Answer scheduling requests over HTTP, and log and stream every decision. The dashboard is at /.\nA checkpoint or certificate whose file changes is loaded again, and at once on SIGHUP.",
		Example: "  roost serve --demo\n  roost serve --checkpoint policy.safetensors --data /var/lib/roost",
		Args:    cobra.NoArgs,
	}
	flags.register(cmd)
	cluster.register(cmd)
	batch.register(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		defer signal.Stop(hangups)
		config, err := flags.load(cmd)
		if err != nil {
			return err
		}
		kubernetes, err := cluster.load()
		if err != nil {
			return err
		}
		switch watches := cluster.enabled || batch.enabled; {
		case cluster.enabled && batch.enabled:
			return errors.New("a server watches one cluster: give only one of --kubernetes and --slurm")
		case config.Demo && watches:
			return errors.New("--demo brings its own cluster: leave out --kubernetes and --slurm")
		case kubernetes.Active && !watches:
			return errors.New("mode: active needs --kubernetes or --slurm")
		}
		server, err := serve.New(config)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, server.Close()) }()

		group, ctx := errgroup.WithContext(cmd.Context())
		group.Go(func() error { return server.Serve(ctx) })
		group.Go(func() error { return reloadOn(ctx, hangups, server, flags.learned.load) })
		if cluster.enabled {
			group.Go(func() error { return kube.Run(ctx, server, kubernetes) })
		}
		if batch.enabled {
			group.Go(func() error { return batch.run(ctx, server, kubernetes.Active) })
		}
		return group.Wait()
	}
	return cmd
}

func reloadOn(ctx context.Context, signals <-chan os.Signal, server *serve.Server, load func() (agent.Options, error)) error {
	for {
		select {
		case <-signals:
			_ = server.Reload(load) // it logs a failure, and serves on
		case <-ctx.Done():
			return nil
		}
	}
}

type serverFlags struct {
	config                          serve.Config
	learned                         agentFlags
	profile                         profileFlags
	rules                           rulesFlags
	token                           tokenFlags
	scorer                          scorerFlags
	logSize, maxBody, requestMemory int32 // MiB
	logFormat                       string
}

func (f *serverFlags) register(cmd *cobra.Command) {
	f.config = serve.DefaultConfig()
	c, flags := &f.config, cmd.Flags()
	f.learned.register(cmd)
	f.profile.register(cmd)
	f.rules.register(cmd, time.Duration(c.Rules.MaxWait)*time.Second)
	f.token.register(cmd)
	f.scorer.register(cmd)
	flags.StringVar(&c.Listen, "listen", c.Listen, "`HOST:PORT`; any host but loopback needs a token")
	flags.StringVar(&c.Policy, "policy", c.Policy, "`name`, one of: "+strings.Join(agent.Names(), ", "))
	flags.StringVar(&c.CandidateFile, "candidate", "", "`file` with a checkpoint that decides nothing, and is scored beside the policy in a replay of the jobs seen")
	flags.BoolVar(&c.Demo, "demo", false, "play a generated workload against the server, to watch on the dashboard")
	flags.DurationVar(&c.TimeLimit, "time-limit", c.TimeLimit, "time for a request's decisions, after which the packer answers; 0 for none")
	flags.DurationVar(&c.ReportTTL, "report-ttl", c.ReportTTL, "how long a node's report of its GPUs counts")
	flags.StringVar(&c.Data, "data", "", "keep the decision log in `DIR` (default: a temporary log)")
	flags.Int32Var(&f.logSize, "log-size", int32(c.LogSize>>20), "bound on the decision log, in `MiB`")
	flags.StringVar(&c.TLSCert, "tls-cert", "", "PEM `file` with the certificate; turns TLS on")
	flags.StringVar(&c.TLSKey, "tls-key", "", "PEM `file` with the certificate's key")
	flags.StringSliceVar(&c.Origins, "allow-origin", nil, "`origins` of other sites whose pages may open the stream")
	flags.Int32Var(&f.maxBody, "max-body", int32(c.MaxBody>>20), "largest request, in `MiB`")
	flags.IntVar(&c.MaxRequests, "max-requests", c.MaxRequests, "most requests in flight")
	flags.Int32Var(&f.requestMemory, "request-memory", int32(c.RequestMemory>>20), "`MiB` that large requests may take between them, while others wait; 0 for no bound")
	flags.IntVar(&c.MaxClients, "max-clients", c.MaxClients, "most open streams")
	flags.StringVar(&f.logFormat, "log-format", "json", "json or text, for the messages on standard error")
}

func (f *serverFlags) load(cmd *cobra.Command) (c serve.Config, err error) {
	c = f.config
	c.LogSize, c.MaxBody, c.RequestMemory = int64(f.logSize)<<20, int64(f.maxBody)<<20, int64(f.requestMemory)<<20
	c.CheckpointFile = f.learned.checkpoint
	c.Agent, err = f.learned.load()
	if err != nil {
		return c, err
	}
	if err := f.scorer.apply(&c); err != nil {
		return c, err
	}
	f.rules.objective.adopt(cmd, c.Agent.Checkpoint)
	c.Rules, err = f.rules.load(cmd)
	if err != nil {
		return c, err
	}
	switch f.logFormat {
	case "json":
		c.Log = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
	case "text":
		c.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	default:
		return c, fmt.Errorf("log-format: %q is neither json nor text", f.logFormat)
	}
	c.Token, err = f.token.load()
	if err != nil {
		return c, err
	}
	c.Profile, err = f.profile.load()
	return c, err
}

type tokenFlags struct{ token, file string }

func (f *tokenFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.token, "token", "", "the server's bearer token; ROOST_TOKEN keeps it out of the process list")
	cmd.Flags().StringVar(&f.file, "token-file", "", "`file` that holds the token")
}

func (f *tokenFlags) load() (string, error) {
	if f.file == "" {
		return strings.TrimSpace(f.token), nil
	}
	if f.token != "" {
		return "", errors.New("give only one of --token and --token-file")
	}
	text, err := os.ReadFile(f.file)
	if err != nil {
		return "", fmt.Errorf("token-file: %w", err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	if token == "" {
		return "", fmt.Errorf("token-file: %s is empty", f.file)
	}
	return token, nil
}
