package serve

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/shadow"
)

const (
	// replayJobs is the most that a replay plays, which bounds its memory. If it passes
	// replayLimit, the next has half as many, down to leastReplayJobs.
	replayJobs      = 20_000
	leastReplayJobs = 100
	replayLimit     = 2 * time.Minute
	// replayRest times a replay's length pass before the next, so they take a tenth of one core.
	replayRest = 9
	// A young comparison changes quickly, and an old one hardly. So the pause is also a
	// hundredth of the time covered, within these bounds.
	shortestReplayPause = 2 * time.Second
	longestReplayPause  = 10 * time.Minute
)

// replayAll replays the jobs seen again and again until ctx ends, in shadow mode or for a candidate.
func (s *Server) replayAll(ctx context.Context) {
	for most := replayJobs; ctx.Err() == nil; {
		pause := shortestReplayPause
		if s.core.Shadow() || s.config.CandidateFile != "" {
			began := time.Now()
			var covered time.Duration
			covered, most = s.replay(ctx, most)
			pause = max(pause, min(covered/100, longestReplayPause), replayRest*time.Since(began))
		}
		select {
		case <-time.After(pause):
		case <-s.reloaded:
		case <-ctx.Done():
		}
	}
}

// replay publishes one replay of at most so many jobs. It returns how many the next should have.
func (s *Server) replay(ctx context.Context, most int) (covered time.Duration, next int) {
	past, err := s.core.Past(most)
	if last := s.core.Replay(); err == nil && (len(past.Machines) == 0 || last != nil && last.To == past.To && s.scoredBy(last)) {
		return 0, most
	}
	var result *api.Replay
	for err == nil {
		past = past.Latest(most)
		began := time.Now()
		limited, cancel := context.WithTimeout(ctx, replayLimit)
		result, err = shadow.Replay(limited, past, s.core.Setup())
		cancel()
		if played := min(most, len(past.Jobs)); errors.Is(err, context.DeadlineExceeded) && played/2 >= leastReplayJobs {
			most, err = played/2, nil
			continue
		}
		if time.Since(began) < replayLimit/4 {
			most = min(2*most, replayJobs)
		}
		break
	}
	if ctx.Err() != nil {
		return 0, most
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the policy needs more than %v for the %d latest jobs", replayLimit, len(past.Jobs))
	}
	if err != nil {
		s.config.Log.Warn("the replay failed", "error", err)
		result = &api.Replay{From: past.From, To: past.To, Problem: err.Error()}
	}
	_ = s.core.Publish(result) // a log that cannot be written is reported by /readyz
	return time.Duration(min(past.To-past.From, shadow.Window)) * time.Second, most
}

// scoredBy reports whether a replay was of the checkpoints that are loaded now.
func (s *Server) scoredBy(r *api.Replay) bool {
	setup := s.core.Setup()
	return r.Roost != nil && r.Roost.Checkpoint == setup.Roost.Checkpoint &&
		(setup.Candidate == nil || r.Candidate != nil && r.Candidate.Checkpoint == setup.Candidate.Checkpoint)
}

func (s *Server) shadow(w http.ResponseWriter, _ *http.Request) {
	if r := s.core.Replay(); r != nil {
		s.replyJSON(w, r)
		return
	}
	refuse(w, http.StatusNotFound, errors.New("shadow: nothing has been replayed; that takes a cluster, and shadow mode or --candidate"))
}
