package table

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// A Row is one row of a table. Its methods give the zero value for an empty
// cell or a bad one; Err holds the first fault.
type Row struct {
	Line  int
	table *Table
	cells []string
	err   error
	// trying is set during Try.
	trying bool
}

// fit checks that the cells line up with the header, and leaves one for each column. Editors strip the tabs at a line's end.
func (r *Row) fit(width int) {
	header, separator := r.table.Header, r.table.separator
	common := min(len(r.cells), len(header))
	switch filled := func(cell string) bool { return cell != "" }; {
	case r.table.isHeader(r.cells):
		r.Fail(Column{}, wholeFile{errors.New("a second header begins here, with other columns than the first; keep such tables in separate files")})
	case len(r.cells) > width, slices.ContainsFunc(r.cells[common:], filled):
		r.Fail(Column{}, fmt.Errorf("the row has %d cells for %d columns; put quotes around a cell that holds %q", len(r.cells), len(header), separator))
	case slices.ContainsFunc(header[common:], filled) && separator != '\t':
		r.Fail(Column{}, fmt.Errorf("the row has cells for only %d of %d columns", len(r.cells), len(header)))
	}
	r.cells = r.cells[:common]
	for i, cell := range r.cells {
		r.table.filled[i] = r.table.filled[i] || cell != ""
	}
	for len(r.cells) < len(header) {
		r.cells = append(r.cells, "")
	}
}

// isHeader reports whether cells hold no number, and most are titles of the table's columns.
func (t *Table) isHeader(cells []string) bool {
	if slices.ContainsFunc(cells, func(cell string) bool { return cell != "" && cell[0] >= '0' && cell[0] <= '9' }) {
		return false
	}
	titles := 0
	for _, cell := range cells {
		if key := Key(cell); key != "" && slices.Contains(t.keys, key) {
			titles++
		}
	}
	return titles > 1 && 2*titles > min(len(cells), len(t.keys))
}

// A wholeFile fault shows in one row, and concerns all.
type wholeFile struct{ error }

// OfWholeFile reports whether a row's fault says that the file cannot be read as it is, as a date does
// that may be in either of two months. Skipping such rows would keep the wrong ones.
func OfWholeFile(fault error) bool { return errors.As(fault, new(wholeFile)) }

// Err returns the row's first fault, with its file, line and column.
func (r *Row) Err() error { return r.err }

// Fail records a fault in the given column, or in the whole row if that is
// absent. It does nothing if err is nil.
func (r *Row) Fail(c Column, err error) {
	if err == nil || r.err != nil {
		return
	}
	if c.Present() {
		err = fmt.Errorf("%.60s: %w", r.table.Name(c), err)
	}
	r.err = fmt.Errorf("%s:%d: %w", r.table.name, r.Line, err)
}

// Try calls read for cells that the caller can do without, and returns their fault in
// place of recording it. They remain evidence of the locale, as if nobody had read them.
func (r *Row) Try(read func()) (fault error) {
	before := r.err
	r.err, r.trying = nil, true
	read()
	fault, r.err, r.trying = r.err, before, false
	return fault
}

// Cell returns a cell as it stands, without padding.
func (r *Row) Cell(c Column) string {
	if !c.Present() || c.Number > len(r.cells) {
		return ""
	}
	return r.cells[c.Number-1]
}

// Missing reports whether a cell is empty, or holds a word for "no value".
func (r *Row) Missing(c Column) bool {
	cell := r.Cell(c)
	if cell == "" || cell[0] >= '0' && cell[0] <= '9' {
		return cell == ""
	}
	return slices.Contains([]string{"none", "unknown", "null", "n/a", "na", "-", `\n`}, strings.ToLower(cell))
}

// Endless reports whether a cell holds a word for a time that never comes.
func (r *Row) Endless(c Column) bool {
	return slices.Contains([]string{"inf", "+inf", "infinity", "∞", "never"}, strings.ToLower(r.Cell(c)))
}

// Text returns a cell as text, undoing Escape.
func (r *Row) Text(c Column) string {
	if c.Present() && c.Number <= len(r.table.isText) && !r.trying {
		r.table.isText[c.Number-1] = true
	}
	return strings.Clone(unescape(r.Cell(c))) // a clone lets go of the line
}

// Label returns text that must match a name elsewhere, with the differences
// that nobody can see taken out.
func (r *Row) Label(c Column) string { return plain(r.Text(c)) }

func plain(text string) string { return strings.ReplaceAll(norm.NFC.String(text), "\u00a0", " ") }

// Label returns what [Row.Label] makes of text that has lost its padding.
func Label(text string) string { return plain(trim(text)) }

// Number returns a cell as a finite number.
func (r *Row) Number(c Column) float64 {
	if r.Missing(c) {
		return 0
	}
	return r.NumberIn(c, r.Cell(c))
}

// NumberIn returns as a finite number a part of the cell in c, such as one item of a list.
func (r *Row) NumberIn(c Column, part string) float64 {
	value, err := r.table.number(trim(part))
	r.Fail(c, err)
	return value
}

// Int returns a cell as a whole number.
func (r *Row) Int(c Column) int {
	value := r.Number(c)
	switch {
	case value != math.Trunc(value):
		r.Fail(c, fmt.Errorf("%.40q is not a whole number", r.Cell(c)))
	case math.Abs(value) > math.MaxInt32:
		r.Fail(c, fmt.Errorf("%.40q is too large", r.Cell(c)))
	default:
		return int(value)
	}
	return 0
}

// Need records a fault if a cell is [Row.Missing], which says what it should give.
func (r *Row) Need(c Column, what string) {
	switch {
	case r.Cell(c) == "":
		r.Fail(c, errors.New("the cell is empty; give "+what))
	case r.Missing(c):
		r.Fail(c, fmt.Errorf("%q is no value; give %s", r.Cell(c), what))
	}
}

// Bool returns a cell as true or false.
func (r *Row) Bool(c Column) bool {
	switch cell := strings.ToLower(r.Cell(c)); {
	case slices.Contains([]string{"true", "t", "yes", "y", "1", "1.0"}, cell):
		return true
	case !r.Missing(c) && !slices.Contains([]string{"false", "f", "no", "n", "0", "0.0"}, cell):
		r.Fail(c, fmt.Errorf("%.40q is neither true nor false", r.Cell(c)))
	}
	return false
}

// Duration returns a cell as a length of time, in seconds.
func (r *Row) Duration(c Column) float64 {
	if r.Missing(c) {
		return 0
	}
	seconds, err := r.table.duration(r.Cell(c), c.Unit)
	r.Fail(c, err)
	return seconds
}

// Time returns a cell as a point in time, in seconds. If it is dated they count
// from 1970, in UTC where it names no zone.
func (r *Row) Time(c Column) (seconds float64, dated bool) {
	if r.Missing(c) {
		return 0, false
	}
	cell := r.Cell(c)
	if value, ok := plainNumber(cell); ok {
		return inSeconds(value, c.Unit), false
	}
	seconds, err := r.table.timestamp(cell)
	if !errors.Is(err, errSpelling) {
		r.Fail(c, err)
		return seconds, true
	}
	seconds, err = r.table.duration(cell, c.Unit)
	if errors.Is(err, errSpelling) {
		err = fmt.Errorf("%.40q is neither a number nor a date such as 2024-01-31 09:30:00", cell)
	}
	r.Fail(c, err)
	return seconds, false
}
