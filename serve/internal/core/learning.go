package core

import (
	"slices"
	"strings"
	"sync"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/journal"
	"github.com/roost/roost/serve/internal/parallel"
)

// learnedPrefix begins the keys of the stored values that hold learned run times.
const learnedPrefix = "learned/"

// maxSimulations is how many may run at once before the one that has been quiet longest
// is forgotten. An evaluation runs one on each core, and each takes up to 2 MB.
const maxSimulations = 64

// learning is what a server knows beyond its snapshots. Each simulation learns apart
// from the real cluster, from nothing, and is never saved.
type learning struct {
	mu          sync.Mutex
	real        *env.Learner
	simulations []simulation // the latest to be heard from is last
}

type simulation struct {
	name    string
	learner *env.Learner
}

func (l *learning) load(c *Core) error {
	stored, err := c.Values(learnedPrefix)
	if err != nil {
		return err
	}
	saved := make(map[string][]byte, len(stored))
	for key, value := range stored {
		saved[strings.TrimPrefix(key, learnedPrefix)] = value
	}
	l.real, err = env.NewLearner(saved)
	return err
}

// of needs the lock.
func (l *learning) of(r *Round) *env.Learner {
	if r.Simulation == "" {
		return l.real
	}
	s := simulation{name: r.Simulation}
	if i := slices.IndexFunc(l.simulations, func(other simulation) bool { return other.name == s.name }); i >= 0 {
		s = l.simulations[i]
		l.simulations = slices.Delete(l.simulations, i, i+1)
	} else {
		s.learner, _ = env.NewLearner(nil) // only what was saved can be at fault
	}
	if len(l.simulations) == maxSimulations {
		l.simulations = slices.Delete(l.simulations, 0, 1)
	}
	l.simulations = append(l.simulations, s)
	s.learner.Changes() // so that they do not pile up
	return s.learner
}

func (l *learning) restore(r *Round, config *Config) (*env.State, error) {
	departures := make(map[string]env.Departure, len(r.Departures))
	for name, d := range r.Departures {
		departures[name] = env.Departure{At: d.At, Withdrawn: d.Withdrawn, Unfinished: d.Unfinished}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	learner := l.of(r)
	learner.Workers = parallel.Run
	return learner.Restore(r.Snapshot, config.Profile, config.Rules, departures)
}

func (l *learning) follow(r *Round, s *env.State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.of(r).Follow(s)
}

// changes returns what is newly learned. Call it within the edit that stores it, so that edits keep their order.
func (l *learning) changes() map[string][]byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.real.Changes()
}

func (e *edit) putLearned(changes map[string][]byte) {
	for key, value := range changes {
		e.put(journal.Values, learnedPrefix+key, value)
	}
}
