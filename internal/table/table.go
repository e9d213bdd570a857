package table

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A Table is rows under a header.
type Table struct {
	Header []string
	// Title is the lines above the header.
	Title []string
	// Notes say what was passed over or assumed.
	Notes []string

	name      string
	keys      []string // of the header
	isText    []bool   // columns that say nothing of the locale
	separator byte
	records   []record
	scratch   []string
	comments  int
	products  []product // columns beyond the header
	filled    []bool    // by column: whether Rows has come upon a cell with something in it

	locale                     Locale
	soughtDecimal, soughtOrder bool
	notedDecimal               bool
}

// New returns a table without rows. Errors start with name.
func New(name string, header []string) *Table {
	t := &Table{name: name, Header: header, separator: ',', isText: make([]bool, len(header)), filled: make([]bool, len(header))}
	for _, cell := range header {
		t.keys = append(t.keys, Key(cell))
	}
	return t
}

// Append adds a row that comes from the given line of some other kind of file.
func (t *Table) Append(line int, cells ...string) error {
	return t.add(record{line, t.join(cells)})
}

// join is the opposite of split.
func (t *Table) join(cells []string) string {
	quoted := make([]string, len(cells))
	for i, cell := range cells {
		quoted[i] = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
	}
	return strings.Join(quoted, string(t.separator))
}

func (t *Table) add(r record) error {
	switch {
	case t.passesOver(r):
	case len(t.records) == MaxRows:
		return fmt.Errorf("%s:%d: the table passes the limit of 10 million rows", t.name, r.line)
	default:
		t.records = append(t.records, r)
	}
	return nil
}

// passesOver finds blank rows, rules, comments, and the headers that joining
// files leaves among the rows.
func (t *Table) passesOver(r record) bool {
	first, _, _ := strings.Cut(r.text, string(t.separator))
	if first != "" && (unicode.IsLetter(rune(first[0])) || unicode.IsDigit(rune(first[0]))) &&
		first[0] < utf8.RuneSelf && !strings.EqualFold(trim(first), t.Header[0]) {
		return false // nearly every row, without cutting it up
	}
	t.scratch, _ = split(t.scratch[:0], r.text, t.separator)
	cells := t.scratch
	if len(cells) < len(t.keys) && (strings.HasPrefix(cells[0], "#") || strings.HasPrefix(cells[0], "```")) {
		t.comments++
		if t.comments == 1 {
			t.Notes = append(t.Notes, fmt.Sprintf("passed over comments, the first on line %d", r.line))
		}
		return true
	}
	filled := slices.ContainsFunc(cells, func(cell string) bool { return strings.Trim(cell, "-=:+") != "" })
	return !filled || slices.EqualFunc(cells, t.Header, strings.EqualFold)
}

// dropTotals removes a last row that is called a total and adds up its columns.
func (t *Table) dropTotals() {
	if t.Len() < 3 {
		return
	}
	last := t.records[t.Len()-1]
	totals, _ := split(nil, last.text, t.separator)
	if !slices.ContainsFunc(totals, func(cell string) bool {
		return slices.Contains([]string{"total", "totals", "grandtotal", "sum"}, Key(cell))
	}) {
		return
	}
	sums := make([]float64, len(totals))
	for _, r := range t.records[:t.Len()-1] {
		t.scratch, _ = split(t.scratch[:0], r.text, t.separator)
		for i, cell := range t.scratch[:min(len(sums), len(t.scratch))] {
			value, _ := t.number(cell) // text adds nothing
			sums[i] += value
		}
	}
	for i, cell := range totals {
		if total, _ := t.number(cell); total != 0 && math.Abs(total-sums[i]) > 1e-4*math.Abs(total) {
			return
		}
	}
	t.records = t.records[:t.Len()-1]
	t.Notes = append(t.Notes, fmt.Sprintf("passed over the totals on line %d", last.line))
}

// Len returns the number of rows.
func (t *Table) Len() int { return len(t.records) }

// Key returns the form in which names of columns compare: without case,
// spaces, punctuation or a unit of time in brackets.
func Key(name string) string {
	name, _ = cutUnit(name[:min(len(name), maxName)])
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKC.String(name))
}

// cutUnit splits a name such as "Run time (min)".
func cutUnit(name string) (bare string, seconds float64) {
	if open := strings.LastIndexAny(name, "(["); open > 0 {
		if seconds, ok := Unit(strings.Trim(name[open:], "()[] ")); ok {
			return name[:open], seconds
		}
	}
	return name, 0
}

// A Column is a place in every row. The zero Column is absent: its cells are empty.
type Column struct {
	// Number counts from 1.
	Number int
	// Unit is the seconds in one unit of a bare time or duration. Zero means
	// that nothing states it, and counts as 1.
	Unit float64
}

// Present reports whether the table has the column.
func (c Column) Present() bool { return c.Number > 0 }

// Column finds the first of the named columns that the table has. It is an
// error for that name to stand twice.
func (t *Table) Column(names ...string) (Column, error) {
	for _, name := range names {
		key := Key(name)
		index := slices.Index(t.keys, key)
		if index < 0 || key == "" {
			continue
		}
		if slices.Contains(t.keys[index+1:], key) {
			return Column{}, fmt.Errorf("%s: the header has the column %q twice", t.name, t.Header[index])
		}
		_, unit := cutUnit(t.Header[index])
		return Column{index + 1, unit}, nil
	}
	return Column{}, nil
}

// Name returns a column's title, or else its number.
func (t *Table) Name(c Column) string {
	switch {
	case c.Number > len(t.Header):
		return t.products[c.Number-len(t.Header)-1].name
	case t.Header[c.Number-1] == "":
		return fmt.Sprint("column ", c.Number)
	}
	return t.Header[c.Number-1]
}

// Others returns the columns beside the given ones and their factors. It leaves out those
// that have no title, unless Rows has found something in them.
func (t *Table) Others(read ...Column) (others []Column) {
	used := make([]bool, 1+len(t.Header)+len(t.products))
	for _, c := range read {
		used[c.Number] = true
	}
	for _, p := range t.products {
		for _, f := range p.factors {
			used[f.column.Number] = true
		}
	}
	for i, title := range t.Header {
		if !used[i+1] && (title != "" || t.filled[i]) {
			others = append(others, Column{Number: i + 1})
		}
	}
	return others
}

// NoteIgnored adds a note that names the [Table.Others], if there are any, and ends with the advice.
func (t *Table) NoteIgnored(advice string, read ...Column) {
	var names []string
	for _, c := range t.Others(read...) {
		names = append(names, t.Name(c))
	}
	if len(names) > 0 {
		t.Notes = append(t.Notes, Ignored(names)+"; "+advice)
	}
}

// Ignored words a note on columns, or on the keys that stand for them in another kind of file.
func Ignored(names []string) string {
	const most = 100 // more would fill a screen
	note := "ignored the columns " + fmt.Sprintf("%.2000q", strings.Join(names[:min(len(names), most)], ", "))
	if len(names) > most {
		note += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return note
}

// Rows yields every row, each valid until the next.
func (t *Table) Rows() iter.Seq[*Row] {
	return func(yield func(*Row) bool) {
		row, width := &Row{table: t}, t.width()
		for _, r := range t.records {
			row.Line, row.err = r.line, nil
			row.cells, _ = split(row.cells[:0], r.text, t.separator)
			row.fit(width)
			row.multiply()
			if !yield(row) {
				return
			}
		}
	}
}

// width returns the most cells that a row may have. A row with more than the header may have had a cell
// cut in two, even if the last is empty. Only if all rows have as many do they just end in separators.
func (t *Table) width() int {
	width := 0
	for _, r := range t.records {
		t.scratch, _ = split(t.scratch[:0], r.text, t.separator)
		if t.Len() == 1 || len(t.scratch) <= len(t.Header) || width > 0 && len(t.scratch) != width {
			return len(t.Header)
		}
		width = len(t.scratch)
	}
	const note = "every row has more cells than the header, and those beyond it are empty; check that no cell was cut in two"
	if width > 0 && !slices.Contains(t.Notes, note) {
		t.Notes = append(t.Notes, note)
	}
	return width
}
