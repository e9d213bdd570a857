package trace

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/roost/roost/env"
)

// finish puts the jobs in order and writes the notes.
func (r *reader) finish() (Trace, error) {
	t := r.trace
	if !r.format.selfContained { // which reads every column
		r.table.NoteIgnored("--columns FIELD=COLUMN reads one", slices.Collect(maps.Values(r.columns))...)
	}
	t.Notes = append(r.skipNotes(), r.table.Notes...)
	if len(t.Jobs) == 0 {
		return Trace{}, r.noJobs()
	}
	if !r.strict {
		t.Notes = append(t.Notes, r.dropRunaways(&t)...)
	}
	if running := countJobs(t.Jobs, func(job *env.Job) bool { return r.unended[job.Name] }); running > 0 {
		t.Notes = append(t.Notes, plural(running, "job")+" had not ended; the time so far counts as the run time")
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
	sortBySubmit(t.Jobs)
	if err := r.checkSerialDates(&t); err != nil && r.strict {
		t.Notes = append(t.Notes, err.Error()) // Roost's own format is always in seconds
	} else if err != nil {
		return Trace{}, err
	}
	if r.clock.dated {
		t.Origin = t.Jobs[0].Submit
	}
	t.Notes = append(t.Notes, r.clock.rebase(t.Jobs)...)
	if r.clock.dated {
		if err := validate(t.Jobs); err != nil {
			return Trace{}, fmt.Errorf("%s: counted from the first submission, %w", t.path, err)
		}
	}
	t.Notes = append(t.Notes, r.optionalNotes(&t)...)
	if r.format != &roost || !r.strict {
		t.Notes = append(t.Notes, assumptions(t.Jobs)...)
	}
	return t, nil
}

func (r *reader) skipNotes() (notes []string) {
	if r.faults > 0 {
		notes = append(notes, fmt.Sprintf("skipped %s that cannot be read, the first at %v", plural(r.faults, "row"), r.firstFault))
	}
	for _, s := range r.skipped {
		notes = append(notes, fmt.Sprintf("skipped %s, the first on line %d: %s", plural(s.count, "row"), s.line, s.text))
	}
	return notes
}

func (r *reader) noJobs() error {
	parts := slices.Concat([]string{r.trace.path + ": the trace has no jobs"}, r.skipNotes(), r.table.Notes)
	if r.format.ifNoGPUs != "" && !r.sawGPU && slices.ContainsFunc(r.skipped, func(h heading) bool { return h.text == noGPU }) {
		parts = append(parts, r.format.ifNoGPUs)
	}
	if r.format.ifNoJobs != "" {
		parts = append(parts, r.format.ifNoJobs)
	}
	return errors.New(strings.Join(parts, "; "))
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
