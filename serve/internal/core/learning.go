package core

import (
	"strings"
	"sync"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/journal"
)

// learnedPrefix begins the keys of the stored values that hold learned run times.
const learnedPrefix = "learned/"

// learning is what a server knows beyond its snapshots. A simulation learns apart
// from the real cluster, from nothing, and only the latest one is kept.
type learning struct {
	mu         sync.Mutex
	real       *env.Learner
	simulated  *env.Learner
	simulation string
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
	if r.Simulation != l.simulation {
		l.simulation = r.Simulation
		l.simulated, _ = env.NewLearner(nil) // only what was saved can be at fault
	}
	l.simulated.Changes() // never saved
	return l.simulated
}

func (l *learning) restore(r *Round, config *Config) (*env.State, error) {
	departures := make(map[string]env.Departure, len(r.Departures))
	for name, d := range r.Departures {
		departures[name] = env.Departure{At: d.At, Withdrawn: d.Withdrawn}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.of(r).Restore(r.Snapshot, config.Profile, config.Rules, departures)
}

func (l *learning) follow(r *Round, s *env.State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.of(r).Follow(s)
}

// save adds what is newly learned to a change of the log.
func (l *learning) save(e *edit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, value := range l.real.Changes() {
		e.put(journal.Values, learnedPrefix+key, value)
	}
}
