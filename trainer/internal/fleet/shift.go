package fleet

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/roost/roost/trainer/internal/rl"
)

// retryInterval is the mean pause before a worker asks the server again: short beside a beat, so that
// it is soon back at work, and long enough that waiting workers do not flood the server.
const retryInterval = 100 * time.Millisecond

// A shift is one process's work for one start of a learner. It is the [rl.Link]
// of that process's workers, and waits out every failure of the server or the
// learner: when to give up is the follower's decision.
type shift struct {
	*connection
	run    announcement
	values jetstream.KeyValue
	sent   atomic.Int64

	stop context.CancelFunc
	done chan struct{}
	err  error // once done
}

func startShift(ctx context.Context, c *connection, run announcement, workers int) *shift {
	s := &shift{connection: c, run: run, done: make(chan struct{})}
	ctx, s.stop = context.WithCancel(ctx)
	go func() {
		defer close(s.done)
		s.err = s.work(ctx, workers)
	}()
	return s
}

// failure returns what has ended the shift, if there is one and it has ended.
func (s *shift) failure() error {
	if s == nil {
		return nil
	}
	select {
	case <-s.done:
		return s.err
	default:
		return nil
	}
}

func (s *shift) end() {
	s.stop()
	<-s.done
	s.log.Printf("sent %d updates", s.sent.Load())
}

func (s *shift) work(ctx context.Context, workers int) error {
	var data []byte
	err := s.persist(ctx, "fetching the episodes", func() (err error) {
		s.values, err = s.js.KeyValue(ctx, s.bucket())
		if err == nil {
			data, err = s.fetchEpisodes(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	episodes, err := decodeEpisodes(data)
	if err != nil {
		return fmt.Errorf("the learner's episodes cannot be read, as happens if it is another release of roost: %w", err)
	}
	s.log.Printf("joined run %q: %s on %d episodes, with --workers %d", s.Run, s.run.Settings.Algo, len(episodes), workers)
	group, ctx := errgroup.WithContext(ctx)
	for range workers {
		group.Go(func() error {
			// A random seed differs from every other worker's, with nobody to hand them out.
			worker, err := rl.NewWorker(s.run.Settings, episodes, rand.Uint64())
			if err != nil {
				return err
			}
			return worker.Run(ctx, s)
		})
	}
	return group.Wait()
}

func (s *shift) fetchEpisodes(ctx context.Context) ([]byte, error) {
	objects, err := s.js.ObjectStore(ctx, s.bucket())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	data, err := objects.GetBytes(ctx, episodesObject)
	if err == nil && digest(data) != s.run.Episodes {
		return nil, errors.New("they are another run's")
	}
	return data, err
}

// Pull fetches the latest weights.
func (s *shift) Pull(ctx context.Context, w *rl.Weights) error {
	return s.persist(ctx, "fetching the weights", func() error {
		entry, err := s.values.Get(ctx, weightsKey)
		if err != nil {
			return err
		}
		return codec{run: s.run.ID}.decodeWeights(entry.Value(), w)
	})
}

// Push queues an update. If the server's answer is lost the update may count
// twice, which is one more step in a direction that was right.
func (s *shift) Push(ctx context.Context, u *rl.Update) error {
	data := codec{s.run.ID, len(u.Gradient), len(u.Low)}.encodeUpdate(u)
	return s.persist(ctx, "sending an update", func() error {
		_, err := s.js.Publish(ctx, s.subject(), data)
		if err == nil {
			s.sent.Add(1)
		}
		return err
	})
}

// persist tries until it succeeds or the context ends. It warns only of a failure
// that lasts, since brief ones come with every restart.
func (s *shift) persist(ctx context.Context, doing string, try func() error) error {
	for began := time.Now(); ; {
		err := try()
		if err == nil {
			return nil
		}
		if err := pause(ctx, rand.N(2*retryInterval)); err != nil {
			return err
		}
		if time.Since(began) > 2*requestTimeout && s.nats.IsConnected() {
			s.warn(fmt.Errorf("still %s: %w", doing, err))
		}
	}
}
