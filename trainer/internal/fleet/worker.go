package fleet

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log"
	"time"
)

// A follower is a worker process. It reads the announcement, and keeps a shift
// at work for whichever run that names.
type follower struct {
	*connection
	workers int
	shift   *shift // nil between runs
}

// Work runs so many workers for the server's learner, and for any that takes
// its place, until the run is complete. Being stopped sooner is an error, so that
// a batch system replaces a worker that it has evicted.
func Work(ctx context.Context, s Server, workers int, logger *log.Logger) error {
	c, err := dial(ctx, s, "worker", logger)
	if err != nil {
		return err
	}
	defer c.nats.Close()
	f := &follower{connection: c, workers: workers}
	defer f.endShift()
	err = f.follow(ctx)
	return cmp.Or(ctx.Err(), err)
}

// follow acts only when the announcement changes. The one that it finds at
// first may be left from a learner that is long gone.
func (f *follower) follow(ctx context.Context) error {
	last, err := f.readRun(ctx)
	if err != nil {
		return fmt.Errorf("the NATS server at %s: %w", f.hosts, err)
	}
	f.log.Printf("waiting up to %v for the learner of run %q at %s", f.Wait, f.Run, f.hosts)
	for heard := time.Now(); pause(ctx, beat) == nil; {
		if err := f.shift.failure(); err != nil {
			return err
		}
		stored, err := f.readRun(ctx)
		if a := parseAnnouncement(stored); a.Protocol != 0 && !bytes.Equal(stored, last) {
			last, heard = stored, time.Now()
			if err := f.obey(ctx, a); err != nil || a.State == finished {
				return err
			}
		} else if time.Since(heard) > f.Wait {
			return f.giveUp(parseAnnouncement(last), err)
		}
	}
	return ctx.Err()
}

func (f *follower) obey(ctx context.Context, a announcement) error {
	if err := a.compatible(); err != nil {
		return err
	}
	if a.State == running && f.shift != nil && f.shift.run.ID == a.ID {
		return nil
	}
	f.endShift()
	switch a.State {
	case running:
		f.shift = startShift(ctx, f.connection, a, f.workers)
	case interrupted:
		f.log.Printf("the learner has stopped early; waiting up to %v for it to resume", f.Wait)
	case finished:
		f.log.Printf("run %q is complete", f.Run)
	}
	return nil
}

func (f *follower) giveUp(last announcement, serverErr error) error {
	switch {
	case serverErr != nil:
		return f.unreachable(serverErr)
	case last.State == finished: // as for a worker that waited too long in a batch queue
		f.log.Printf("run %q was complete before this worker started, and no other has begun", f.Run)
		return nil
	}
	return fmt.Errorf("no learner has been heard on the run %q at %s for %v: start `roost train --nats`, or raise --nats-wait", f.Run, f.hosts, f.Wait)
}

func (f *follower) endShift() {
	if f.shift != nil {
		f.shift.end()
		f.shift = nil
	}
}
