package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/table"
)

// Bare numbers that are more likely dates than seconds from the start of a trace.
const (
	epochFrom            = 1e9              // seconds from 1970 to 2001
	serialFrom, serialTo = 40_000.0, 55_000 // a spreadsheet's days, from 2009 to 2050
)

// A clock remembers how a file writes its times: as dates, or as seconds from
// some start of its own. The two cannot be compared.
type clock struct {
	dated, counted bool
}

func (r *row) time(c table.Column) float64 {
	seconds, dated := r.Time(c)
	if !dated && c.Unit == 0 && seconds > env.MaxTime && seconds < 4*env.MaxTime {
		seconds, dated = seconds/1000, true // only milliseconds from 1970 are this large
	}
	switch {
	case dated, r.format.epoch && c.Unit == 0:
		r.clock.dated = true
	case seconds < epochFrom:
		r.clock.counted = true
	}
	if r.clock.dated && r.clock.counted {
		r.Fail(c, fmt.Errorf("at %.40q the file mixes dates with plain seconds; write every point in time in one way", r.Cell(c)))
	}
	return seconds
}

var errNoSubmission = errors.New("the job has no time of submission")

func (r *row) submit(c table.Column) float64 {
	if r.Missing(c) {
		r.Fail(c, errNoSubmission)
	}
	return r.time(c)
}

func (r *row) deadline(c table.Column) float64 {
	if r.Missing(c) || r.Endless(c) {
		return 0
	}
	return cmp.Or(r.time(c), zeroDeadline)
}

// checkSerialDates fails if the submissions, which are in order, look like the
// days that a spreadsheet shows for a date that has lost its format.
func (r *reader) checkSerialDates(t *Trace) error {
	first, last, submit := t.Jobs[0].Submit, t.Jobs[len(t.Jobs)-1].Submit, r.column("submit")
	if submit.Unit != 0 || first < serialFrom || last > serialTo || last-first > 1000 ||
		!slices.ContainsFunc(t.Jobs, func(job env.Job) bool { return job.Submit != math.Trunc(job.Submit) }) {
		return nil
	}
	var days []string
	for _, role := range []string{"submit", "deadline", "start", "end"} {
		if c := r.column(role); c.Present() {
			days = append(days, role+"="+r.table.Name(c)+":d")
		}
	}
	return fmt.Errorf("%s: %v may be seconds or a spreadsheet's serial date; give --columns %s for dates, or :s for seconds",
		t.Where(t.Jobs[0].Name), first, strings.Join(days, ","))
}

// rebase makes dates count from the first submission, and returns notes on the
// times. Jobs are in order. Times that were numbers stay as they are.
func (c clock) rebase(jobs []env.Job) (notes []string) {
	first := jobs[0].Submit
	var overdue int
	for i := range jobs {
		job := &jobs[i]
		if job.Deadline != 0 && job.Deadline < job.Submit {
			overdue++
		}
		if c.dated {
			job.Submit = toMicroseconds(job.Submit - first)
		}
		if c.dated && job.Start != nil {
			*job.Start = toMicroseconds(*job.Start - first)
		}
		if c.dated && job.Deadline != 0 {
			job.Deadline = cmp.Or(toMicroseconds(job.Deadline-first), zeroDeadline)
		}
	}
	if c.dated {
		notes = append(notes, "times count from the first submission, at "+time.Unix(int64(first), 0).UTC().Format(time.DateTime)+" (UTC, or the file's own zone if it names none)")
	}
	if overdue > 0 {
		notes = append(notes, fmt.Sprintf("the deadline is before the submission for %s; a deadline is a point in time, not a length", plural(overdue, "job")))
	}
	return notes
}

// toMicroseconds rounds away the error of subtracting two dates.
func toMicroseconds(seconds float64) float64 { return math.Round(seconds*1e6) / 1e6 }
