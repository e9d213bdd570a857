package fleet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/roost/roost/trainer/internal/rl"
)

const (
	// headerRoom is kept free in a message for the headers that NATS adds, in bytes. They are a few short
	// lines, and count against max_payload.
	headerRoom = 512
	// silentBeats without a renewal show that an earlier learner is dead. With fewer, a stalled learner
	// would lose its run; each one more delays a restart after a crash.
	silentBeats = 6
)

// A Run is what a learner offers its workers.
type Run struct {
	Learner  rl.Link
	Settings rl.Settings
	Episodes []Episode
	// NeedsWorkers says that the learner has none of its own, so that it is an
	// error if no update comes for all of the server's Wait.
	NeedsWorkers bool
}

// A Hub is the learner's end.
type Hub struct {
	*connection
	predecessor uint64 // the ID of the dead or finished run that this one replaces

	run          Run
	announcement announcement
	codec        codec
	episodes     []byte

	received, refused atomic.Int64
}

// A fatal error is one that no new session can mend.
type fatal struct{ error }

// Open connects, and makes sure that no living learner has the run's name.
func Open(ctx context.Context, s Server, logger *log.Logger) (*Hub, error) {
	c, err := dial(ctx, s, "learner", logger)
	if err != nil {
		return nil, err
	}
	h := &Hub{connection: c}
	if err := h.claim(ctx); err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

// Close ends the connection.
func (h *Hub) Close() { h.nats.Close() }

func (h *Hub) claim(ctx context.Context) error {
	before, err := h.readRun(ctx)
	earlier := parseAnnouncement(before)
	h.predecessor = earlier.ID
	for i := 0; err == nil && earlier.State == running && i < silentBeats; i++ {
		if err := pause(ctx, beat); err != nil {
			return err
		}
		var now []byte
		now, err = h.readRun(ctx)
		if err == nil && !bytes.Equal(now, before) && parseAnnouncement(now).State == running {
			return h.nameTaken()
		}
	}
	if err != nil {
		return fmt.Errorf("the NATS server at %s: %w", h.hosts, err)
	}
	return nil
}

func (h *Hub) nameTaken() error {
	return fatal{fmt.Errorf("another learner has the run %q at %s: stop it, or choose another --nats-run", h.Run, h.hosts)}
}

// Serve publishes the run, and hands the workers' updates to its learner, until
// the context ends or the server has failed for all of Wait.
func (h *Hub) Serve(ctx context.Context, run Run) error {
	if err := h.prepare(ctx, run); err != nil {
		return err
	}
	s, err := h.newSession(ctx)
	if err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("the NATS server at %s cannot hold the run: %w", h.hosts, err))
	}
	h.log.Printf("run %q is open to workers at %s", h.Run, h.hosts)
	for {
		err := s.serve(ctx)
		for failed := time.Now(); err != nil; s, err = h.newSession(ctx) {
			if _, isFatal := errors.AsType[fatal](err); isFatal || pause(ctx, beat) != nil {
				return cmp.Or(ctx.Err(), err)
			}
			if time.Since(failed) > h.Wait {
				return h.unreachable(err)
			}
		}
	}
}

func (h *Hub) prepare(ctx context.Context, run Run) (err error) {
	var w rl.Weights
	if err := run.Learner.Pull(ctx, &w); err != nil {
		return err
	}
	h.run, h.codec = run, codec{run: rand.Uint64(), params: len(w.Params), features: len(run.Settings.Features)}
	if size, most := int64(h.codec.updateSize()), h.nats.MaxPayload(); size+headerRoom > most {
		return fmt.Errorf("an update of this network has %d bytes, too many for the NATS server at %s: raise its max_payload of %d, or lower --hidden", size, h.hosts, most)
	}
	h.episodes, err = encodeEpisodes(run.Episodes)
	if err != nil {
		return fmt.Errorf("packing the episodes: %w", err)
	}
	h.announcement = announcement{
		Protocol: protocol, ID: h.codec.run, State: running,
		Features: run.Settings.Features, Settings: run.Settings, Episodes: digest(h.episodes),
	}
	return nil
}

// checkName fails if another learner has taken over, as one may while this one is cut off.
func (h *Hub) checkName(ctx context.Context) error {
	stored, err := h.readRun(ctx)
	if id := parseAnnouncement(stored).ID; id != 0 && id != h.announcement.ID && id != h.predecessor {
		return h.nameTaken()
	}
	return err
}

func (h *Hub) announce(ctx context.Context, bucket jetstream.KeyValue) error {
	if err := h.checkName(ctx); err != nil {
		return err
	}
	h.announcement.Beat++
	data, err := json.Marshal(h.announcement)
	if err == nil {
		_, err = bucket.Put(ctx, runKey, data)
	}
	return err
}

// End follows Serve. It tells the workers to leave, or if the run is not
// complete to wait for it to resume, and frees the server's memory.
func (h *Hub) End(ctx context.Context, complete bool) {
	if h.announcement.Beat == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	h.announcement.State = interrupted
	if complete {
		h.announcement.State = finished
	}
	bucket, err := h.openBucket(ctx)
	if err == nil {
		err = h.announce(ctx, bucket)
	}
	if err == nil { // the next run of this name replaces whatever is left
		_ = h.js.DeleteStream(ctx, h.queue())
		_ = h.js.DeleteObjectStore(ctx, h.bucket())
		_ = bucket.Purge(ctx, weightsKey)
	} else if complete {
		h.log.Printf("warning: the workers were not told that the run is over: %v", err)
	}
	h.log.Printf("workers sent %d updates, and %d messages that were refused", h.received.Load(), h.refused.Load())
}
