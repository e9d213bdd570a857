package backfill

import (
	"math"
	"slices"

	"github.com/roost/roost/env"
)

// usage is each account's past use of GPUs, as far as a policy can tell. A policy is
// asked only when it has a choice, so it sees that a job has ended, but not when, and
// takes that from the job's estimate.
type usage struct {
	accounts []account      // in the order first seen, so that sums repeat exactly
	index    map[string]int // of accounts, by name

	// These are of the last look.
	now     float64
	jobs    int // submitted so far
	running []holding
	waiting []*env.Request // oldest first; empty unless it was every job's turn
}

type account struct {
	name string
	used float64 // GPU-seconds, decayed to the last look
}

// A holding is a running job, as it is charged.
type holding struct {
	job           string
	account       int
	gpus          float64
	expectedUntil float64
}

// observe charges for the time since the last look.
func (u *usage) observe(s *env.State) {
	now := s.Now()
	if u.index == nil || now < u.now || s.History().Jobs < u.jobs { // another episode
		*u = usage{index: map[string]int{}, now: math.Inf(-1)}
	}
	for i := range u.accounts {
		u.accounts[i].used *= math.Exp2((u.now - now) / halfLife)
	}
	running, stays := make([]holding, 0, s.Active()), make(map[string]bool, s.Active())
	for run := range s.Running() {
		h := holding{run.Job.Name, u.accountOf(run.Job), float64(run.GPUs), run.End}
		u.charge(h, max(run.Start, u.now), now, now)
		running, stays[h.job] = append(running, h), true
	}
	for _, h := range u.running {
		if !stays[h.job] {
			u.charge(h, u.now, min(h.expectedUntil, now), now)
		}
	}
	for _, r := range u.left(s) {
		if !stays[r.Name] { // it ran between the looks, as a gang does that the guard gives the whole cluster
			u.charge(holding{account: u.accountOf(r), gpus: float64(r.GPUs)}, u.now, min(u.now+r.Ideal, now), now)
		}
	}
	u.now, u.jobs, u.running = now, s.History().Jobs, running
}

// left returns the jobs that have left the queue since the last look, and notes those that wait now.
func (u *usage) left(s *env.State) (left []*env.Request) {
	pending := s.Pending()
	for _, r := range pending {
		u.accountOf(r) // it has a share, though it may have used nothing
	}
	if s.Backlog().Others > 0 {
		u.waiting = u.waiting[:0]
		return nil
	}
	waits := make(map[string]bool, len(pending))
	for _, r := range pending {
		waits[r.Name] = true
	}
	for _, r := range u.waiting {
		if !waits[r.Name] {
			left = append(left, r)
		}
	}
	u.waiting = append(u.waiting[:0], pending...)
	return left
}

// started notes the policy's own start, as the job may be gone by the next look.
func (u *usage) started(a env.Action) {
	u.waiting = slices.DeleteFunc(u.waiting, func(r *env.Request) bool { return r == a.Job })
	u.running = append(u.running, holding{a.Job.Name, u.accountOf(a.Job), float64(len(a.On)), u.now + a.Job.Pause() + a.Job.RunTimeOn(a.On)})
}

// charge adds a job's use between two times, decayed until now.
func (u *usage) charge(h holding, from, to, now float64) {
	u.accounts[h.account].used += h.gpus * halfLife / math.Ln2 * (math.Exp2((to-now)/halfLife) - math.Exp2((from-now)/halfLife))
}

// accountOf returns the index of a job's account, and opens it if it is new.
func (u *usage) accountOf(r *env.Request) int {
	name := accountOf(r)
	at, known := u.index[name]
	if !known {
		at = len(u.accounts)
		u.index[name], u.accounts = at, append(u.accounts, account{name: name})
	}
	return at
}
