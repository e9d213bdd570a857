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
	known := l.recognise(&snapshot, c)
	running, pending, err := c.snapshotRequests(&snapshot, known, learned.groups)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(pending, bySubmit)
	c.classify(slices.Concat(pending, running))
	ages := l.number(running, pending)
	for i, r := range running {
		if !r.Endless {
			continue
		}
		if err := c.setAside(r, &snapshot.Running[i]); err != nil {
			return nil, fmt.Errorf("running[%d].on: %w", i, err)
		}
	}
	s := new(State)
	s.reset(c, rules, snapshot.Now)
	s.running.runs = make([]Run, 0, len(running))
	for i, r := range running {
		if r.Endless {
			continue
		}
		if err := s.running.restore(r, &snapshot.Running[i], known[i].running()); err != nil {
			return nil, fmt.Errorf("running[%d].on: %w", i, err)
		}
	}
	s.running.bookAll()
	running = slices.DeleteFunc(running, func(r *Request) bool { return r.Endless })
	s.queue.fill(pending, s.Now())
	history := l.learn(&snapshot, departures)
	learned.refresh(s)
	for i := range running { // slots were given out in this order
		if run := &s.running.runs[i]; run.Job.basis != nil {
			s.running.rebase(run, run.Job.believing(learned.forecast.BeliefAt(run.Job.basis.group, run.age(s.Now()))))
			running[i] = run.Job
		}
	}
	s.past.restore(history, c, slices.Concat(s.queue.pending, running))
	s.running.renewEstimates()
	s.review()
	l.see(s, &snapshot, known, ages)
	return s, nil
}

func (c *Cluster) snapshotRequests(snapshot *Snapshot, known []*followed, groups *estimate.Groups) (running, pending []*Request, err error) {
	names := make(map[string]struct{}, len(known))
	running, pending = make([]*Request, 0, len(snapshot.Running)), make([]*Request, 0, len(snapshot.Pending))
	// whole says that the job's work, if it gives any, is all of it and not what remains.
	request := func(job *Job, whole bool) (*Request, error) {
		before := len(names)
		names[job.Name] = struct{}{}
		if len(names) == before {
			return nil, errRepeatedName
		}
		if job.WorkUnknown || !job.givesWork() {
			job.Progress.Done = cmp.Or(job.Progress.Done, job.Progress.Held)
			return c.unknownRequest(*job, groups)
		}
		r, err := c.request(job)
		switch {
		case err != nil:
		case (whole && job.Progress.Stops == 0 || job.Progress.Done > 0) && r.owned():
			r.learnClaim(groups)
		case job.Progress.Done > 0:
			r = r.scaledBy(max(1-job.Progress.Done/r.Ideal, leastLeft))
		}
		return r, err
	}
	for i := range snapshot.Running {
		job := snapshot.Running[i]
		known[i].remind(&job.Job)
		job.asPlaced(c, known[i])
		r, err := request(&job.Job, job.Elapsed > 0)
		if err := cmp.Or(err, inRange("used", job.Used, 0, MaxTime), inRange("elapsed", job.Elapsed, 0, MaxTime)); err != nil {
			return nil, nil, fmt.Errorf("running[%d].%w", i, err)
		}
		r.listNeeds(max(snapshot.Running[i].PodGPUs, 1))
		running = append(running, r)
	}
	for i, job := range snapshot.Pending {
		known[len(running)+i].remind(&job)
		r, err := request(&job, true)
		if err == nil {
			err = c.checkHolds(r, c.installed)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("pending[%d].%w", i, err)
		}
		r.curve = nil // it has not run, so any accuracy would be of the future
		pending = append(pending, r)
	}
	return running, pending, nil
}

// asPlaced drops what no longer matters once a job runs, and takes one with no
// work left to be about to end. Pods stay if the job keeps to them, since they
// decide for which type its Duration is stated. A job that may be stopped will be
// placed again, so it keeps its nodes, and is not stopped if it loses its pods.
func (j *RunningJob) asPlaced(c *Cluster, known *followed) {
	if !j.Restart.Allowed() {
		j.Nodes = nil
	}
	if j.PodGPUs > 1 || len(j.PodSizes) > 0 {
		gpus, _ := c.ParseGPUs(j.On) // running.restore reports the error
		slices.Sort(gpus)
		if !c.inPods(gpus, j.PodGPUs) {
			j.PodGPUs, j.Restart = 0, nil
		}
		if len(j.PodSizes) > 0 && checkPodSizes(&j.Job) == nil && !c.dealt(largestFirst(j.PodSizes), gpus) {
			j.PodSizes, j.Restart = nil, nil
		}
	}
	estimated := known != nil && known.Traits != nil && known.Traits.Claim == 0
	if !j.givesWork() && !estimated && j.Start == nil && j.Elapsed == 0 && !j.owned() && j.Limit == 0 {
		j.Duration, j.Gradients = 1, 0
	}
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
