package main

import (
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/roost/roost/internal/human"
	"github.com/roost/roost/internal/schedule"
	"github.com/roost/roost/serve"
	"github.com/roost/roost/trainer"
)

func replayCommand() *cobra.Command {
	var (
		workload     workloadFlags
		token        tokenFlags
		replay       serve.Replay
		path, caFile string
	)
	cmd := &cobra.Command{
		Use:     "replay",
		Short:   "Run the simulator with a live server as its policy",
		Long:    "Run the simulator with a live server as its policy. Give both the same --profile, --max-wait,\n--guard-share, --fair-share and --accounts: the simulator checks each answer by its own rules.",
		Example: "  roost replay --server http://127.0.0.1:8080 --trace jobs.csv --cluster v100=4x8 --speed 1000",
		Args:    cobra.NoArgs,
	}
	workload.register(cmd, 1)
	token.register(cmd)
	cmd.Flags().StringVar(&replay.Server, "server", "http://"+serve.DefaultConfig().Listen, "the server's `URL`")
	cmd.Flags().Float64Var(&replay.Speed, "speed", 0, "simulated seconds for each real one (default: as fast as it can)")
	cmd.Flags().StringVar(&path, "schedule", "", "write the schedule to `FILE`")
	cmd.Flags().StringVar(&caFile, "ca-file", "", "PEM `file` with the authorities to trust (default: the system's)")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		replay.Token, err = token.load()
		if err != nil {
			return err
		}
		replay.Authorities, err = loadAuthorities(caFile)
		if err != nil {
			return err
		}
		episodes, err := workload.load(cmd)
		if err != nil {
			return err
		}
		if len(episodes) != 1 {
			return errors.New("replay plays one episode: give --trace one file")
		}
		gym, err := episodes[0].Gym()
		if err != nil {
			return err
		}
		result, err := replay.Play(cmd.Context(), gym, trainer.EpisodeSeed(workload.seed, 0))
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%d jobs, %d of %d deadlines met, mean JCT %s, cost %s; %d decisions, %d of them fallbacks\n",
			len(episodes[0].Jobs), result.Deadlines-result.Late, result.Deadlines, human.Duration(result.MeanJCT), human.Cost(result.Cost), result.Decisions, result.Fallbacks)
		if result.Stops+result.Failures > 0 {
			fmt.Fprintf(cmd.OutOrStdout(), "stops: %d by the server, %d by nodes that failed\n", result.Stops, result.Failures)
		}
		if path == "" {
			return nil
		}
		return schedule.Save(path, episodes[0].Cluster, result.Schedule)
	}
	return cmd
}

// loadAuthorities returns nil, for the system's, if path is empty.
func loadAuthorities(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("ca-file: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("ca-file: %s holds no PEM certificate", path)
	}
	return pool, nil
}
