package env

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/roost/roost/env/internal/estimate"
	"github.com/roost/roost/env/profile"
)

// Restore builds the state that a snapshot describes. A nil profile stands for
// the built-in catalogue. An error names the field, as in "pending[2].gpus: …".
// Jobs that give no work are estimated from the snapshot alone; a [Learner] does better.
func Restore(snapshot Snapshot, speeds *profile.Profile, rules Rules) (*State, error) {
	return new(Learner).Restore(snapshot, speeds, rules, nil)
}

// Restore is [Restore] with what has been learned, from this snapshot too. A job
// that ran at the last look and is gone has ended now, unless its departure says
// otherwise. A snapshot that is refused teaches nothing.
func (l *Learner) Restore(snapshot Snapshot, speeds *profile.Profile, rules Rules, departures map[string]Departure) (*State, error) {
	if err := cmp.Or(rules.validate(), inRange("now", snapshot.Now, -MaxTime, MaxTime), snapshot.History.validate()); err != nil {
		return nil, err
	}
	c, err := NewCluster(snapshot.Nodes, speeds)
	if err != nil {
		return nil, err
	}
	learned := estimates{groups: new(estimate.Groups), memory: &l.memory}
	var known []*followed
	var repeated error
	l.run(snapshot.size(), func() { repeated = snapshot.checkNames() }, func() { known = l.recognise(&snapshot, c) })
	running, pending, err := l.requests(c, &snapshot, known, learned.groups)
	if err := cmp.Or(err, repeated); err != nil {
		return nil, err
	}
	s := new(State)
	var ages map[string]int
	var waiting queue
	// The first task sets each request's ID, account, shape and pairings, which the second must not read.
	// The second changes the cluster's nodes, which the first must not read.
	l.run(snapshot.size(), func() {
		slices.SortStableFunc(pending, bySubmit)
		c.classify(slices.Concat(pending, running))
		ages = l.number(running, pending)
		waiting.fill(pending, snapshot.Now)
	}, func() {
		err = s.seatAll(c, rules, &snapshot, running, known)
	})
	if err != nil {
		return nil, err
	}
	s.queue = waiting
	s.running.bookAll()
	history := l.learn(&snapshot, departures)
	learned.refresh(s)
	jobs := append(make([]*Request, 0, snapshot.size()), s.queue.pending...)
	for i := range s.running.runs {
		run := &s.running.runs[i]
		if run.Job.basis != nil {
			s.running.rebase(run, run.Job.believing(learned.forecast.BeliefAt(run.Job.basis.group, run.age(s.Now()))))
		}
		jobs = append(jobs, run.Job)
	}
	s.past.restore(history, c, jobs)
	s.running.renewEstimates()
	s.review()
	l.see(s, &snapshot, known, ages)
	return s, nil
}

// jobsPerTask is how many are worth handing to another core: about a quarter of a millisecond's work.
const jobsPerTask = 256

// run does tasks that do not depend on each other, and go through so many jobs.
func (l *Learner) run(jobs int, tasks ...func()) {
	if l.Workers != nil && jobs > jobsPerTask {
		l.Workers(tasks...)
		return
	}
	for _, task := range tasks {
		task()
	}
}

// seatAll sets up the state with a snapshot's running jobs on their GPUs.
func (s *State) seatAll(c *Cluster, rules Rules, snapshot *Snapshot, running []*Request, known []*followed) error {
	for i, r := range running {
		if !r.Endless {
			continue
		}
		if err := c.setAside(r, &snapshot.Running[i]); err != nil {
			return fmt.Errorf("running[%d].on: %w", i, err)
		}
	}
	s.reset(c, rules, snapshot.Now)
	s.running.runs = make([]Run, 0, len(running))
	for i, r := range running {
		if r.Endless {
			continue
		}
		if err := s.running.restore(r, &snapshot.Running[i], known[i].running()); err != nil {
			return fmt.Errorf("running[%d].on: %w", i, err)
		}
	}
	return nil
}

// restore is more lenient than Check, since a snapshot reports what is, not
// what Roost would have done. known is what a learner recalls of the job, or nil.
func (u *running) restore(r *Request, job *RunningJob, known *followed) error {
	gpus, err := u.cluster.appendParsed(u.trying[:0], job.On)
	if err != nil {
		return err
	}
	u.trying = gpus
	rules := admission{u}
	if err := cmp.Or(rules.checkList(r, gpus), checkShare(job.Share)); err != nil {
		return err
	}
	gpus = u.checked
	if err := r.checkShape(gpus); err != nil {
		return err
	}
	head, err := rules.host(gpus)
	if err != nil {
		return err
	}
	if head != nil {
		alike := head.Job.Sliced == r.Sliced && head.Job.fractional() == r.fractional()
		pair := !r.Sliced && !r.fractional()
		if !alike || pair && head.next != none || r.fractional() && roundFraction(u.occupancy(head).fraction+r.Fraction) > 1 {
			return errors.New("the GPUs are overbooked")
		}
	}
	start, ran, guarded := u.now-job.Elapsed, 0.0, job.Guarded
	if known != nil {
		start, ran, guarded = known.Start, max(known.ran(u.now)-r.Progress.Done, 0)*r.RunTimeOn(gpus)/r.Ideal, guarded || known.Guarded
	}
	if job.Start != nil && *job.Start != start {
		start, ran = min(*job.Start, u.now), 0
	}
	elapsed := job.Elapsed
	if r.basis != nil {
		elapsed = cmp.Or(elapsed, ran, max(u.now-start-r.pause, 0))
	}
	if job.Start == nil && known == nil && job.Elapsed > 0 {
		start -= r.pause
	}
	run := u.seat(r, gpus, cmp.Or(job.Share, 1), start, guarded)
	run.work.Credit(elapsed)
	run.usedBefore, run.partial = job.Used, r.basis == nil && job.Elapsed == 0
	if job.Start == nil && r.pause == 0 && finite(run.safeUntil) {
		run.safeUntil = u.now // it did not start in this instant, or the snapshot would say so
	}
	return nil
}
