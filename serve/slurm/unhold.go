package slurm

import (
	"context"
	"errors"
	"time"

	"github.com/roost/roost/serve/slurm/internal/ctl"
	"github.com/roost/roost/serve/slurm/internal/plan"
)

// Unhold gives every waiting job back to Slurm: it undoes Roost's holds and pins, and removes its
// marks. With onlyPins it undoes just those. It returns how many jobs it freed, and how many that
// run have a pin, which Slurm does not let go of unless they wait again.
func Unhold(ctx context.Context, onlyPins bool) (freed, pinned int, err error) {
	slurm, what := new(ctl.Client), plan.Marks
	if onlyPins {
		what = plan.Pins
	}
	if err := slurm.Check(); err != nil {
		return 0, 0, err
	}
	return undo(ctx, slurm, what)
}

// OutlastPins returns once none of the jobs that Roost has pinned so far runs any more. It undoes the pin
// of each that Slurm requeues meanwhile, which would else wait for its old nodes, even if they have failed.
// It leaves alone the pins of a server that starts later.
func OutlastPins(ctx context.Context) error {
	const (
		pause    = 15 * time.Second // Slurm holds a requeued job for two minutes
		patience = 10 * time.Minute // for a controller that is down
	)
	slurm, began := new(ctl.Client), time.Now()
	for answered := began; ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
		var freed, pinned int
		queue, err := slurm.Queue(ctx)
		if err == nil {
			freed, pinned, err = free(ctx, slurm, plan.ReleasedBy(queue.Jobs, began.Unix()), plan.Pins)
		}
		switch {
		case err == nil && freed+pinned == 0:
			return nil
		case err == nil:
			answered = time.Now()
		case time.Since(answered) > patience:
			return err
		}
	}
}

func undo(ctx context.Context, slurm *ctl.Client, what plan.Undoing) (freed, pinned int, err error) {
	queue, err := slurm.Queue(ctx)
	if err != nil {
		return 0, 0, err
	}
	return free(ctx, slurm, queue.Jobs, what)
}

func free(ctx context.Context, slurm *ctl.Client, jobs []*ctl.Job, what plan.Undoing) (freed, pinned int, err error) {
	changes, freed, pinned := plan.Undo(jobs, what, time.Now().Unix())
	refused, err := slurm.Change(ctx, changes)
	return freed, pinned, errors.Join(append(refused, err)...)
}
