package backfill

import (
	"math"
	"slices"

	"github.com/roost/roost/agent/internal/dispatch"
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
	looks   int
	running []*holding
	held    map[string]*holding // the same, by job
	waiting []*env.Request      // oldest first; empty unless it was every job's turn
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
	look          int // the last at which it was seen to run
}

// observe charges for the time since the last look.
func (u *usage) observe(s *env.State) {
	now := s.Now()
	if u.index == nil || now < u.now || s.History().Jobs < u.jobs { // another episode
		*u = usage{index: map[string]int{}, held: map[string]*holding{}, now: math.Inf(-1)}
	}
	fade := math.Exp2((u.now - now) / halfLife)
	for i := range u.accounts {
		u.accounts[i].used *= fade
	}
	u.looks++
	for run := range s.Running() {
		h := u.hold(run.Job)
		h.gpus, h.expectedUntil, h.look = float64(run.GPUs), run.End, u.looks
		if run.Start > u.now {
			u.charge(*h, run.Start, now, now)
		} else {
			u.accounts[h.account].used += h.gpus * halfLife / math.Ln2 * (1 - fade) // the same, without a power for each job
		}
	}
	u.running = slices.DeleteFunc(u.running, func(h *holding) bool {
		if h.look < u.looks {
			u.charge(*h, u.now, min(h.expectedUntil, now), now)
			delete(u.held, h.job)
		}
		return h.look < u.looks
	})
	for _, r := range u.left(s) {
		if u.held[r.Name] == nil { // it ran between the looks, as a gang does that the guard gives the whole cluster
			u.charge(holding{account: u.accountOf(r), gpus: float64(r.GPUs)}, u.now, min(u.now+r.Ideal, now), now)
		}
	}
	u.now, u.jobs = now, s.History().Jobs
}

// hold returns a job's holding, and makes one if it has none.
func (u *usage) hold(r *env.Request) *holding {
	h := u.held[r.Name]
	if h == nil {
		h = &holding{job: r.Name, account: u.accountOf(r)}
		u.held[r.Name], u.running = h, append(u.running, h)
	}
	return h
}

// left returns the jobs that have left the queue since the last look, and notes those that wait now.
func (u *usage) left(s *env.State) []*env.Request {
	gone, came := dispatch.Changes(u.waiting, s.Pending())
	waits := make(map[string]bool, len(came))
	for _, r := range came {
		u.accountOf(r) // it has a share, though it may have used nothing
		waits[r.Name] = true
	}
	if s.Backlog().Others > 0 {
		u.waiting = u.waiting[:0]
		return nil
	}
	u.waiting = append(u.waiting[:0], s.Pending()...)
	return slices.DeleteFunc(gone, func(r *env.Request) bool { return waits[r.Name] })
}

// started notes the policy's own start, as the job may be gone by the next look.
func (u *usage) started(a env.Action) {
	u.waiting = slices.DeleteFunc(u.waiting, func(r *env.Request) bool { return r == a.Job })
	h := u.hold(a.Job)
	h.gpus, h.expectedUntil = float64(len(a.On)), u.now+a.Job.Pause()+a.Job.RunTimeOn(a.On)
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
