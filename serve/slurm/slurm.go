// Package slurm schedules the GPU jobs of a Slurm cluster, beside Slurm's own scheduler.
//
// In active mode a job_submit.lua puts the begin time of new GPU jobs a little ahead. Roost keeps
// moving it until the policy starts the job, and then names its nodes. Slurm still checks the fit,
// the limits and the accounts, and starts any job whose begin time Roost no longer moves.
// In shadow mode nothing is written to the cluster.
package slurm

import (
	"context"
	"errors"
	"time"

	"github.com/roost/roost/serve"
	"github.com/roost/roost/serve/internal/round"
)

// Config configures [Run].
type Config struct {
	// Active holds, starts and stops jobs. Without it Roost runs in shadow mode.
	Active bool
	// Poll is the least time between two looks at the cluster, above zero and up to 5 s. A GPU
	// that falls free stays so for half of it, and each look costs the controller four requests.
	Poll time.Duration
}

// Run schedules with the server's policy, and into its log, until ctx ends. It
// finds Slurm's commands on PATH, and they find the cluster.
func Run(ctx context.Context, server *serve.Server, config Config) error {
	if config.Poll <= 0 || config.Poll > 5*time.Second {
		return errors.New("poll: it must be above 0 and up to 5s")
	}
	core := server.Core() //nolint:staticcheck // it is deprecated for all but Roost's own back ends
	b := newBackend(ctx, core, config)
	if err := b.slurm.Check(); err != nil {
		return err
	}
	defer b.studying.Wait()
	round.New(core, !config.Active).Run(ctx, b)
	return nil
}
