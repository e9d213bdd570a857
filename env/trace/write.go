package trace

import (
	"crypto/sha256"
	"encoding/csv"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/table"
)

// Write writes jobs as Roost's CSV, which Read gives back exactly. It has the
// columns job, submit, gpus and deadline, and of the rest those in use. Text
// that a spreadsheet would run as a formula gets an apostrophe in front. If a job
// has a priority, a line above the header states the format's version.
//
// Only text that no cell keeps is changed, and so that it stays apart from others: long names are shortened where a
// row would pass the limit of 1 MB, and a job's name that holds a carriage return or ends in a space is quoted as in Go.
func Write(w io.Writer, jobs []env.Job) error {
	var used []field
	var cells []string
	for _, f := range fields {
		inUse := slices.Contains([]string{"job", "submit", "gpus", "deadline"}, f.name)
		for i := 0; i < len(jobs) && !inUse; i++ {
			inUse = !f.of(&jobs[i]).IsZero()
		}
		if inUse {
			used, cells = append(used, f), append(cells, f.name)
		}
	}
	if slices.Contains(cells, "priority") {
		if _, err := fmt.Fprintf(w, "%s%d\n", versionTitle, latestVersion); err != nil {
			return err
		}
	}
	out := csv.NewWriter(w)
	err := out.Write(cells)
	for i := 0; i < len(jobs) && err == nil; i++ {
		if err := fillRow(cells, used, &jobs[i]); err != nil {
			return fmt.Errorf("job %.200q: %w", jobs[i].Name, err)
		}
		err = out.Write(cells)
	}
	out.Flush()
	return out.Error()
}

// fillRow sets the cells of a row that can be read back.
func fillRow(cells []string, used []field, job *env.Job) (err error) {
	for column, f := range used {
		cells[column], err = f.cell(job)
		if err != nil {
			return err
		}
	}
	if fitsALine(cells) {
		return nil
	}
	for column, f := range used {
		if f.of(job).Kind() == reflect.String {
			cells[column] = shorten(cells[column])
		}
	}
	if !fitsALine(cells) {
		return fmt.Errorf("its lists pass the limit of %d MB for a row", table.MaxLine>>20)
	}
	return nil
}

func fitsALine(cells []string) bool {
	size := 0
	for _, cell := range cells {
		size += len(cell) + strings.Count(cell, `"`) + len(`"",`)
	}
	return size <= table.MaxLine
}

// shorten keeps the start of a long name, and a hash by which it stays apart from others.
func shorten(name string) string {
	const longest = 1000 // bytes: five times the longest name in a profile
	if len(name) <= longest {
		return name
	}
	return fmt.Sprintf("%.100s…%.8x", name, sha256.Sum256([]byte(name)))
}
