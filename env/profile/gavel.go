package profile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Gavel's table (Narayanan et al., OSDI 2020) maps a GPU type to jobs, written
// as Python's tuples ('MODEL', GPUS). A job maps "null" to its steps per second
// alone, and each partner to the two jobs' steps per second together.
const (
	gavelAlone  = "null"
	gavelSpread = "_unconsolidated"
)

var gavelKey = regexp.MustCompile(`^\(\s*(?:u?'(.*)'|"(.*)")\s*,\s*(\d{1,9})\s*\)$`)

type gavelJob struct {
	model string
	gpus  int
}

// A gavelRow is one job's own speeds on one type.
type gavelRow struct {
	alone  float64
	beside map[gavelJob]float64
}

func readGavel(text []byte) (*Profile, error) {
	var file map[string]map[string]map[string]any
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, explainJSON(text, err)
	}
	var t Table
	for _, section := range slices.Sorted(maps.Keys(file)) {
		if err := t.addGavelSection(section, file[section]); err != nil {
			return nil, fmt.Errorf("%.200q: %w", section, err)
		}
	}
	p, err := New(t)
	if row, ok := errors.AsType[*rowError](err); ok {
		return nil, row.cause // the file has no such rows to count
	}
	return p, err
}

func explainJSON(text []byte, err error) error {
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d, byte %d: the JSON is broken: %w", line(syntax.Offset), syntax.Offset, err)
	}
	if kind, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("line %d, byte %d: this %s has no place in Gavel's table, and Roost's format needs the key %q",
			line(kind.Offset), kind.Offset, kind.Value, versionKey)
	}
	return err
}

func (t *Table) addGavelSection(section string, entries map[string]map[string]any) error {
	gpuType, spread := strings.CutSuffix(strings.ToLower(section), gavelSpread)
	var jobs []gavelJob
	rows, parsed := map[gavelJob]gavelRow{}, gavelKeys{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		job, err := parsed.job(key)
		if err != nil {
			return err
		}
		row, err := parsed.row(entries[key])
		if err != nil {
			return fmt.Errorf("%.200s: %w", key, err)
		}
		if spread && job.gpus == 1 {
			continue // repeats the figures for one node
		}
		speed := Speed{Model: job.model, Type: gpuType, GPUs: job.gpus, Spread: spread, Steps: row.alone}
		if err := speed.validate(); err != nil {
			return fmt.Errorf("%.200s: %w", key, err)
		}
		t.Speeds, jobs, rows[job] = append(t.Speeds, speed), append(jobs, job), row
	}
	if !spread { // a pair has one figure, wherever its GPUs are
		t.addGavelPairs(gpuType, jobs, rows)
	}
	return nil
}

func (t *Table) addGavelPairs(gpuType string, jobs []gavelJob, rows map[gavelJob]gavelRow) {
	for _, a := range jobs {
		start := len(t.Pairs)
		for b, speedA := range rows[a].beside {
			speedB, mutual := rows[b].beside[a]
			if !mutual || a.gpus != b.gpus || a.model > b.model {
				continue
			}
			pair := Pair{A: a.model, B: b.model, Type: gpuType, GPUs: a.gpus}
			if min(speedA, speedB, rows[a].alone, rows[b].alone) > 0 {
				// Noise makes some jobs look faster in company.
				pair.SpeedA, pair.SpeedB = min(1, speedA/rows[a].alone), min(1, speedB/rows[b].alone)
			} else if a.gpus > 1 {
				continue // zeros mean a failure on one GPU, but "not measured" for gangs
			}
			t.Pairs = append(t.Pairs, pair)
		}
		slices.SortFunc(t.Pairs[start:], func(x, y Pair) int { return strings.Compare(x.B, y.B) })
	}
}

// gavelKeys remembers parsed keys, since each recurs in every row.
type gavelKeys map[string]gavelJob

func (parsed gavelKeys) job(key string) (gavelJob, error) {
	if job, ok := parsed[key]; ok {
		return job, nil
	}
	match := gavelKey.FindStringSubmatch(key)
	if match == nil {
		return gavelJob{}, fmt.Errorf("the key %.200q is not ('MODEL', GPUS), as in Gavel's table", key)
	}
	gpus, _ := strconv.Atoi(match[3]) // the pattern admits only digits
	parsed[key] = gavelJob{match[1] + match[2], gpus}
	return parsed[key], nil
}

func (parsed gavelKeys) row(entry map[string]any) (gavelRow, error) {
	alone, ok := entry[gavelAlone].(float64)
	if !ok {
		return gavelRow{}, fmt.Errorf("%q must give the speed alone, as a number", gavelAlone)
	}
	row := gavelRow{alone, map[gavelJob]float64{}}
	for _, key := range slices.Sorted(maps.Keys(entry)) {
		if key == gavelAlone {
			continue
		}
		partner, err := parsed.job(key)
		if err != nil {
			return row, err
		}
		row.beside[partner], ok = ownSpeed(entry[key])
		if !ok {
			return row, fmt.Errorf("beside %.200s: a pair needs two speeds of 0 or more, as in [3.4, 28.5]", key)
		}
	}
	return row, nil
}

func ownSpeed(value any) (float64, bool) {
	speeds, _ := value.([]any)
	if len(speeds) != 2 {
		return 0, false
	}
	own, ownOK := speeds[0].(float64)
	partners, partnersOK := speeds[1].(float64)
	return own, ownOK && partnersOK && own >= 0 && partners >= 0
}
