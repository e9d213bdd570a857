package trace

import (
	"cmp"
	"slices"

	"github.com/roost/roost/internal/table"
)

// A submission is one run of a job in Slurm's log: a requeue keeps the ID and resets the time.
type submission struct {
	id   string
	time float64
}

// A run is what the rows of one submission have said. Dumps that overlap repeat
// it, and sacct -T cuts it at the edges of each dump's window.
type run struct {
	job       int // index in the trace
	intervals []interval
}

// An interval is the time of which one row says that the job ran.
type interval struct{ start, length float64 }

// interval has all rows start together if the log has no times to place them by.
func (r *row) interval() interval {
	s := interval{length: r.job.Duration}
	if r.job.Start != nil {
		s.start = *r.job.Start
		return s
	}
	at := func(c table.Column) (seconds float64) {
		_ = r.Try(func() { seconds, _ = r.Time(c) }) // 0 if it cannot be read
		return seconds
	}
	if start := at(r.column("start")); start != 0 {
		s.start = start
	} else if end := at(r.column("end")); end != 0 && !r.column("start").Present() {
		s.start = end - s.length
	}
	return s
}

// merge takes another row of a job, which then ran for all the time that any of its rows covers.
// The row that reaches furthest says how it ended.
func (r *row) merge(run *run) {
	job, next := &r.trace.Jobs[run.job], r.interval()
	if !slices.ContainsFunc(run.intervals, func(s interval) bool { return s.start+s.length > next.start+next.length }) {
		job.Limit, job.Outcome = r.job.Limit, r.job.Outcome
		delete(r.unended, job.Name)
		if r.running {
			r.unended[job.Name] = true
		}
	}
	if job.Start != nil && r.job.Start != nil && *r.job.Start < *job.Start {
		job.Start = r.job.Start
	}
	if job.Duration == 0 || slices.Contains(run.intervals, next) {
		return // its work is in steps, or nothing is new
	}
	if len(run.intervals) == 1 && next.start != run.intervals[0].start {
		r.remarks.add("joined the stretches into which the dumps' windows cut %s", r.Line)
	}
	run.intervals = append(run.intervals, next)
	slices.SortFunc(run.intervals, func(a, b interval) int { return cmp.Compare(a.start, b.start) })
	covered, first := 0.0, run.intervals[0].start
	job.Duration = 0
	for _, s := range run.intervals {
		from, to := max(s.start-first, covered), s.start-first+s.length
		job.Duration, covered = job.Duration+max(to-from, 0), max(covered, to)
	}
}
