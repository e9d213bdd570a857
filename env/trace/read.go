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
	table   *table.Table
	format  *format
	options Options
	columns map[string]table.Column // by role
	unused  []table.Column
	// strict is for files made for a scheduler, in which every row must be a job.
	// A log also has rows that are not.
	strict bool

	trace            Trace
	clock            clock
	skipped, remarks tally
	latest           map[string]int // where names may come again: each one's last job
	repeats          map[string]int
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
	maps.Copy(sources, l.named)
	r.columns = map[string]table.Column{}
	used := map[int]bool{}
	for _, role := range slices.Sorted(maps.Keys(sources)) {
		c, err := r.table.Column(strings.Split(sources[role].name, "|")...)
		if err != nil {
			return err
		}
		c.Unit = cmp.Or(sources[role].unit, c.Unit, r.format.unit)
		r.columns[role], used[c.Number] = c, true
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
		r.latest, r.repeats = map[string]int{}, map[string]int{}
	}
	var lack string
	switch {
	case !has("submit"):
		lack = "the table has no times: no column says when a job was submitted (submit)"
	case r.format.selfContained:
		return nil
	case !has("gpus") && !has("resources"):
		lack = "no column counts a job's GPUs (gpus)"
	case !has("steps") && !has("duration") && !has("run_times") && !timed:
		lack = "no column gives a job's work (steps, duration, or start and end)"
	default:
		return nil
	}
	return fmt.Errorf("%s: %s; %s", r.trace.path, lack, cmp.Or(r.format.advice, roost.advice))
}

func (r *reader) readRows() error {
	var present []field
	for _, f := range fields {
		if r.column(f.name).Present() {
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
		if r.job.Duration = toMicroseconds(r.time(end) - r.time(start)); r.job.Duration < 0 {
			r.Fail(end, errors.New("the job ends before it starts"))
		}
	}
	if r.format.finish != nil {
		r.format.finish(r)
	}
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

func hasWork(job *env.Job) bool { return job.Steps != 0 || job.Duration != 0 || len(job.RunTimes) > 0 }

// keep adds the job to the trace, unless it is invalid or there already.
func (r *row) keep() (skip string) {
	name, jobs := r.job.Name, r.trace.Jobs
	if line, taken := r.trace.lines[name]; taken && r.latest == nil {
		r.Fail(r.column("job"), fmt.Errorf("the name %.60q is repeated from line %d", name, line))
	}
	if r.Fail(table.Column{}, r.job.Validate()); r.Err() != nil {
		return ""
	}
	if r.latest != nil {
		if i, again := r.latest[name]; again && r.format.reusesNames && jobs[i].Submit == r.job.Submit {
			jobs[i].Duration = max(jobs[i].Duration, r.job.Duration) // the earlier dump caught it running
			return "the same ID and submission as a row above"
		}
		r.latest[name] = len(jobs)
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

func (r *reader) finish() (Trace, error) {
	t := r.trace
	t.Notes = r.table.Notes
	for _, s := range r.skipped {
		t.Notes = append(t.Notes, fmt.Sprintf("skipped %s, the first on line %d: %s", plural(s.count, "row"), s.line, s.text))
	}
	if len(t.Jobs) == 0 {
		return Trace{}, errors.New(strings.Join(append([]string{t.path + ": the trace has no jobs"}, t.Notes...), "; "))
	}
	if len(t.Jobs) < cap(t.Jobs)/2 {
		t.Jobs = slices.Clone(t.Jobs)
	}
	for _, remark := range r.remarks {
		t.Notes = append(t.Notes, fmt.Sprintf(remark.text, plural(remark.count, "job")))
	}
	if r.format.assumes != "" {
		t.Notes = append(t.Notes, r.format.assumes)
	}
	if r.format == &roost && len(r.unused) > 0 {
		var names []string
		for _, c := range r.unused {
			names = append(names, r.table.Header[c.Number-1])
		}
		t.Notes = append(t.Notes, fmt.Sprintf("ignored the columns %.200q; --columns FIELD=COLUMN reads one", strings.Join(names, ", ")))
	}
	sortBySubmit(t.Jobs)
	if err := r.checkSerialDates(&t); err != nil && r.strict {
		t.Notes = append(t.Notes, err.Error()) // Roost's own format promises seconds
	} else if err != nil {
		return Trace{}, err
	}
	t.Notes = append(t.Notes, r.clock.settle(t.Jobs)...)
	if r.format != &roost || !r.strict {
		t.Notes = append(t.Notes, assumptions(t.Jobs)...)
	}
	return t, nil
}

// assumptions says what stands in for the things that a log does not record.
func assumptions(jobs []env.Job) (notes []string) {
	var modelless, untyped int
	for i := range jobs {
		if jobs[i].Duration > 0 && jobs[i].Model == "" {
			modelless++
		}
		if jobs[i].Duration > 0 && jobs[i].MeasuredOn == "" {
			untyped++
		}
	}
	if modelless > 0 {
		notes = append(notes, fmt.Sprintf("no model is named for %s, so speeds on other GPU types are predicted", plural(modelless, "job")))
	}
	if untyped > 0 {
		notes = append(notes, fmt.Sprintf("no GPU type is named for %s, so the run time counts as that on the cluster's fastest", plural(untyped, "job")))
	}
	return notes
}

// sortBySubmit is a stable sort that moves each job once, since jobs are large.
func sortBySubmit(jobs []env.Job) {
	type place struct {
		submit float64
		from   int
	}
	order := make([]place, len(jobs))
	for i := range jobs {
		order[i] = place{jobs[i].Submit, i}
	}
	slices.SortFunc(order, func(a, b place) int { return cmp.Or(cmp.Compare(a.submit, b.submit), a.from-b.from) })
	for first := range jobs {
		at := first
		for order[at].from != first {
			from := order[at].from
			jobs[at], jobs[from] = jobs[from], jobs[at]
			order[at].from, at = at, from
		}
		order[at].from = at
	}
}

// A tally counts rows under a few headings, in order of first appearance.
type tally []heading

type heading struct {
	text        string
	count, line int
}

func (t *tally) add(text string, line int) {
	if i := slices.IndexFunc(*t, func(h heading) bool { return h.text == text }); i >= 0 {
		(*t)[i].count++
	} else {
		*t = append(*t, heading{text, 1, line})
	}
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}
