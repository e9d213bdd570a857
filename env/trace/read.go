package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/table"
)

// Reasons to skip a row, and remarks on one, that several formats share.
const (
	neverStarted = "never started"
	stillRunning = "%s had not ended; the time so far counts as the run time"
)

// A reader turns the rows of one table into jobs.
type reader struct {
	table    *table.Table
	format   *format
	options  Options
	columns  map[string]table.Column // by role
	unused   []table.Column
	optional []optionalColumn
	// strict is for files made for a scheduler, in which every row must be a job.
	// A log also has rows that are not.
	strict bool

	trace            Trace
	clock            clock
	skipped, remarks tally
	repeats          map[string]int     // how often each name came again; nil if none may
	submissions      map[submission]int // where a log may hold one twice: its job's index
}

// A submission is one run of a job in Slurm's log: a requeue keeps the ID and resets the time.
type submission struct {
	id   string
	time float64
}

// A row is the job being read.
type row struct {
	*table.Row
	*reader
	job     *env.Job
	remarks []string
}

func (r *reader) column(role string) table.Column { return r.columns[role] }

// remark adds the job to a note, in which %s stands for the number of jobs.
func (r *row) remark(note string) { r.remarks = append(r.remarks, note) }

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
	r := &reader{table: t, format: f, options: o, trace: Trace{Name: episodeName(path), Format: f.name, Rows: t.Len(), path: path}}
	if err := r.findColumns(l); err != nil {
		return Trace{}, err
	}
	if err := r.readRows(); err != nil {
		return Trace{}, err
	}
	return r.finish()
}

func (r *reader) findColumns(l layout) error {
	sources := map[string]source{}
	for role, names := range r.format.columns {
		sources[role] = source{name: names}
	}
	if l.named["steps"].name != "" || l.named["duration"].name != "" {
		// A table may give both; the one that was asked for counts.
		delete(sources, "steps")
		delete(sources, "duration")
	}
	maps.Copy(sources, l.named)
	r.columns = map[string]table.Column{}
	for _, role := range slices.Sorted(maps.Keys(sources)) {
		if slices.Contains(optionalFields, role) && role != "start" { // with an end, a start gives the work
			continue
		}
		c, err := r.findColumn(role, sources[role])
		if err != nil {
			return err
		}
		r.columns[role] = c
	}
	if err := r.findOptional(sources, l); err != nil {
		return err
	}
	used := map[int]bool{}
	for _, c := range r.columns {
		used[c.Number] = true
	}
	for i, name := range r.table.Header {
		if !used[i+1] && name != "" {
			r.unused = append(r.unused, table.Column{Number: i + 1})
		}
	}

	has := func(role string) bool { return r.column(role).Present() }
	timed := has("start") && has("end")
	r.strict = r.format == &roost && r.options.Columns == "" && !timed || r.format.forScheduler
	if r.format.reusesNames || r.format == &roost && !r.strict {
		r.repeats, r.submissions = map[string]int{}, map[submission]int{}
	}
	var lack string
	switch {
	case !has("submit"):
		lack = "the table has no times: no column says when a job was submitted (submit)"
	case r.format.selfContained:
		return nil
	case !has("gpus") && !has("tres"):
		lack = "no column counts a job's GPUs (gpus)"
	case !has("steps") && !has("duration") && !has("run_times") && !timed:
		lack = "no column gives a job's work (steps, duration, or start and end)"
	default:
		return nil
	}
	return fmt.Errorf("%s: %s; %s", r.trace.path, lack, cmp.Or(r.format.advice, roost.advice))
}

func (r *reader) findColumn(role string, from source) (table.Column, error) {
	c, err := r.table.Column(strings.Split(from.name, "|")...)
	c.Unit = cmp.Or(from.unit, c.Unit, r.format.units[role], r.format.unit)
	return c, err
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
	for cells := range r.table.Rows(r.column("free text")) {
		current.Row, current.remarks, *current.job = cells, current.remarks[:0], env.Job{}
		if !r.column("job").Present() {
			current.job.Name = strconv.Itoa(number)
		}
		number++
		reason := current.read(present)
		if reason == "" && cells.Err() == nil {
			current.readOptional()
			reason = current.keep()
		}
		if cells.Err() != nil {
			return cells.Err()
		}
		if reason != "" {
			r.skipped.add(reason, cells.Line)
		}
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
		f.read(r, r.column(f.name))
	}
	start, end := r.column("start"), r.column("end")
	byClock := !hasWork(r.job) && r.Missing(r.column("duration")) && start.Present() && end.Present()
	if byClock && !r.Missing(start) && !r.Missing(end) {
		r.job.Duration = toMicroseconds(r.time(end) - r.time(start))
		if r.job.Duration < 0 {
			r.Fail(end, errors.New("the job ends before it starts"))
		}
	}
	if r.format.finish != nil {
		r.format.finish(r)
	}
	r.remarkOnSurprises()
	switch {
	case r.strict:
	case r.job.GPUs == 0:
		return "no GPU"
	case hasWork(r.job):
	case byClock && r.Missing(start):
		return neverStarted
	case byClock && r.Missing(end):
		return "not ended"
	default:
		return "no run time"
	}
	return ""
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
		if i, again := r.submissions[key]; again {
			merge(&jobs[i], r.job)
			return "the same ID and submission as a row above"
		}
		r.submissions[key] = len(jobs)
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
	for _, note := range r.remarks {
		r.reader.remarks.add(note, r.Line)
	}
	return ""
}

// merge takes a second dump's row for a job. The dump that has it run longer is the
// later one: the other caught it running.
func merge(job, again *env.Job) {
	if again.Duration >= job.Duration {
		job.Duration, job.Limit, job.Outcome = again.Duration, again.Limit, again.Outcome
	}
}
