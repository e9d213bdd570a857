package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/roost/roost/trainer/internal/rl"
)

const (
	// publishInterval is how often new weights go out, however many updates arrive. A longer one makes the
	// workers' gradients staler; a shorter one spends the network on weights that nobody reads.
	publishInterval = 10 * time.Millisecond
	// queueLength is how many updates may wait for the learner. It is well below the
	// age at which one is stale. When the queue is full, workers wait.
	queueLength = 64
)

// A session is the learner's hold on the server. Any failure ends it, and the
// next one puts back what is missing.
type session struct {
	*Hub
	values  jetstream.KeyValue
	objects jetstream.ObjectStore
	updates jetstream.Consumer
}

func (h *Hub) openBucket(ctx context.Context) (jetstream.KeyValue, error) {
	return h.js.CreateOrUpdateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: h.bucket(), Storage: jetstream.MemoryStorage})
}

func (h *Hub) newSession(ctx context.Context) (s *session, err error) {
	if err := h.checkName(ctx); err != nil {
		return nil, err
	}
	s = &session{Hub: h}
	s.values, err = h.openBucket(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.storeEpisodes(ctx); err != nil {
		return nil, err
	}
	if err := s.createQueue(ctx); err != nil {
		return nil, err
	}
	// Were a refusal of the weights to show only in serve, sessions would begin and end for ever.
	var w rl.Weights
	if err := h.run.Learner.Pull(ctx, &w); err != nil {
		return nil, fatal{err}
	}
	if err := s.storeWeights(ctx, &w); err != nil {
		return nil, err
	}
	return s, h.announce(ctx, s.values)
}

func (s *session) storeWeights(ctx context.Context, w *rl.Weights) error {
	_, err := s.values.Put(ctx, weightsKey, s.codec.encodeWeights(w))
	return err
}

func (s *session) storeEpisodes(ctx context.Context) (err error) {
	s.objects, err = s.js.CreateOrUpdateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: s.bucket(), Storage: jetstream.MemoryStorage})
	if err != nil || s.checkEpisodes(ctx) == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	_, err = s.objects.PutBytes(ctx, episodesObject, s.episodes)
	return err
}

func (s *session) checkEpisodes(ctx context.Context) error {
	info, err := s.objects.GetInfo(ctx, episodesObject)
	if err == nil && info.Digest != s.announcement.Episodes {
		return errors.New("the stored episodes are not this run's")
	}
	return err
}

// createQueue starts afresh, since what an earlier session left is stale.
func (s *session) createQueue(ctx context.Context) error {
	if err := s.js.DeleteStream(ctx, s.queue()); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	stream, err := s.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: s.queue(), Subjects: []string{s.subject()}, Storage: jetstream.MemoryStorage,
		Retention: jetstream.WorkQueuePolicy, MaxMsgs: queueLength, Discard: jetstream.DiscardNew,
	})
	if err == nil {
		s.updates, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "learner", AckPolicy: jetstream.AckExplicitPolicy})
	}
	return err
}

// serve always ends in an error.
func (s *session) serve(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.publishWeights(ctx) })
	group.Go(func() error { return s.receiveUpdates(ctx) })
	group.Go(func() error { return s.keepAlive(ctx) })
	return group.Wait()
}

func (s *session) publishWeights(ctx context.Context) error {
	var w rl.Weights
	published, at := int64(-1), time.Now()
	for {
		if err := s.run.Learner.Pull(ctx, &w); err != nil {
			return fatal{err}
		}
		// Old weights go out again, or a spoilt copy would stop the workers and so stay for ever.
		if w.Version != published || time.Since(at) > beat {
			if err := s.storeWeights(ctx, &w); err != nil {
				return err
			}
			published, at = w.Version, time.Now()
		}
		if err := pause(ctx, publishInterval); err != nil {
			return err
		}
	}
}

func (s *session) receiveUpdates(ctx context.Context) error {
	messages, err := s.updates.Messages(jetstream.PullMaxMessages(queueLength))
	if err != nil {
		return err
	}
	defer messages.Stop()
	update := s.codec.newUpdate()
	for {
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		if err := s.take(ctx, message.Data(), update); err != nil {
			return fatal{err}
		}
		if err := message.Ack(); err != nil {
			return err
		}
	}
}

// take gives the learner a sound update, and counts any other message.
func (s *session) take(ctx context.Context, data []byte, update *rl.Update) error {
	if err := s.codec.decodeUpdate(data, update); err != nil {
		s.refused.Add(1)
		if !errors.Is(err, errOtherRun) { // a few such follow every restart
			s.warn(fmt.Errorf("refused an update: %w", err))
		}
		return nil
	}
	if s.received.Add(1) == 1 {
		s.log.Print("the first update from a worker has arrived")
	}
	return s.run.Learner.Push(ctx, update)
}

// keepAlive renews the announcement, and checks that the server still has the
// rest: in a cluster, each part may be on another machine.
func (s *session) keepAlive(ctx context.Context) error {
	received, heard := s.received.Load(), time.Now()
	for pause(ctx, beat) == nil {
		if err := s.announce(ctx, s.values); err != nil {
			return err
		}
		if err := s.checkEpisodes(ctx); err != nil {
			return err
		}
		if _, err := s.js.Consumer(ctx, s.queue(), "learner"); err != nil {
			return err
		}
		if now := s.received.Load(); now != received {
			received, heard = now, time.Now()
		} else if s.run.NeedsWorkers && time.Since(heard) > s.Wait {
			return fatal{fmt.Errorf("no worker has sent an update to the run %q at %s for %v: start `roost worker`, or raise --nats-wait", s.Run, s.hosts, s.Wait)}
		}
	}
	return ctx.Err()
}
