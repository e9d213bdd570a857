package gavel

import (
	"maps"
	"math"

	"github.com/roost/roost/env"
)

// A ledger has the time that each job has had on each GPU type, which a state does not tell.
type ledger struct {
	accounts map[string]*account // by job name
	halfLife float64             // in seconds
	round    float64             // when a round's claims were last made

	// These are of the last look.
	now         float64
	jobs, types int
}

// An account is one job's. Its times are in seconds, faded until at.
type account struct {
	shares   []float64 // of time, by type; nil until a round gives it some
	received []float64 // by type
	earlier  float64   // received before the account was opened, on types unknown
	at       float64
}

// forgotten is the number of half-lives after which a job that has not been seen is taken to be gone.
const forgotten = 4

func (l *ledger) open(s *env.State, halfLife float64) {
	jobs, types := s.History().Jobs, s.Cluster().Types()
	if s.Now() < l.now || jobs < l.jobs || types != l.types { // another episode
		l.accounts, l.round = map[string]*account{}, math.Inf(-1)
	}
	l.now, l.jobs, l.types, l.halfLife = s.Now(), jobs, types, halfLife
}

// beginsRound reports whether now is the first instant at which the ledger sees a round.
func (l *ledger) beginsRound(began float64) bool {
	if l.round < began {
		l.round = l.now
		maps.DeleteFunc(l.accounts, func(_ string, a *account) bool { return a.at < l.now-forgotten*l.halfLife })
	}
	return l.round == l.now
}

// faded returns what is left now of the seconds between two times.
func (l *ledger) faded(from, to float64) float64 {
	return l.halfLife / math.Ln2 * (math.Exp2((to-l.now)/l.halfLife) - math.Exp2((from-l.now)/l.halfLife))
}

// account brings a job's up to date. Run is nil if the job waits. If the job has stretches
// behind it that the ledger did not see, it takes them to have been spread evenly over its life.
func (l *ledger) account(r *env.Request, run *env.Run) *account {
	start := l.now
	if run != nil {
		start = run.Start
	}
	a := l.accounts[r.Name]
	if a == nil {
		a = &account{received: make([]float64, l.types), at: min(start, l.now)}
		if held := r.Progress.Held; held > 0 && start > r.Submit {
			a.earlier = min(held/(start-r.Submit), 1) * l.faded(l.now-(start-r.Submit), l.now)
		}
		l.accounts[r.Name] = a
	}
	fade := math.Exp2((a.at - l.now) / l.halfLife)
	a.earlier *= fade
	for t := range a.received {
		a.received[t] *= fade
	}
	if run != nil {
		a.received[run.Type] += l.faded(max(start, a.at), l.now)
	}
	a.at = l.now
	return a
}

// behind returns the job's share of a type over the time that it has had there: +Inf if it
// has had none, and 0 if it has no share. A job that no round has seen comes first on any type.
func (a *account) behind(t int) float64 {
	switch {
	case a.shares == nil:
		return math.Inf(1)
	case a.shares[t] == 0:
		return 0
	}
	total := 0.0
	for _, share := range a.shares {
		total += share
	}
	return a.shares[t] / (a.received[t] + a.earlier*a.shares[t]/total)
}
