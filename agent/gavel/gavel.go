// Package gavel holds Gavel's max-min fairness (Narayanan et al., OSDI 2020).
//
// A linear program gives each job a share of time on each GPU type. At the start of
// each round, jobs take GPUs in order of how far they are behind their shares.
package gavel

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/agent/internal/preempt"
	"github.com/roost/roost/env"
)

// Name is the policy's name, and the source of its decisions.
const Name = "gavel"

// publishedRound is the authors' length of a round, in seconds.
const publishedRound = 360

type parameters struct {
	// restarts is the least length of a round, in restart times. Where restarts are
	// quick enough, a round is the published one.
	restarts float64
	// halfLife is the number of rounds over which the time that a job has had fades by half.
	halfLife float64
}

// tuned is the best of the grid.
var tuned = parameters{restarts: 30, halfLife: 64}

type policy struct{ preempt.Policy }

// New returns Gavel.
func New() env.Policy { return newPolicy(tuned) }

func newPolicy(p parameters) *policy {
	return &policy{preempt.Policy{Name: Name, Method: &method{parameters: p}}}
}

type method struct {
	parameters
	ledger ledger
	solver solver

	// These are memory to reuse.
	jobs   []job
	ranked []rankedClaim
}

type job struct {
	*env.Request
	run     *env.Run // nil if it waits
	account *account
}

type rankedClaim struct {
	preempt.Claim
	behind float64
	waits  bool
}

// round returns when the current round began, and its length: a whole number of published ones.
// Rounds keep to the clock, so that a policy with no memory finds the same ones.
func (p parameters) round(s *env.State) (began, length float64) {
	restart := 0.0
	for run := range s.Running() {
		if !math.IsInf(run.StoppableFrom(), 1) {
			restart += float64(*run.Job.Restart)
		}
	}
	restart /= float64(max(s.Stoppable(), 1))
	length = publishedRound * max(math.Ceil(p.restarts*restart/publishedRound), 1)
	return math.Floor(s.Now()/length) * length, length
}

// Claims implements [preempt.Method]. Within a round only waiting jobs have any, so
// they take GPUs that come free and stop nothing.
func (m *method) Claims(claims []preempt.Claim, s *env.State) []preempt.Claim {
	if !preempt.Contended(s) {
		return claims
	}
	began, length := m.round(s)
	m.ledger.open(s, m.halfLife*length)
	m.jobs = m.jobs[:0]
	for _, r := range s.Pending() {
		m.jobs = append(m.jobs, job{r, nil, m.ledger.account(r, nil)})
	}
	if s.Stoppable() > 0 && m.ledger.beginsRound(began) {
		for run := range s.Running() {
			if !math.IsInf(run.StoppableFrom(), 1) {
				m.jobs = append(m.jobs, job{run.Job, run, m.ledger.account(run.Job, run)})
			}
		}
		m.solver.allot(m.jobs, capacity(s))
		m.jobs = slices.DeleteFunc(m.jobs, func(j job) bool { return j.run != nil && j.run.Start >= began })
	}
	return m.rank(claims, s)
}

// rank orders the jobs' claims. Those on types of which a job has no share come last, the fastest first.
func (m *method) rank(claims []preempt.Claim, s *env.State) []preempt.Claim {
	m.ranked = m.ranked[:0]
	for _, j := range m.jobs {
		for _, c := range preempt.AppendFastest(claims, s, j.Request, j.run)[len(claims):] {
			m.ranked = append(m.ranked, rankedClaim{c, j.account.behind(c.Type), j.run == nil})
		}
	}
	slices.SortStableFunc(m.ranked, func(a, b rankedClaim) int {
		switch {
		case a.behind != b.behind:
			return cmp.Compare(b.behind, a.behind)
		case a.waits == b.waits:
			return cmp.Compare(a.Job.Submit, b.Job.Submit)
		case a.waits:
			return 1
		}
		return -1
	})
	for _, c := range m.ranked {
		claims = append(claims, c.Claim)
	}
	return claims
}

// capacity returns by type the GPUs that there are to share: not those that are
// unavailable, reserved, or held by a job that is never stopped.
func capacity(s *env.State) []float64 {
	c := s.Cluster()
	gpus := make([]float64, c.Types())
	for g := range env.GPU(c.GPUs()) {
		shared := !math.IsInf(s.FreeFrom(g), 1)
		for run := range s.Tenants(g) {
			shared = shared && !math.IsInf(run.StoppableFrom(), 1)
		}
		if shared {
			gpus[c.TypeOf(c.NodeOf(g))]++
		}
	}
	return gpus
}

// Wake implements [preempt.Method].
func (m *method) Wake(s *env.State) float64 {
	if !preempt.Contended(s) {
		return 0
	}
	began, length := m.round(s)
	return began + length
}
