// Package tiresias holds Tiresias (Gu et al., NSDI 2019), which needs no run times.
//
// Jobs sit in a few queues by the GPU time that they have had, and a job in an earlier
// queue stops one in a later. The order follows from the state alone, so a server that
// builds a policy for each request loses nothing.
package tiresias

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/agent/internal/dispatch"
	"github.com/roost/roost/agent/internal/preempt"
	"github.com/roost/roost/env"
)

// Name is the policy's name, and the source of its decisions.
const Name = "tiresias"

type parameters struct {
	// queues is their number, 2 or more.
	queues int
	// first is the GPU-hours after which a job leaves the first queue. Each later
	// threshold is growth times the one before.
	first, growth float64
	// promotion is how many times as long as it has run a job must wait to be back in
	// the first queue; +Inf for never.
	promotion float64
	// moves lets a running job leave for a clearly faster GPU type.
	moves bool
}

// tuned is the best of the grid.
var tuned = parameters{queues: 5, first: 1, growth: 4, promotion: math.Inf(1), moves: true}

type policy struct{ preempt.Policy }

// New returns Tiresias.
func New() env.Policy { return newPolicy(tuned) }

func newPolicy(p parameters) *policy {
	return &policy{preempt.Policy{Name: Name, Method: &method{parameters: p}}}
}

type method struct {
	parameters
	reviewed, nextReview float64 // see reviews

	jobs []job // memory to reuse
}

// reviewsPerRun is the most reviews in the mean ideal time, on the largest cluster. It delays
// a stop by 2% of that time at most, and raised no cost on overlays of training episodes.
const reviewsPerRun = 50

// reviews reports whether the running jobs are weighed at this instant; if not, waiting jobs only take
// free GPUs. Both the events and the work of a review grow with the cluster, so on a large one reviews keep a distance.
func (m *method) reviews(s *env.State) bool {
	if now := s.Now(); now < m.reviewed || now >= m.nextReview {
		beyond := max(1-dispatch.WholeCluster/float64(s.Cluster().GPUs()), 0)
		m.reviewed, m.nextReview = now, now+beyond*s.MeanIdeal()/reviewsPerRun
	}
	return s.Now() == m.reviewed
}

type job struct {
	*env.Request
	run   *env.Run // nil if it waits
	queue int
	// standing orders the jobs of one queue, the highest first.
	standing float64
	// until is when it next changes queue, if it goes on running or waiting.
	until float64
}

// locate finds a job's queue. It looks a moment ahead, so that rounding cannot keep a job
// in the queue that it was woken to leave.
func (p parameters) locate(r *env.Request, run *env.Run, now float64) job {
	now += env.Tolerance
	j, held := job{Request: r, run: run, until: math.Inf(1)}, r.Progress.Held
	if run != nil {
		held += now - run.Start
	}
	// Thresholds are in seconds of this job's time on its GPUs.
	first := 3600 * p.first / float64(r.GPUs)
	threshold := first
	for ; j.queue < p.queues-1 && held >= threshold; j.queue++ {
		threshold *= p.growth
	}
	if j.queue == p.queues-1 {
		threshold = math.Inf(1)
	}
	// Run time counts in whole stays in the first queue, so that a promotion lasts for one.
	counted, waited := math.Floor(held/first)*first, now-r.Submit-held
	switch {
	case j.queue > 0 && waited >= p.promotion*counted:
		j.queue, threshold = 0, counted+first
	case j.queue > 0 && run == nil:
		j.until = now + p.promotion*counted - waited
	}
	if run != nil {
		j.until = now + threshold - held
	}
	j.standing = j.rank()
	return j
}

func (m *method) list(s *env.State) []job {
	m.jobs = m.jobs[:0]
	if s.Stoppable() > 0 && m.reviews(s) {
		for run := range s.Running() {
			if run.StoppableFrom() <= s.Now() {
				m.jobs = append(m.jobs, m.locate(run.Job, run, s.Now()))
			}
		}
	}
	for _, r := range s.Pending() {
		m.jobs = append(m.jobs, m.locate(r, nil, s.Now()))
	}
	return m.jobs
}

// rank returns the job's standing: first those that run, by how well their type suits them,
// then those that have run, then the rest. So the jobs of one queue do not stop each other.
func (j *job) rank() float64 {
	switch {
	case j.run != nil:
		// Rounding errors must not break ties.
		return 2 + math.Round(100*j.Ideal/j.RunTime(j.run.Type))
	case j.Progress.Stops > 0:
		return 1
	}
	return 0
}

// Claims implements [preempt.Method].
func (m *method) Claims(claims []preempt.Claim, s *env.State) []preempt.Claim {
	if !preempt.Contended(s) {
		return claims
	}
	jobs := m.list(s)
	if len(jobs) == len(s.Pending()) {
		jobs = slices.DeleteFunc(jobs, func(j job) bool { return !preempt.MayFit(s, j.Request) })
	}
	slices.SortFunc(jobs, func(a, b job) int {
		if a.queue != b.queue {
			return a.queue - b.queue
		}
		return cmp.Or(cmp.Compare(b.standing, a.standing), cmp.Compare(a.Submit, b.Submit), a.ID-b.ID)
	})
	for _, j := range jobs {
		if j.run != nil && !m.moves {
			claims = append(claims, preempt.Claim{Job: j.Request, Type: j.run.Type})
		}
		claims = preempt.AppendFastest(claims, s, j.Request, j.run)
	}
	return claims
}

// Wake implements [preempt.Method].
func (m *method) Wake(s *env.State) float64 {
	if !preempt.Contended(s) {
		return 0
	}
	if !m.reviews(s) {
		return m.nextReview
	}
	wake := math.Inf(1)
	for _, j := range m.list(s) {
		wake = min(wake, j.until)
	}
	for run := range s.Running() {
		from := run.StoppableFrom()
		if from <= s.Now() || math.IsInf(from, 1) {
			continue
		}
		// While it is in the first queue nothing stops it for its GPU time.
		if j := m.locate(run.Job, run, s.Now()); j.queue == 0 {
			from = max(from, j.until)
		}
		wake = min(wake, from)
	}
	if math.IsInf(wake, 1) {
		return 0
	}
	return max(wake, m.nextReview)
}
