package env

import (
	"maps"
	"math"
	"slices"

	"github.com/roost/roost/env/internal/estimate"
)

// A basis is what a job's estimate is made from, where that is learned. It never changes.
type basis struct {
	stated *Request // the job as its user gave it, or with unknown work as a unit of it
	traits estimate.Traits
	group  int32
}

func (j *Job) givesWork() bool { return j.Steps > 0 || j.Duration > 0 || len(j.RunTimes) > 0 }

// owned reports whether there is someone whose claims can be checked.
func (j *Job) owned() bool { return j.User != "" || j.Account != "" }

// withoutWork returns the job with nothing that depends on its length.
func (j Job) withoutWork() Job {
	switch {
	case j.Gradients > 0:
		j.Steps, j.WorkUnknown = 1, true
	case len(j.RunTimes) > 0:
		const digits = 1e9 // so that no rounding error tells of the length
		least := slices.Min(slices.Collect(maps.Values(j.RunTimes)))
		j.RunTimes, j.WorkUnknown = maps.Clone(j.RunTimes), true
		for gpuType, seconds := range j.RunTimes {
			j.RunTimes[gpuType] = math.Round(seconds/least*digits) / digits
		}
	default:
		j.Steps, j.Duration, j.MeasuredOn, j.WorkUnknown = 0, 0, "", false
	}
	return j
}

// prepareUnknown is [Cluster.prepare] for a job whose length is to be learned.
func (c *Cluster) prepareUnknown(r *Request) error {
	r.basis, r.unitless = &basis{stated: r, traits: r.traits()}, !r.givesWork()
	r.basis.traits.Guess = max(r.Duration, 0)
	if r.unitless {
		r.Duration, r.MeasuredOn, r.Gradients = 1, "", 0
	}
	return c.prepare(r)
}

// learnClaim has the job's work trusted as far as its owner's claims have come true.
func (r *Request) learnClaim() {
	r.basis = &basis{stated: r, traits: r.traits()}
	r.basis.traits.Claim = r.Ideal
}

// joinGroup completes the job's basis, if it has one.
func (r *Request) joinGroup(groups *estimate.Groups) {
	if r.basis != nil {
		r.basis.group = groups.Add(r.basis.traits)
	}
}

func (j *Job) traits() estimate.Traits {
	t := estimate.Traits{Account: j.Account, User: j.User, Title: j.Title, Image: j.Image, Model: j.Model, GPUs: j.GPUs, Submit: j.Submit}
	if j.Limited() {
		t.Limit = j.Limit
	}
	return t
}

// stated returns the job as its user gave it, without what was learned.
func (r *Request) stated() Job {
	job := r.Job
	if r.basis == nil {
		job.Progress.Done = 0 // its work is what remains
		return job
	}
	job = r.basis.stated.Job
	job.Progress = r.Progress
	if r.unitless {
		job.Duration = 0
	}
	return job
}

// believing returns the job with a learned estimate for its work.
func (r *Request) believing(b estimate.Belief) *Request { return r.believingAfter(b, r.Progress) }

// believingAfter takes a belief about the whole of the job, and leaves it the work that remains.
func (r *Request) believingAfter(b estimate.Belief, p Progress) *Request {
	stated, whole := r.basis.stated, b.Time*r.basis.traits.Scale()
	r = stated.scaledBy(max(whole-p.Done, leastLeft*whole) / stated.Ideal)
	r.belief = b
	r.setProgress(p)
	return r
}

// Estimated reports whether the job's work is learned from other jobs: it gave
// none, or its owner's claims have not always come true.
func (r *Request) Estimated() bool {
	return r.Guessed() || r.basis != nil && (r.belief.Low != 1 || r.belief.High != 1)
}

// Guessed reports whether the job gave no work, so that all of its estimate is learned.
func (r *Request) Guessed() bool { return r.basis != nil && r.basis.traits.Claim == 0 }

// Spread returns how far the job's work may be from its estimate, as multiples of
// that: one time in ten it is below low, and as often above high. Both are 1 where
// the work is taken as given.
func (r *Request) Spread() (low, high float64) {
	if r.basis == nil {
		return 1, 1
	}
	if r.Progress.Done == 0 {
		return r.belief.Low / r.belief.Time, r.belief.High / r.belief.Time
	}
	scale := r.basis.traits.Scale()
	return min(max(r.belief.Low*scale-r.Progress.Done, 0)/r.Ideal, 1), max((r.belief.High*scale-r.Progress.Done)/r.Ideal, 1)
}

// ran returns a running job's progress in all its stretches, in seconds of its ideal time.
func (r *Run) ran(now float64) float64 { return r.Job.Progress.Done + r.work.Done(now)*r.Job.Ideal }

// age is ran as a multiple of the job's scale.
func (r *Run) age(now float64) float64 { return r.ran(now) / r.Job.basis.traits.Scale() }

// age is that of a job that waits.
func (r *Request) age() float64 { return r.Progress.Done / r.basis.traits.Scale() }

// estimates keep the learned estimates of a state up to date. The gym and a
// server both go through them.
type estimates struct {
	groups   *estimate.Groups // nil where nothing is learned
	memory   *estimate.Memory
	forecast estimate.Forecast
	runs     []*Run // memory to reuse
}

// refresh gives every job the estimate that follows from the jobs that have ended
// and those that have begun.
func (e *estimates) refresh(s *State) {
	if e.groups == nil {
		return
	}
	u := &s.running
	e.forecast.Begin(e.groups, e.memory)
	e.runs = e.runs[:0]
	for run := range u.all() {
		if b := run.Job.basis; b != nil {
			e.forecast.Running(b.group, run.age(u.now))
			e.runs = append(e.runs, run)
		}
	}
	for i := 0; s.queue.stopped > 0 && i < len(s.queue.pending); i++ {
		if r := s.queue.pending[i]; r.basis != nil && r.Progress.Done > 0 {
			e.forecast.Running(r.basis.group, r.age())
		}
	}
	for _, run := range e.runs {
		e.refreshRun(u, run)
	}
	s.queue.revise(u.now, e.refreshed)
}

func (e *estimates) refreshRun(u *running, run *Run) {
	b, believed := run.Job.basis, run.belief.Time
	if run.Job.Restart.Allowed() {
		run.belief = e.forecast.BeliefAt(b.group, run.age(u.now))
	} else { // its spread is asked for only once it waits again
		run.belief.Time = e.forecast.Time(b.group, run.age(u.now))
	}
	if run.belief.Time != believed {
		u.revise(run, (run.belief.Time*b.traits.Scale()-run.Job.Progress.Done)/run.Job.Ideal)
	}
}

// refreshed returns a waiting job with what is now believed of it.
func (e *estimates) refreshed(r *Request) *Request {
	if r.basis == nil {
		return r
	}
	belief := e.forecast.Belief(r.basis.group)
	if r.Progress.Done > 0 {
		belief = e.forecast.BeliefAt(r.basis.group, r.age())
	}
	if belief != r.belief {
		return r.believing(belief)
	}
	return r
}

// learnFrom takes note of a job that leaves the gym, having done so many times its estimate.
func (g *Gym) learnFrom(run *Run, truth float64) {
	r, past, left := run.Job, &g.state.past, &g.cutShort
	if !g.episode.cutShort[r.Name] {
		past.Ended((run.earlier() + truth) / (run.earlier() + 1))
		past.LastEnd, left = g.state.Now(), &g.ended
	}
	if r.basis != nil {
		*left = append(*left, ending{r.Name, &r.basis.traits, r.Progress.Done + truth*r.Ideal})
	}
}

// Unfinished names the jobs that left at this instant only because their log ended:
// their run times are hidden, and their Outcome is "running".
func (g *Gym) Unfinished() (names []string) {
	for _, e := range g.cutShort {
		names = append(names, e.name)
	}
	return names
}
