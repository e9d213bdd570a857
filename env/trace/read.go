package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/table"
)

// Reasons to skip a row that several formats share.
const (
	neverStarted = "never started"
	noGPU        = "no GPU"
)

// A reader turns the rows of one table into jobs.
type reader struct {
	table    *table.Table
	format   *format
	options  Options
	columns  map[string]table.Column // by role
	named    map[string]bool         // the fields that --columns gives
	unused   []table.Column
	optional []optionalColumn
	// strict is for files made for a scheduler, in which every row must be a job.
	// A log also has rows that are not.
	strict bool

	trace            Trace
	clock            clock
	skipped, remarks tally
	repeats          map[string]int      // how often each name came again; nil if none may
	submissions      map[submission]*run // where a log may hold one twice
	unended          map[string]bool     // by name, the jobs that were still running
	sawGPU           bool

	faults     int // rows of a log that were skipped as they cannot be read
	firstFault error
}

// A row is the job being read.
type row struct {
	*table.Row
	*reader
	job *env.Job
	findings
}

// findings are what reading a row shows beside its job.
type findings struct {
	notes    []string
	byClock  bool    // the work is the time from start to end
	running  bool    // it had not ended
	share    float64 // of one GPU, if it has less
	unusable string  // why the format's finish takes it for no job
}

func (r *reader) column(role string) table.Column { return r.columns[role] }

// remark adds the job to a note, in which %s stands for the number of jobs.
func (r *row) remark(note string) {
	if !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}

func readText(text io.Reader, path string, o Options) (Trace, error) {
	if o.ShardsPerGPU < 0 {
		return Trace{}, fmt.Errorf("--shards-per-gpu: %d is negative", o.ShardsPerGPU)
	}
	l, err := parseColumns(o.Columns)
	if err != nil {
		return Trace{}, err
	}
	t, f, err := recognise(text, path, l, table.Locale{Dates: o.Dates, Decimal: o.Decimal})
	if err != nil {
		return Trace{}, err
	}
	if f.shape != nil {
		var shapes []table.Shape
		for _, title := range t.Header {
			shapes = append(shapes, f.shape(title))
		}
		t.Mend(shapes)
	}
	r := &reader{table: t, format: f, options: o, unended: map[string]bool{}, trace: Trace{Name: episodeName(path), Format: f.name, Rows: t.Len(), path: path}}
	if err := r.findColumns(l); err != nil {
		return Trace{}, err
	}
	if err := r.readRows(); err != nil {
		return Trace{}, err
	}
	return r.finish()
}

func (r *reader) readRows() error {
	var present []field
	for _, f := range fields {
		if !f.optional && r.column(f.name).Present() {
			present = append(present, f)
		}
	}
	r.trace.Jobs = make([]env.Job, 0, r.table.Len())
	r.trace.lines = make(map[string]int, r.table.Len())
	current := &row{reader: r, job: new(env.Job)}
	number := 0
	for cells := range r.table.Rows() {
		current.Row, current.findings, *current.job = cells, findings{notes: current.notes[:0]}, env.Job{}
		if !r.column("job").Present() {
			current.job.Name = strconv.Itoa(number)
		}
		number++
		if err := current.take(present); err != nil {
			return err
		}
	}
	// So many faults are of the file or of --columns, and skipping them would leave another workload.
	if r.faults > len(r.trace.Jobs) || r.faults >= 10 && 10*r.faults > r.table.Len() {
		if r.faults > 1 {
			return fmt.Errorf("%w; %d of the %d rows cannot be read", r.firstFault, r.faults, r.table.Len())
		}
		return r.firstFault
	}
	return nil
}

// take keeps the row's job, or counts the row as skipped. In a log, that goes for one that cannot be read too.
func (r *row) take(present []field) error {
	clock, reason := r.clock, ""
	if r.Err() == nil {
		reason = r.read(present)
	}
	if reason == "" && r.Err() == nil {
		r.readOptional()
		reason = r.unusable
		if r.strict || reason == "" {
			reason = r.keep()
		}
	}
	switch err := r.Err(); {
	case err == nil && reason == "":
	case err == nil:
		r.skipped.add(reason, r.Line)
	case r.strict || table.OfWholeFile(err):
		return err
	case errors.Is(err, errNoSubmission):
		r.skipped.add("no time of submission", r.Line)
	default:
		r.clock, r.faults, r.firstFault = clock, r.faults+1, cmp.Or(r.firstFault, err)
	}
	return nil
}

// read fills in the job, or gives the reason why the row is not one.
func (r *row) read(present []field) (skip string) {
	if r.format.skip != nil {
		if reason := r.format.skip(r); reason != "" {
			return reason
		}
	}
	for _, f := range present {
		f.read(r, r.cellOf(f.name))
	}
	r.readClock()
	if r.format.finish != nil {
		r.format.finish(r)
		for _, f := range present {
			if c := r.column(f.name); r.named[f.name] && !r.Missing(c) { // it beats what the format makes of the row
				f.of(r.job).SetZero()
				f.read(r, c)
			}
		}
	}
	r.job.Fraction = cmp.Or(r.job.Fraction, r.share)
	r.sawGPU = r.sawGPU || r.job.GPUs != 0
	r.remarkOnSurprises()
	switch {
	case r.strict:
	case r.unusable != "":
		return r.unusable
	case r.job.GPUs == 0:
		return noGPU
	case hasWork(r.job):
	case r.byClock && r.Missing(r.column("start")):
		return neverStarted
	case r.byClock && r.Missing(r.column("end")):
		return "not ended"
	default:
		return "no run time"
	}
	return ""
}

// readClock takes the time from start to end for the work, where the row gives no other.
func (r *row) readClock() {
	start, end := r.column("start"), r.column("end")
	r.byClock = !hasWork(r.job) && r.Missing(r.column("duration")) && start.Present() && end.Present()
	if !r.byClock || r.Missing(start) || r.Missing(end) {
		return
	}
	const clockChange = 3600 // seconds
	switch ran := toMicroseconds(r.time(end) - r.time(start)); {
	case ran > tenYears:
		r.unusable = "it runs for over ten years, as where a start in 1970 or an end in 9999 stands for none"
	case ran >= 0:
		r.job.Duration = ran
	case ran >= -clockChange && r.clock.dated && !r.strict:
		r.unusable = "it ends before it starts, as where the clocks go back; a column of run times would settle that"
	default:
		r.Fail(end, errors.New("the job ends before it starts"))
	}
}

// remarkOnSurprises notes what is valid, but may not mean what the author expects.
func (r *row) remarkOnSurprises() {
	job, speeds := r.job, r.options.Profile
	if job.Deadline != 0 && job.Deadline < job.Submit {
		r.remark("the deadline lies before the submission for %s; a deadline is a point in time, not a length")
	}
	if weight := r.column("weight"); job.Weight == 0 && !r.Missing(weight) && r.Number(weight) == 0 {
		r.remark("a weight of 0 counts as 1 for %s; give a small one instead")
	}
	if job.MeasuredOn != "" && speeds != nil && !speeds.KnowsType(job.MeasuredOn) {
		r.remark("the profile does not know the GPU type that ran %s, so it counts as an average type")
	}
}

func hasWork(job *env.Job) bool { return job.Steps != 0 || job.Duration != 0 || len(job.RunTimes) > 0 }

// keep adds the job to the trace, unless it is invalid or there already.
func (r *row) keep() (skip string) {
	name, jobs := r.job.Name, r.trace.Jobs
	if line, taken := r.trace.lines[name]; taken && r.repeats == nil {
		r.Fail(r.column("job"), fmt.Errorf("the name %.60q is repeated from line %d", name, line))
	}
	r.Fail(table.Column{}, r.job.Validate())
	if r.Err() != nil {
		return ""
	}
	if r.format.reusesNames {
		key := submission{name, r.job.Submit}
		if earlier := r.submissions[key]; earlier != nil {
			r.merge(earlier)
			return "the same ID and submission as a row above"
		}
		r.submissions[key] = &run{len(jobs), []interval{r.interval()}}
	}
	if r.repeats != nil {
		for r.trace.lines[r.job.Name] != 0 {
			r.repeats[name]++
			r.job.Name = fmt.Sprintf("%s#%d", name, r.repeats[name]+1)
		}
		if r.job.Name != name {
			r.remark("renamed %s whose name was taken, as NAME#2 and so on")
		}
	}
	r.trace.Jobs, r.trace.lines[r.job.Name] = append(jobs, *r.job), r.Line
	if r.running {
		r.unended[r.job.Name] = true
	}
	for _, note := range r.notes {
		r.remarks.add(note, r.Line)
	}
	return ""
}
