package env

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/roost/roost/env/internal/estimate"
)

// A followed job is one that ran at a [Learner]'s last look, or had run and was waiting
// again. It never changes.
type followed struct {
	Submit float64          `json:"submit"`
	Traits *estimate.Traits `json:"traits,omitempty"` // nil if its run time is not learned
	// Estimate is the ideal time with which it started, and Whole the work that it then stated; 0 if that was not seen.
	Estimate float64 `json:"estimate,omitempty"`
	Whole    float64 `json:"whole,omitempty"`
	// Progress is that of the stretches that are over. Its Done counts from the job's beginning.
	Progress Progress `json:"progress,omitzero"`
	Waits    bool     `json:"waits,omitempty"`

	Start   float64  `json:"start"`
	On      []string `json:"on,omitempty"`
	Guarded bool     `json:"guarded,omitempty"`
	// It had run for Ran at Since, and after Pause seconds goes on at Speed; both are in its ideal time.
	Ran   float64 `json:"ran"`
	Since float64 `json:"since"`
	Speed float64 `json:"speed"`
	Pause float64 `json:"pause,omitempty"`

	// A decision may not be carried out. Until a snapshot has the job running, Planned
	// marks a start, and Stopped is the stretch that a stop was to end.
	Planned bool      `json:"planned,omitempty"`
	Stopped *followed `json:"stopped,omitempty"`

	pass int // the learner's latest that met it; this alone does change
}

func (f *followed) ran(now float64) float64 {
	seconds := now - f.Since // below 0 for a job that left before the last look
	return max(f.Ran+f.Speed*(seconds-min(max(seconds, 0), f.Pause)), 0)
}

// running returns nil for a job that waits.
func (f *followed) running() *followed {
	if f == nil || f.Waits {
		return nil
	}
	return f
}

// waiting returns the job as it waits, with so much behind it.
func (f *followed) waiting(p Progress, now float64) *followed {
	return &followed{Submit: f.Submit, Traits: f.Traits, Estimate: f.Estimate, Whole: f.Whole, Progress: p, Waits: true, Ran: p.Done, Since: now}
}

// interrupted returns the job as it waits, having lost its GPUs at a time and kept its work.
func (f *followed) interrupted(at float64) *followed {
	p := f.Progress
	return f.waiting(Progress{Stops: p.Stops + 1, Held: min(p.Held+max(at-f.Start, 0), MaxTime), Done: min(f.ran(at), MaxTime)}, at)
}

// holds reports whether the job has just these GPUs.
func (f *followed) holds(on []string) bool {
	return slices.Equal(f.On, on) || slices.Equal(slices.Sorted(slices.Values(f.On)), slices.Sorted(slices.Values(on)))
}

// lostNode reports whether a node of the job is gone or down.
func (f *followed) lostNode(c *Cluster) bool {
	return slices.ContainsFunc(f.On, func(gpu string) bool {
		node, known := c.byName[gpu[:max(strings.LastIndexByte(gpu, ':'), 0)]]
		return !known || c.available(node) == 0
	})
}

// foundRunning returns what became of the job, given that a snapshot has it running.
func (f *followed) foundRunning(job *RunningJob, now float64) *followed {
	if old := f.Stopped; old != nil && old.holds(job.On) {
		// The same GPUs are a new stretch only by its start, or if the job was sent back to them.
		if job.Start != nil && *job.Start <= old.Start || job.Start == nil && !f.holds(job.On) {
			return old
		}
	}
	if !job.Restart.Allowed() || f.Planned || len(f.On) == 0 || f.holds(job.On) {
		return f
	}
	if job.Start != nil { // its own manager moved it
		now = min(now, *job.Start)
	}
	return f.interrupted(now)
}

// foundWaiting is the like for a job that waits; nil if it never ran. One that gives no
// restart time is back in the queue either because it lost its node, or as if it had not started.
func (f *followed) foundWaiting(job *Job, c *Cluster, now float64) *followed {
	switch {
	case f.Waits:
		return f
	case f.lostNode(c), job.Restart.Allowed() && !f.Planned:
		f = f.interrupted(now)
		f.Progress.Done = min(f.Progress.Done, f.mostKept(job))
		return f.waiting(f.Progress, now)
	case f.Progress.Stops == 0:
		return nil
	}
	unstarted := f.waiting(f.Progress, now)
	unstarted.Stopped = f.Stopped
	return unstarted
}

// statesRest reports whether the job gives the work that remains. If it leaves out its progress and
// states its work just as before it ran, that is the whole, unless it has no checkpoint to restart from.
func (f *followed) statesRest(job *Job) bool {
	return job.givesWork() && !job.WorkUnknown && job.Progress.Done == 0 &&
		(job.Progress.Stops > 0 || job.Restart == nil || job.amount() != f.Whole)
}

// mostKept bounds the job's progress by the work that it says remains, so that work
// which a failure undid does not count against its owner's claim.
func (f *followed) mostKept(job *Job) float64 {
	if f.Whole == 0 || !f.statesRest(job) {
		return math.Inf(1)
	}
	ideal := f.Estimate
	if f.Traits != nil {
		ideal = cmp.Or(f.Traits.Claim, ideal)
	}
	return max(1-job.amount()/f.Whole, 0) * ideal
}

// remind gives a job its progress, if it states none.
func (f *followed) remind(job *Job) {
	if f == nil || job.Progress != (Progress{}) {
		return
	}
	p := f.Progress
	if f.statesRest(job) {
		p.Done = 0
	}
	job.Progress = p
}

// amount is a figure that changes with the work that a job states.
func (j *Job) amount() float64 {
	most := max(j.Steps, j.Duration)
	for _, seconds := range j.RunTimes {
		most = max(most, seconds)
	}
	return most
}

// recognise returns what the snapshot shows to be true of each of its jobs, the running
// first; nil for one that is not followed. It begins a pass.
func (l *Learner) recognise(snapshot *Snapshot, c *Cluster) []*followed {
	l.beginPass()
	known := make([]*followed, snapshot.size())
	for i := range snapshot.Running {
		job := &snapshot.Running[i]
		if f := l.recall(&job.Job, snapshot.Now); f != nil {
			known[i] = f.foundRunning(job, snapshot.Now)
		}
	}
	for i := range snapshot.Pending {
		job := &snapshot.Pending[i]
		if f := l.recall(job, snapshot.Now); f != nil {
			known[len(snapshot.Running)+i] = f.foundWaiting(job, c, snapshot.Now)
		}
	}
	return known
}

// number gives running jobs their places by age among the waiting, where any could
// be stopped and so join those. Jobs of one submit time keep the order of the last look.
// It sorts pending, and returns the IDs by name.
func (l *Learner) number(running, pending []*Request) map[string]int {
	all := slices.Concat(running, pending)
	if !slices.ContainsFunc(all, func(r *Request) bool { return r.Restart.Allowed() }) {
		return nil
	}
	place := func(r *Request) int {
		if id, known := l.ages[r.Name]; known {
			return id
		}
		return math.MaxInt
	}
	slices.SortStableFunc(all, func(a, b *Request) int {
		if a.Submit != b.Submit {
			return bySubmit(a, b)
		}
		return cmp.Compare(place(a), place(b))
	})
	ages := make(map[string]int, len(all))
	for id, r := range all {
		r.ID, ages[r.Name] = id, id
	}
	slices.SortFunc(pending, func(a, b *Request) int { return a.ID - b.ID })
	return ages
}

// see takes note of a state as its snapshot has it.
func (l *Learner) see(s *State, snapshot *Snapshot, known []*followed, ages map[string]int) {
	if l.jobs == nil { // it serves one snapshot only
		return
	}
	l.ages = ages
	for i, f := range known {
		if name := snapshot.job(i).Name; f != nil && f.pass != l.pass { // it is not the one that was recalled
			l.set(name, f)
		} else if f == nil && l.jobs[name] != nil {
			l.set(name, nil)
		}
	}
	l.follow(s, false)
}

// Follow takes note of the jobs that really run: s is a restored state, with the
// decisions that are carried out. The next snapshot shows whether they were.
func (l *Learner) Follow(s *State) {
	l.history = s.past.History
	l.follow(s, true)
}

func (l *Learner) follow(s *State, decided bool) {
	l.beginPass()
	for run := range s.Running() {
		l.followRun(s, run, decided)
	}
	for _, r := range s.queue.pending {
		if r.Progress.Stops > 0 {
			l.followWait(r, s.Now(), decided)
		}
	}
	for _, name := range l.unmet() {
		l.set(name, nil)
	}
}

func (l *Learner) followRun(s *State, run *Run, decided bool) {
	r, now := run.Job, s.Now()
	known := l.recall(&r.Job, now)
	var job *followed
	if known.running() != nil && known.Start == run.Start && known.Progress.Stops == r.Progress.Stops {
		const drift = 1e-9 // less is rounding, and not worth a write
		if math.Abs(known.Speed-run.Pace()) <= drift && (decided || !known.Planned) {
			return
		}
		job = new(*known)
		job.Ran = known.ran(now)
		if !decided {
			job.Planned, job.Stopped = false, nil
		}
	} else {
		job = new(stretch(run, known, now))
		job.Planned, job.Stopped = decided, known.stoppedBy(r, decided)
	}
	job.On = s.Cluster().GPUNames(s.AppendGPUs(nil, run))
	job.Since, job.Speed, job.Pause = now, run.Pace(), run.work.Pause(now)
	l.set(r.Name, job)
}

// stretch describes a run that is new, or began at another time than was known.
func stretch(run *Run, known *followed, now float64) followed {
	r := run.Job
	job := carriedOver(r, known, now)
	job.Start, job.Guarded, job.Ran = run.Start, run.guarded, job.Progress.Done+run.work.Done(now)*r.Ideal
	switch {
	case run.partial && known != nil: // it gives only the work that remains
		job.Ran += run.Pace() * max(now-run.Start-r.pause, 0)
	case run.partial:
	case r.Progress.Stops == 0:
		job.Estimate, job.Whole = r.Progress.Done+r.Ideal, new(r.stated()).amount()
	case r.basis != nil || known == nil:
		job.Estimate = r.Progress.Done + r.Ideal
	}
	return job
}

func (l *Learner) followWait(r *Request, now float64, decided bool) {
	known := l.recall(&r.Job, now)
	carried := carriedOver(r, known, now)
	if known == nil || !known.Waits || known.Progress != carried.Progress {
		job := carried.waiting(carried.Progress, now)
		job.Stopped = known.stoppedBy(r, decided)
		l.set(r.Name, job)
	}
}

// carriedOver returns what outlasts a stretch. A job whose work is taken as given
// may state only what remains, and then only the learner knows what it has done.
func carriedOver(r *Request, known *followed, now float64) followed {
	job := followed{Submit: r.Submit, Progress: r.Progress}
	if r.basis != nil {
		job.Traits = new(r.basis.traits) // a copy, or it would keep the whole of its snapshot's cluster
	}
	if known == nil {
		return job
	}
	job.Traits, job.Estimate, job.Whole = cmp.Or(job.Traits, known.Traits), known.Estimate, known.Whole
	switch {
	case r.basis != nil:
	case known.Progress.Stops < r.Progress.Stops:
		job.Progress.Done = min(known.ran(now), MaxTime)
	default:
		job.Progress.Done = known.Progress.Done
	}
	return job
}

// stoppedBy returns the stretch that a decision has ended, now or before; nil if none has.
func (f *followed) stoppedBy(r *Request, decided bool) *followed {
	switch {
	case f == nil || !decided:
		return nil
	case f.Waits || f.Planned:
		return f.Stopped
	case f.Progress.Stops < r.Progress.Stops:
		return f
	}
	return nil
}
