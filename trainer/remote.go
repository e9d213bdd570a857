package trainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"time"

	"github.com/roost/roost/trainer/internal/fleet"
	"github.com/roost/roost/trainer/internal/rl"
)

// NATS says where a learner meets workers on other machines: at a NATS server
// with JetStream. Start from the one in [DefaultConfig].
type NATS struct {
	// URL is the server's, or several of one cluster with commas between them. It may
	// hold a user and password, or a token, and these are never printed.
	URL string
	// Run keeps apart the trainings that share a server: 1 to 64 letters, digits, - and _.
	Run string
	// Credentials, if set, is a .creds file with a user's JWT and key.
	Credentials string
	// CA, if set, is a PEM file of the authorities to trust, in place of the system's.
	CA string
	// Cert and Key, if set, are the PEM files of a client certificate.
	Cert, Key string
	// Wait is how long to bear with a lost server, an absent learner, or, in a learner
	// with no workers of its own, absent workers. It is at least a second.
	Wait time.Duration
}

// Work plays episodes for the learner at a NATS server, with so many workers, until
// its run is complete; if the context ends first, that is its error. It may start before
// the learner, and follows one that restarts. Progress, if not nil, gets a line for each event.
func Work(ctx context.Context, server NATS, workers int, progress io.Writer) error {
	switch {
	case server.URL == "":
		return errors.New("nats: a worker needs the URL of the learner's NATS server")
	case workers < 1 || workers > maxWorkers:
		return fmt.Errorf("workers: %d is not between 1 and %d", workers, maxWorkers)
	}
	return fleet.Work(ctx, fleet.Server(server), workers, log.New(cmp.Or(progress, io.Discard), "", 0))
}

// openHub connects a learner. From then on the hub and the monitor share c.Progress.
func openHub(ctx context.Context, c *Config) (*fleet.Hub, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	if _, isFile := c.Progress.(*os.File); !isFile {
		c.Progress = &lockedWriter{w: cmp.Or(c.Progress, io.Discard)}
	}
	return fleet.Open(ctx, fleet.Server(c.NATS), log.New(c.Progress, "", 0))
}

type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}

// serveWorkers feeds the workers on other machines until the context ends.
func (r *run) serveWorkers(ctx context.Context, settings rl.Settings) error {
	c := &r.config
	offer := fleet.Run{Learner: r.learner, Settings: settings, NeedsWorkers: c.Workers == 0}
	for _, e := range c.Train {
		offer.Episodes = append(offer.Episodes, fleet.Episode{Cluster: e.Cluster, Jobs: e.Jobs, Options: e.Options})
	}
	err := r.hub.Serve(ctx, offer)
	complete, updates := r.learner.outcome()
	r.hub.End(ctx, complete)
	if ctx.Err() != nil && updates == 0 && offer.NeedsWorkers {
		return errors.New("the run ended before any worker sent an update, so nothing was learnt")
	}
	return err
}

// outcome reports whether the budget is spent, and how many updates this run has applied.
func (l *learner) outcome() (complete bool, updates int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reported == validations, l.updates
}
