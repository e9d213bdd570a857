package round

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/core"
)

const (
	// heartbeat is the longest time between rounds, since time alone changes
	// decisions. Several fit in Grace, so one failed round frees no job.
	heartbeat = 5 * time.Second
	// A change is followed by a pause as long as the last round, so that a burst
	// makes one round and a busy cluster does not keep a core at work. minPause
	// spans the pods that one controller creates together; maxPause bounds what the
	// pause adds to a job's wait.
	minPause = 100 * time.Millisecond
	maxPause = time.Second
	// Limit ends a round, or a failing open, whose requests hang. It allows for
	// thousands of changes at the rate that a cluster's manager takes them.
	Limit = time.Minute
	// Grace is how long jobs wait for a Roost that does not work. It leaves a
	// standby time to take over, and frees them well within a minute.
	Grace = 30 * time.Second
)

// A Loop runs rounds, one at a time.
type Loop struct {
	core    *core.Core
	shadow  bool
	rounds  prometheus.Counter
	history *env.History // of the last answer
}

// New returns the loop of a server, which has only one. In shadow mode it logs
// its decisions and changes nothing in the cluster.
func New(c *core.Core, shadow bool) *Loop {
	c.Watch()
	return &Loop{core: c, shadow: shadow, rounds: promauto.With(c.Metrics()).NewCounter(prometheus.CounterOpts{
		Name: "roost_rounds_total", Help: "Looks at the cluster that were decided and recorded.",
	})}
}

// Run runs rounds until ctx ends. It may then be called again, as for a new term as leader.
func (l *Loop) Run(ctx context.Context, backend Backend) {
	l.core.Log().Info("watching the cluster", "shadow", l.shadow)
	l.history = nil // another leader may have scheduled since
	succeeded := time.Now()
	for ctx.Err() == nil {
		// 1. Run a round.
		began := time.Now()
		err := l.supervise(ctx, backend)
		Warn(ctx, l.core.Log(), "a round failed", err)

		// 2. Fail open if none has succeeded for a while.
		if err == nil {
			succeeded = time.Now()
			l.rounds.Inc()
		} else if time.Since(succeeded) > Grace {
			l.failOpen(ctx, backend)
		}

		// 3. Wait for a reason to look again.
		pause := min(max(minPause, time.Since(began)), maxPause)
		select {
		case <-backend.Changed():
			time.Sleep(pause)
		case <-time.After(heartbeat):
		case <-ctx.Done():
		}
	}
}

// supervise runs a round, and fails open again and again once that has outlasted
// its limit, as it does on a disk that hangs. The process looks alive meanwhile,
// so no watchdog would step in.
func (l *Loop) supervise(ctx context.Context, backend Backend) error {
	limited, cancel := context.WithTimeout(ctx, Limit)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- l.Round(limited, backend) }()
	for wait := Limit + heartbeat; ; wait = heartbeat {
		select {
		case err := <-done:
			return err
		case <-time.After(wait):
			l.failOpen(ctx, backend)
		}
	}
}

func (l *Loop) failOpen(ctx context.Context, backend Backend) {
	if l.shadow {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, Limit)
	defer cancel()
	Warn(ctx, l.core.Log(), "some jobs could not be freed", backend.FailOpen(ctx))
}

// Warn logs an error, unless there is none or ctx was cancelled and is the cause.
func Warn(ctx context.Context, log *slog.Logger, message string, err error) {
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		log.Warn(message, "error", err)
	}
}
