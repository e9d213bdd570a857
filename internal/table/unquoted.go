package table

import (
	"fmt"
	"slices"
	"strings"
)

// A Shape is what is known of a column's cells, in a table whose writer never quotes.
type Shape struct {
	// Free is for text that may hold separators and line breaks.
	Free bool
	// Fits tells the column's cells from others. Nil accepts any.
	Fits func(cell string) bool
}

// Mend puts together the rows and cells that free text has cut apart, going by the shape of each column.
// A row that it cannot make sense of stays as it is, and gets its fault from [Table.Rows].
func (t *Table) Mend(shapes []Shape) {
	// Commas stand unquoted in too many cells, so a table that has them between its cells must quote.
	if t.separator == ',' || !slices.ContainsFunc(shapes, func(s Shape) bool { return s.Free }) {
		return
	}
	t.joinLines(shapes)
	doubtful, firstLine := 0, 0
	for i, r := range t.records {
		if t.count(r) <= len(shapes) {
			continue
		}
		cells, _ := split(nil, r.text, t.separator)
		early, late := t.align(cells, shapes, true), t.align(cells, shapes, false)
		if early == nil || !sameWhereShaped(early, late, shapes) {
			continue
		}
		t.records[i].text = t.join(late)
		if !slices.Equal(early, late) {
			doubtful++
			if doubtful == 1 {
				firstLine = r.line
			}
		}
	}
	if doubtful > 0 {
		t.Notes = append(t.Notes, fmt.Sprintf("could not tell which text holds a %q in %d of the rows, the first on line %d; names there may be cut wrongly",
			t.separator, doubtful, firstLine))
	}
}

// count returns the number of a record's cells.
func (t *Table) count(r record) int {
	if !strings.Contains(r.text, `"`) {
		return 1 + strings.Count(r.text, string(t.separator))
	}
	t.scratch, _ = split(t.scratch[:0], r.text, t.separator)
	return len(t.scratch)
}

// joinLines adds each line that does not begin a row to the row above, if that may go on.
func (t *Table) joinLines(shapes []Shape) {
	rows, joined, firstLine := t.records[:0], 0, 0
	for i := 0; i < len(t.records); {
		row := t.records[i]
		lines, cells, size := []string{row.text}, t.count(row), len(row.text)
		for i++; i < len(t.records) && size < MaxLine && !t.beginsRow(t.records[i], shapes); i++ {
			next := t.records[i]
			if cells >= len(shapes) && !shapes[len(shapes)-1].Free && t.whole(strings.Join(lines, "\n"), shapes) {
				break
			}
			lines, cells, size = append(lines, next.text), cells+t.count(next)-1, size+len(next.text)
			joined++
			if joined == 1 {
				firstLine = next.line
			}
		}
		rows = append(rows, record{row.line, strings.Join(lines, "\n")})
	}
	t.records = rows
	if joined > 0 {
		t.Notes = append(t.Notes, fmt.Sprintf("took %d of the lines for text that goes on from the row above, the first being line %d", joined, firstLine))
	}
}

// beginsRow goes by the first column that has a shape, so that a damaged row is not taken for text.
func (t *Table) beginsRow(r record, shapes []Shape) bool {
	if t.count(r) == len(shapes) {
		return true // nearly every line
	}
	cells, _ := split(nil, r.text, t.separator)
	first := slices.IndexFunc(shapes, func(s Shape) bool { return s.Fits != nil && !s.Fits("") })
	return first < 0 || len(cells) > first+1 && shapes[first].Fits(cells[first]) || t.isHeader(cells) || t.whole(r.text, shapes)
}

func (t *Table) whole(text string, shapes []Shape) bool {
	cells, _ := split(nil, text, t.separator)
	return t.align(cells, shapes, true) != nil
}

// align gives the cells that are too many to free columns, as early in the row or as late
// as leaves every other cell fitting its shape. It returns nil if there is no such way.
func (t *Table) align(cells []string, shapes []Shape, early bool) []string {
	extra := len(cells) - len(shapes)
	if extra < 0 || extra > maxColumns {
		return nil
	}
	// ends[c][taken] says whether the row can be finished from column c, with so many of the extra cells taken before it.
	ends := make([][]bool, len(shapes)+1)
	ends[len(shapes)] = append(make([]bool, extra), true)
	for c, shape := range slices.Backward(shapes) {
		ends[c] = make([]bool, extra+1)
		for taken := extra; taken >= 0; taken-- {
			ends[c][taken] = ends[c+1][taken] && (shape.Fits == nil || shape.Fits(cells[c+taken])) || shape.Free && taken < extra && ends[c][taken+1]
		}
	}
	if !ends[0][0] {
		return nil
	}
	aligned, taken := make([]string, len(shapes)), 0
	for c, shape := range shapes {
		first := c + taken
		for shape.Free && taken < extra && ends[c][taken+1] && (early || !ends[c+1][taken]) {
			taken++
		}
		aligned[c] = strings.Join(cells[first:c+taken+1], string(t.separator))
	}
	return aligned
}

func sameWhereShaped(a, b []string, shapes []Shape) bool {
	for c, shape := range shapes {
		if shape.Fits != nil && a[c] != b[c] {
			return false
		}
	}
	return true
}
