package trace

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/table"
)

// zeroDeadline stands for a deadline at time 0, since in a Job 0 means none.
// It is below the microsecond to which times are rounded, so no job meets it by accident.
const zeroDeadline = 1e-9

// A field is one of env.Job's, and a column of Roost's CSV.
type field struct {
	name  string // its JSON tag, so that files and requests agree
	index int
	// optional says that it is one of optionalFields.
	optional bool
}

// liveField says how far a job on a live cluster has got. In a trace each has all its work before it.
const liveField = "progress"

var fields = func() (all []field) {
	for f := range reflect.TypeFor[env.Job]().Fields() {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); f.IsExported() && name != liveField {
			all = append(all, field{name, f.Index[0], slices.Contains(optionalFields, name)})
		}
	}
	return all
}()

func (f field) of(job *env.Job) reflect.Value { return reflect.ValueOf(job).Elem().Field(f.index) }

// read sets the field from the cell in column c.
func (f field) read(r *row, c table.Column) {
	switch to := f.of(r.job).Addr().Interface().(type) {
	case *string:
		switch to {
		case &r.job.Name:
			*to = r.Text(c)
		case &r.job.User, &r.job.Account:
			*to = r.word(c)
		case &r.job.Outcome:
			*to = r.outcome(c)
		default:
			*to = r.Label(c)
		}
	case *env.Sync:
		*to = env.Sync(strings.ToLower(r.Label(c)))
	case *int:
		if to == &r.job.GPUs {
			r.readGPUs(c)
		} else {
			*to = r.Int(c)
		}
	case *bool:
		*to = r.Bool(c)
	case *float64:
		switch to {
		case &r.job.Submit:
			*to = r.submit(c)
		case &r.job.Deadline:
			*to = r.deadline(c)
		case &r.job.Duration:
			*to = r.Duration(c)
		case &r.job.Limit:
			*to = r.limit(c)
		default:
			*to = r.Number(c)
		}
	case **float64:
		*to = r.start(c)
	case **env.Restart:
		*to = r.restart(c)
	case *[]string:
		*to = items(r.Label(c))
	case *[]int:
		for _, item := range items(r.Text(c)) {
			size, err := strconv.Atoi(item)
			if err != nil {
				r.Fail(c, fmt.Errorf("%.40q is not a whole number", item))
			}
			*to = append(*to, size)
		}
	case *[]float64:
		for _, item := range items(r.Text(c)) {
			*to = append(*to, r.NumberIn(c, item))
		}
	case *map[string]float64:
		if to == &r.job.Resources {
			*to = readResources(r.Row, c)
		} else {
			*to = readPairs(r.Row, c, "one TYPE=SECONDS for each type, as in a100=60|v100=90")
		}
	}
}

// readGPUs lets a log give parts of a GPU, and none.
func (r *row) readGPUs(c table.Column) {
	if r.strict {
		r.Need(c, "the number of GPUs")
		r.job.GPUs = r.Int(c)
		return
	}
	gpus := r.Number(c)
	if gpus > 1 && gpus != math.Trunc(gpus) {
		r.remark("rounded up to whole GPUs for %s")
	}
	r.setGPUs(gpus)
}

// setGPUs makes a fraction of less than one GPU, and rounds more up.
func (r *row) setGPUs(gpus float64) {
	const rounding = 1e-9 // seven sevenths are one
	r.job.GPUs = int(math.Ceil(max(min(gpus, math.MaxInt32), math.MinInt32) - rounding))
	if gpus > 0 && gpus < 1-rounding {
		r.share = gpus
	}
}

// items cuts a list that has bars between its items.
func items(cell string) (list []string) {
	for item := range strings.SplitSeq(cell, "|") {
		item = strings.TrimSpace(item)
		if item != "" {
			list = append(list, item)
		}
	}
	return list
}

func readResources(r *table.Row, c table.Column) map[string]float64 {
	if r.Missing(c) {
		return nil
	}
	return readPairs(r, c, "one NAME=AMOUNT for each resource, as in cpu=8|memory=64")
}

// readPairs reads KEY=NUMBER|…, which form describes for a message.
func readPairs(r *table.Row, c table.Column, form string) (pairs map[string]float64) {
	for _, item := range items(r.Label(c)) {
		key, value, _ := strings.Cut(item, "=")
		key = strings.TrimSpace(key)
		if _, repeated := pairs[key]; repeated || key == "" || value == "" {
			r.Fail(c, fmt.Errorf("%.40q is not %s", r.Cell(c), form))
		}
		if pairs == nil {
			pairs = map[string]float64{}
		}
		pairs[key] = r.NumberIn(c, value)
	}
	return pairs
}

// cell returns the field as read reads it.
func (f field) cell(job *env.Job) (string, error) {
	value := f.of(job)
	switch {
	case f.name == "deadline" && job.Deadline == zeroDeadline, f.name == "submit" && job.Submit == 0:
		return "0", nil
	case value.IsZero():
		return "", nil
	}
	var list []string
	switch value := value.Interface().(type) {
	case float64:
		return exact(value), nil
	case *float64:
		return exact(*value), nil
	case *env.Restart:
		if value.Never() {
			return "never", nil
		}
		return exact(float64(*value)), nil
	case int:
		return strconv.Itoa(value), nil
	case []string:
		list = value
	case []int:
		for _, number := range value {
			list = append(list, strconv.Itoa(number))
		}
	case []float64:
		for _, number := range value {
			list = append(list, exact(number))
		}
	case map[string]float64:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if strings.Contains(key, "=") {
				return "", fmt.Errorf("%s: %q holds an equals sign, which separates a name from its number", f.name, key)
			}
			name := key
			if key == "" || !table.Keeps(key) || key != table.Label(key) { // it could read back as another
				name = strconv.QuoteToASCII(key)
			}
			list = append(list, name+"="+exact(value[key]))
		}
	default:
		text := fmt.Sprint(value)
		if f.name == "job" && !table.Keeps(text) { // it could read back as another's
			text = strconv.QuoteToASCII(text)
		}
		return table.Escape(text), nil
	}
	if at := slices.IndexFunc(list, func(item string) bool { return strings.Contains(item, "|") }); at >= 0 {
		return "", fmt.Errorf("%s: %q holds a bar, which separates the items of a list", f.name, list[at])
	}
	return table.Escape(strings.Join(list, "|")), nil
}

// exact returns the shortest digits that read back as the same number.
func exact(value float64) string {
	if size := math.Abs(value); size < 1e-6 || size > 1e21 {
		return strconv.FormatFloat(value, 'g', -1, 64)
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}
