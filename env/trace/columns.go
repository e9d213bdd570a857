package trace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/roost/roost/internal/table"
)

// sources returns where each role is: what --columns names, and else what the format does.
func (r *reader) sources(l layout) map[string]source {
	sources := map[string]source{}
	for role, names := range r.format.columns {
		sources[role] = source{name: names}
	}
	// A table may give the work in several ways; the one that was asked for counts.
	has := func(role string) bool { return r.named[role] || hasColumn(r.table.Header, sources[role].name) }
	if r.named["steps"] || r.named["duration"] || r.named["run_times"] || r.named["end"] && has("start") {
		delete(sources, "steps")
		delete(sources, "duration")
		delete(sources, "run_times")
	}
	// With gpus=nodes, the column does not also list a job's nodes. But no job can do without
	// its times and size, and its name may well be its model too.
	for field, from := range l.named {
		for _, f := range fields {
			needed := slices.Contains([]string{"job", "submit", "gpus", "steps", "duration", "run_times"}, f.name)
			alike := f.name == "model" && (field == "job" || field == "name")
			if !needed && !alike && !f.optional && hasColumn(append(table.Factors(from.name), from.name), sources[f.name].name) {
				delete(sources, f.name)
			}
		}
	}
	maps.Copy(sources, l.named)
	return sources
}

func (r *reader) findColumns(l layout) error {
	r.named, r.columns = map[string]bool{}, map[string]table.Column{}
	for _, field := range slices.Sorted(maps.Keys(l.named)) {
		if name, lacks := l.named[field].lacking(r.table.Header); lacks {
			return fmt.Errorf("%s: --columns %s=%s names %q, and the columns of this format are %s",
				r.trace.path, field, l.named[field].name, name, strings.Join(r.table.Header, ", "))
		}
		r.named[field] = true
	}
	sources := r.sources(l)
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
	r.unused = r.table.Others(slices.Collect(maps.Values(r.columns))...)

	has := func(role string) bool { return r.column(role).Present() }
	timed := has("start") && has("end")
	r.strict = r.format == &roost && r.options.Columns == "" && !timed || r.format.forScheduler
	if r.format.reusesNames || r.format == &roost && !r.strict {
		r.repeats, r.submissions = map[string]int{}, map[submission]*run{}
	}
	var lack string
	switch {
	case !has("submit"):
		lack = "the table has no times: no column says when a job was submitted (submit)"
	case r.format.selfContained:
		return nil
	case !has("gpus") && !r.format.countsGPUs:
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
	if err == nil && !c.Present() && r.named[role] {
		c, err = r.table.Product(from.name)
	}
	c.Unit = cmp.Or(from.unit, c.Unit, r.format.units[role], r.format.unit)
	return c, err
}

// unitNotes names the columns of times whose titles end as "runtime_min" does. That may be a
// unit or a minimum, so only brackets or --columns give one.
func (r *reader) unitNotes() (notes []string) {
	for _, field := range []string{"submit", "start", "end", "deadline", "duration", "limit", "restart"} {
		c := r.column(field)
		if !c.Present() || c.Number > len(r.table.Header) || c.Unit != 0 {
			continue
		}
		title := r.table.Header[c.Number-1]
		ending := title[strings.LastIndexAny(title, "_-. ")+1:]
		if seconds, ok := table.Unit(ending); ok && seconds != 1 {
			notes = append(notes, fmt.Sprintf("took the numbers of %.60q for seconds; if they are in %s, give --columns %s=COLUMN:%[2]s", title, ending, field))
		}
	}
	return notes
}

// cellOf returns the column that gives a field in this row.
func (r *row) cellOf(field string) table.Column {
	c := r.column(field)
	for _, role := range r.format.standIns[field] {
		if r.Missing(c) && !r.named[field] {
			c = r.column(role)
		}
	}
	return c
}
