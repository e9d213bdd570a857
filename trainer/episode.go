// Package trainer trains the agent's network with A3C or DQN, and evaluates
// policies against the packer.
package trainer

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/roost/roost/env"
)

// An Episode is a list of jobs, with the cluster and the rules under which they run.
type Episode struct {
	Name    string
	Cluster *env.Cluster
	Jobs    []env.Job
	Options env.Options
	// Where, if set, gives the place of a job in its file, for errors.
	Where func(job string) string
}

// Gym builds the episode's gym. An error names the episode, or the place of the
// job at fault.
func (e Episode) Gym() (*env.Gym, error) {
	gym, err := env.NewGym(e.Cluster, e.Jobs, e.Options)
	if bad, isJob := errors.AsType[*env.JobError](err); isJob {
		place := e.Name
		if e.Where != nil {
			place = e.Where(bad.Job)
		}
		return nil, fmt.Errorf("%s: %w", place, err)
	}
	return gym, err
}

func gymsOf(ctx context.Context, episodes []Episode) ([]*env.Gym, error) {
	gyms := make([]*env.Gym, len(episodes))
	return gyms, inParallel(ctx, len(episodes), func(i int) (err error) {
		gyms[i], err = episodes[i].Gym()
		return err
	})
}

// inParallel calls do for 0 to n-1 on all cores, and returns the error of the
// lowest index that failed, so that a run always reports the same one.
func inParallel(ctx context.Context, n int, do func(i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	errs := make([]error, n)
	for i := 0; i < n && running.Err() == nil; i++ {
		group.Go(func() error {
			errs[i] = do(i)
			return errs[i]
		})
	}
	_ = group.Wait() // errs has them all
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
