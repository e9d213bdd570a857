package core

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/journal"
)

// A job is one entry of the view. The log stores its report.
type job struct {
	api.JobReport
	// StartKnown is false if Start is only when it was first seen running.
	StartKnown bool `json:"start_known,omitempty"`
	// First is its first start, once it has been stopped; see firstStart.
	First *float64 `json:"first,omitempty"`
	// Ready is when it was last found to be blocked no longer.
	Ready float64 `json:"ready,omitempty"`
	// Requeued is when it last went back to the queue.
	Requeued float64 `json:"requeued,omitempty"`
	// Pool is the key of the nodes that it was allowed, if not all.
	Pool string `json:"pool,omitempty"`
	// Observed and Epoch are those of the latest round that had it.
	Observed bool `json:"observed,omitempty"`
	Epoch    int  `json:"epoch,omitempty"`
	// Measured says that its Request has its real run time.
	Measured bool `json:"measured,omitempty"`
	// Work is kept for a job that gave none, for the trace.
	Work work `json:"work,omitzero"`

	round   uint64   // the latest that had it
	changed bool     // since it was last published
	counted []string // its GPUs, as the view has them busy
	// unsaved is the round since which its decision has been made again, and not stored; or 0.
	unsaved uint64
}

// requestOf leaves out what a trace may say only beside a real run time.
func requestOf(spec *env.Job) env.Job {
	request := *spec
	request.Start, request.Outcome = nil, ""
	return request
}

func newJob(spec *env.Job) *job {
	row := api.Job{Job: spec.Name, Status: api.Waiting, Model: spec.Model, GPUs: spec.GPUs, Submit: spec.Submit, Deadline: spec.Deadline}
	return &job{JobReport: api.JobReport{Job: row, Request: requestOf(spec)}, changed: true}
}

// place puts the job on GPUs, or with none in the queue.
func (j *job) place(on []string, now float64) {
	switch {
	case slices.Equal(j.On, on):
		return
	case len(on) == 0:
		j.Work, j.First, j.Requeued = work{First: j.Work.First, Done: j.Work.done(now)}, j.firstStart(), now
		j.Status, j.Start, j.StartKnown, j.End = api.Waiting, nil, false, 0
	case j.Status == api.Waiting:
		j.Status, j.Start = api.Running, new(now)
		j.Cause, j.Reason = "", ""
	}
	j.On, j.changed = on, true
}

// wait notes that a snapshot has the job waiting.
func (j *job) wait(spec *env.Job, now float64) {
	if j.GPUs != spec.GPUs { // its owner has resized it
		j.GPUs, j.Request, j.changed = spec.GPUs, requestOf(spec), true
	}
	j.place(nil, now)
}

// run notes that a snapshot has the job running.
func (j *job) run(r *env.RunningJob, now float64) {
	waited := j.Status == api.Waiting
	j.place(r.On, now)
	switch {
	case r.Start != nil && j.Start != nil && (!j.StartKnown || *j.Start != min(*r.Start, now)):
		j.Start, j.StartKnown, j.changed = new(min(*r.Start, now)), true, true
	case (waited || !j.StartKnown) && r.Elapsed > 0: // rounded, since the two were read from a clock apart
		j.Start, j.StartKnown, j.changed = new(max(toMilliseconds(now-r.Elapsed), min(j.Submit, now))), true, true
	}
}

// take makes a decision the job's latest, and reports whether it is news.
func (j *job) take(d *api.Decision, now float64) (news bool) {
	news = j.Decision == nil || !repeats(j.Decision, d)
	if j.Decision != nil && j.Decision.Cause == api.Blocked && d.Cause != api.Blocked && j.Stops == 0 {
		j.Ready = now
	}
	switch {
	case d.Shadow:
	case d.Action == api.Start:
		j.place(d.On, now)
		j.StartKnown = true
	case d.Action == api.Stop:
		j.place(nil, now)
		j.LastStop, j.StoppedAt = d, now
	}
	if j.Status == api.Waiting && d.Progress.Stops > 0 {
		j.count(d.Progress)
		j.Work = work{First: j.Work.First, Done: d.Progress.Done}
	}
	j.Decision, j.DecidedAt, j.Cause, j.Reason = d, now, d.Cause, d.Reason
	j.changed = j.changed || news
	return news
}

// count notes the stretches that the job has behind it.
func (j *job) count(p env.Progress) {
	if j.Stops != p.Stops {
		j.Stops, j.Held, j.changed = p.Stops, p.Held, true
	}
}

// follow notes how a state has the job running.
func (j *job) follow(run *env.Run, now float64) {
	j.count(run.Job.Progress)
	if !j.Request.Endless {
		j.expect(run.End, now)
	}
	if !givesWork(&j.Request) {
		j.Work.follow(run, j.StartKnown, now)
	}
}

func repeats(old, d *api.Decision) bool {
	hopeless := func(d *api.Decision) bool { return d.Slack != nil && *d.Slack < -env.Tolerance }
	return (d.Action == api.Wait || d.Shadow) && d.Action == old.Action && d.Shadow == old.Shadow &&
		d.Cause == old.Cause && d.Source == old.Source && hopeless(d) == hopeless(old) &&
		slices.Equal(d.On, old.On) && d.Share == old.Share && (d.Cause != api.Blocked || d.Reason == old.Reason)
}

// An expected end is published again once it has moved by a minute and by a
// twentieth of the time that is left, or has crossed the deadline. A smaller
// move would not show on the dashboard, and would log every job in every round.
const (
	driftSeconds = 60
	driftShare   = 0.05
)

func (j *job) expect(end, now float64) {
	crossed := j.Deadline != 0 && (end > j.Deadline+env.Tolerance) != (j.End > j.Deadline+env.Tolerance)
	if j.changed || j.End == 0 || crossed || math.Abs(end-j.End) > max(driftSeconds, driftShare*(end-now)) {
		j.End, j.changed = end, true
	}
}

func (j *job) publish(e *edit, now float64) {
	if j.changed {
		j.changed = false
		e.emit(api.EventJob, new(j.row(now)))
		j.save(e)
	}
}

func (j *job) save(e *edit) {
	j.unsaved = 0
	e.store(journal.Live, j.Job.Job, j)
}

func (j *job) slack(now float64) (slack float64, known bool) {
	if j.Status == api.Waiting && j.Decision != nil && j.Decision.Slack != nil {
		return *j.Decision.Slack - (now - j.DecidedAt), true
	}
	return j.Deadline - j.End, j.Deadline != 0 && j.End != 0 && j.Status != api.Withdrawn
}

// firstStart is nil if it has had none. A start that led to no stretch was not carried out.
func (j *job) firstStart() *float64 {
	if j.Stops == 0 {
		return j.Start
	}
	return cmp.Or(j.First, j.Start)
}

func (j *job) account() string { return cmp.Or(j.Request.Account, j.Request.User) }

// row returns the job with its slack as of now.
func (j *job) row(now float64) api.Job {
	row := j.Job
	row.Account, row.Fraction, row.Endless = j.account(), j.Request.Fraction, j.Request.Endless
	row.AtRisk = (j.Status == api.Waiting || j.Status == api.Running) && j.atRisk(now)
	if slack, known := j.slack(now); known {
		row.Slack = new(toMilliseconds(slack))
	}
	return row
}

func toMilliseconds(seconds float64) float64 { return math.Round(seconds*1e3) / 1e3 }

// atRisk is true of a job that would be late even if it started as soon as it
// is expected to have room, and of one whose deadline has passed.
func (j *job) atRisk(now float64) bool {
	if j.Deadline != 0 && now > j.Deadline+env.Tolerance {
		return true
	}
	slack, known := j.slack(now)
	if known && j.Status == api.Waiting && j.Decision.Cause != api.Held && j.Decision.Cause != api.Queued {
		slack -= max(j.Decision.RoomAt-now, 0)
	}
	return known && slack < -env.Tolerance
}
