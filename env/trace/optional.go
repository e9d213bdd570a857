package trace

import (
	"cmp"
	"fmt"

	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/table"
)

// Version 1 of Roost's CSV ignored the columns in optionalFields, so a stored table
// may hold anything under their names. Unless the file or --columns vouches for such
// a column, a cell that cannot be read costs a note, and never the job or the file.
var optionalFields = []string{"work_unknown", "user", "account", "name", "limit", "start", "outcome", "restart", "priority", "resources", "image", "goes_first", "endless", "pod_sizes"}

// A file of version 2 says so above its header. Only a priority needs that: it overrules
// every policy, and other schedulers' numbers for it mean something else.
const (
	versionTitle  = "# Roost trace "
	latestVersion = 2
)

// tenYears is in seconds. No job waits or runs so long: one of its times stands for
// none, or counts from 1970 beside another that does not.
const tenYears = 10 * 365 * 86400

// An optionalColumn holds one of optionalFields.
type optionalColumn struct {
	field
	vouched bool

	unread int   // cells
	fault  error // of the first of them
}

// version returns the version that the table's title states, or else 1.
func (r *reader) version() (int, error) {
	for _, line := range r.table.Title {
		digits, titled := strings.CutPrefix(table.Key(line), table.Key(versionTitle))
		if !titled || !strings.HasPrefix(strings.TrimLeft(line, `" `), "#") {
			continue
		}
		// A longer number is a year or a date in someone's own title.
		switch version, err := strconv.Atoi(digits); {
		case err != nil || len(digits) > 1:
		case version > latestVersion:
			return 0, fmt.Errorf("%s: the trace has version %d, and this Roost reads up to %d; upgrade it", r.trace.path, version, latestVersion)
		default:
			return version, nil
		}
	}
	return 1, nil
}

// findOptional finds the optional fields' columns, once those of the others are known.
func (r *reader) findOptional(sources map[string]source, l layout) error {
	version, err := r.version()
	if err != nil {
		return err
	}
	for _, f := range fields {
		if !f.optional {
			continue
		}
		_, named := l.named[f.name]
		vouched := named || len(l.numbered) > 0 || version > 1
		c, err := r.findColumn(f.name, sources[f.name])
		switch {
		case err != nil && vouched:
			return err
		case !c.Present(), !named && r.taken(c):
		case f.name == "priority" && !vouched:
			r.table.Notes = append(r.table.Notes, fmt.Sprintf(
				"ignored the priorities; if the highest must always go first, give --columns priority=COLUMN, or put %q above the header",
				versionTitle+strconv.Itoa(latestVersion)))
			r.columns[f.name] = c
		default:
			// Version 1 let --columns name a start that it did not read.
			r.optional = append(r.optional, optionalColumn{field: f, vouched: vouched && f.name != "start"})
			r.columns[f.name] = c
		}
	}
	return nil
}

// taken reports whether another field is read from the column, as with
// --columns job=name or submit=start. A job's name may well be its model too.
func (r *reader) taken(c table.Column) bool {
	return slices.ContainsFunc(fields, func(f field) bool {
		return !f.optional && f.name != "model" && r.column(f.name).Number == c.Number
	})
}

func (r *reader) reads(name string) bool {
	return slices.ContainsFunc(r.optional, func(o optionalColumn) bool { return o.name == name })
}

// readOptional completes a job whose other fields have been read.
func (r *row) readOptional() {
	for i := range r.optional {
		o := &r.optional[i]
		if o.vouched {
			o.read(r, r.cellOf(o.name))
			continue
		}
		err := r.Try(func() {
			o.read(r, r.cellOf(o.name))
			r.Fail(table.Column{}, o.validate(r.job))
		})
		if err != nil {
			o.of(r.job).SetZero()
			o.unread, o.fault = o.unread+1, cmp.Or(o.fault, err)
		}
	}
}

// validate checks this one field of the job.
func (f field) validate(job *env.Job) error {
	if value := f.of(job); value.IsZero() || value.Kind() == reflect.String {
		return nil
	}
	alone := env.Job{Name: "job", GPUs: 1, Model: "model", Steps: 1}
	f.of(&alone).Set(f.of(job))
	return alone.Validate()
}

// word is Label for a cell that may hold a word for "no value".
func (r *row) word(c table.Column) string {
	if r.Missing(c) {
		return ""
	}
	return r.Label(c)
}

func (r *row) outcome(c table.Column) string {
	switch outcome := strings.TrimSuffix(strings.ToLower(norm.NFKC.String(r.word(c))), "."); {
	case strings.HasPrefix(outcome, "cancelled"): // Slurm adds "by" and the user's number
		return "cancelled"
	case outcome == "succeeded": // as Kubernetes has it
		return "completed"
	default:
		return outcome
	}
}

// limit reads Slurm's words for no limit as none, and so the -1 of many other logs.
func (r *row) limit(c table.Column) float64 {
	if cell := strings.ToLower(r.Cell(c)); r.Endless(c) || cell == "unlimited" || cell == "infinite" || cell == "partition_limit" {
		return 0
	}
	return max(r.Duration(c), 0)
}

// start leaves the clock as it was: a logged start must not change how other times count.
func (r *row) start(c table.Column) *float64 {
	if r.Missing(c) {
		return nil
	}
	before := r.clock
	start := r.time(c)
	r.clock = before
	switch {
	case start < r.job.Submit:
		r.Fail(c, fmt.Errorf("%.40q is before the submission", r.Cell(c)))
	case start > r.job.Submit+tenYears && !r.strict && r.clock.dated && math.Abs(r.job.Submit) <= 86400:
		r.unusable = "its submission is on the first day of 1970, which stands for none"
	case start > r.job.Submit+tenYears:
		r.Fail(c, fmt.Errorf("%.40q is over ten years after the submission", r.Cell(c)))
	}
	return &start
}

func (r *row) restart(c table.Column) *env.Restart {
	switch {
	case r.Missing(c):
		return nil
	case r.Endless(c):
		return new(env.Restart(math.Inf(1)))
	}
	return new(env.Restart(r.Duration(c)))
}

// optionalNotes says which optional cells were dropped, and what the jobs lack that a
// log should have. It drops limits that cannot be what they seem.
func (r *reader) optionalNotes(t *Trace) (notes []string) {
	for _, o := range r.optional {
		if o.unread > 0 {
			notes = append(notes, fmt.Sprintf("dropped the %s of %s, the first at %v", o.name, plural(o.unread, "job"), o.fault))
		}
	}
	notes = append(notes, r.unitNotes()...)
	anonymous := countJobs(t.Jobs, func(job *env.Job) bool { return job.User == "" })
	if anonymous > 0 && (r.reads("user") || !r.strict) {
		notes = append(notes, "no user is named for "+plural(anonymous, "job")+r.howToAdd("user"))
	}
	if r.reads("limit") || !r.strict {
		notes = append(notes, r.checkLimits(t)...)
	}
	return notes
}

// howToAdd returns advice, to end a note with, if the file has no column for the field.
func (r *reader) howToAdd(name string) string {
	switch {
	case r.reads(name):
		return ""
	case r.format == &slurm:
		first, _, _ := strings.Cut(slurm.columns[name], "|")
		return "; add " + first + " to sacct's -o"
	case len(r.unused) > 0 && r.format == &roost:
		return "; --columns " + name + "=COLUMN reads one"
	}
	return ""
}

func countJobs(jobs []env.Job, holds func(*env.Job) bool) (n int) {
	for i := range jobs {
		if holds(&jobs[i]) {
			n++
		}
	}
	return n
}
