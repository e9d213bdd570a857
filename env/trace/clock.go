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
	case dated, r.format.epoch:
		r.clock.dated = true
	case seconds < epochFrom:
		r.clock.counted = true
	}
	if r.clock.dated && r.clock.counted {
		r.Fail(c, fmt.Errorf("at %.40q the file mixes dates with plain seconds; write every point in time in one way", r.Cell(c)))
	}
	return seconds
}

func (r *row) submit(c table.Column) float64 {
	if r.Missing(c) {
		r.Fail(c, errors.New("the job has no time of submission"))
	}
	return r.time(c)
}

func (r *row) deadline(c table.Column) float64 {
	if r.Missing(c) || endless(r.Cell(c)) {
		return 0
	}
	return cmp.Or(r.time(c), zeroDeadline)
}

func endless(cell string) bool {
	return slices.Contains([]string{"inf", "+inf", "infinity", "∞", "never"}, strings.ToLower(cell))
}

// settle makes dates count from the first submission, and returns notes on the
// times. Jobs are in order. Times that were numbers stay as they are.
func (c clock) settle(jobs []env.Job) (notes []string) {
	first, last := jobs[0].Submit, jobs[len(jobs)-1].Submit
	var overdue int
	var fractional bool
	for i := range jobs {
		job := &jobs[i]
		if job.Deadline != 0 && job.Deadline < job.Submit {
			overdue++
		}
		fractional = fractional || job.Submit != math.Trunc(job.Submit)
		if c.dated {
			job.Submit = toMicroseconds(job.Submit - first)
		}
		if c.dated && job.Deadline != 0 {
			job.Deadline = cmp.Or(toMicroseconds(job.Deadline-first), zeroDeadline)
		}
	}
	switch {
	case c.dated:
		notes = append(notes, "times count from the first submission, at "+time.Unix(int64(first), 0).UTC().Format(time.DateTime)+" (UTC, or the file's own zone if it names none)")
	case fractional && first > serialFrom && last < serialTo && last-first < 1000:
		notes = append(notes, "the times are read as seconds but look like a spreadsheet's serial dates; if they are, give --columns submit=submit:d,deadline=deadline:d")
	}
	if overdue > 0 {
		notes = append(notes, fmt.Sprintf("the deadline is before the submission for %s; a deadline is a point in time, not a length", plural(overdue, "job")))
	}
	return notes
}

// toMicroseconds rounds away the error of subtracting two dates.
func toMicroseconds(seconds float64) float64 { return math.Round(seconds*1e6) / 1e6 }
