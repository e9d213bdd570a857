// Package table reads delimited text as people save it: any separator and line
// end, a title above the header, padding, blank rows, and numbers, dates and
// durations in their common spellings. Where a spelling has two meanings, the
// rest of the file decides; failing that, it is an error.
//
// Reading takes two steps, since only the caller knows its header by sight:
// [Read] takes in the first lines, and [File.Below] or [File.From] the rows.
package table

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Limits on a table, far above real use. Each turns a wrong or damaged file into an error before it
// fills the memory.
const (
	MaxRows    = 10_000_000
	MaxLine    = 1 << 20 // bytes
	maxText    = 4 << 30 // bytes
	maxTitle   = 100     // lines among which the header must stand
	maxColumns = 1000
	maxName    = 200 // bytes of a column's name that count
)

// A Line is one of a file's first lines, cut at one separator.
type Line struct {
	Number    int
	Cells     []string
	separator byte
	index     int // in File.head
}

// Has reports whether a cell of the line is one of the names, as [Key] compares them.
func (l Line) Has(names ...string) bool {
	return slices.ContainsFunc(l.Cells, func(cell string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return Key(name) == Key(cell) })
	})
}

// A File is a table whose header has not been chosen yet.
type File struct {
	name    string
	locale  Locale
	scanner *bufio.Scanner
	lines   int      // scanned so far
	bytes   int64    // scanned so far
	head    []record // scanned, and not yet part of a table
}

// A record is one row's text. It is cut into cells only on use, which keeps a
// table little larger than its file.
type record struct {
	line int
	text string
}

// Read takes in the first lines of r, which holds UTF-8. Errors start with name.
func Read(r io.Reader, name string, locale Locale) (*File, error) {
	if err := locale.validate(); err != nil {
		return nil, err
	}
	f := &File{name: name, locale: locale, scanner: bufio.NewScanner(r)}
	f.scanner.Buffer(nil, MaxLine+len("\r\n"))
	f.scanner.Split(ScanLines)
	for len(f.head) < maxTitle {
		next, err := f.scan()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		f.head = append(f.head, next)
	}
	if len(f.head) == 0 {
		return nil, fmt.Errorf("%s: the file is empty", name)
	}
	return f, nil
}

// ScanLines is bufio.ScanLines that also ends a line at a lone carriage return.
func ScanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	switch {
	case end < 0 && atEOF && len(data) > 0:
		return len(data), data, nil
	case end < 0, data[end] == '\r' && end+1 == len(data) && !atEOF:
		return 0, nil, nil
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	}
	return end + 1, data[:end], nil
}

// scan returns the next line that is not empty.
func (f *File) scan() (record, error) {
	for f.scanner.Scan() && f.scanner.Err() == nil {
		f.lines++
		f.bytes += int64(len(f.scanner.Bytes())) + 1
		if f.bytes > maxText {
			return record{}, fmt.Errorf("%s:%d: the table passes the limit of %d GiB", f.name, f.lines, maxText>>30)
		}
		if len(f.scanner.Bytes()) > 0 {
			return record{f.lines, f.scanner.Text()}, nil
		}
	}
	switch err := f.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return record{}, fmt.Errorf("%s:%d: the line is longer than the limit of 1 MB", f.name, f.lines+1)
	case err != nil:
		return record{}, fmt.Errorf("%s:%d: %w", f.name, f.lines+1, err)
	}
	return record{}, io.EOF
}

// Head returns each of the first lines, once for every separator that cuts it.
// A line's likeliest separator, the one that gives most cells, comes first.
func (f *File) Head() []Line {
	var lines []Line
	for index, r := range f.head {
		lines = append(lines, slices.DeleteFunc(cuts(r, index), func(l Line) bool { return len(l.Cells) > maxColumns })...)
	}
	return lines
}

func cuts(r record, index int) (lines []Line) {
	for _, separator := range []byte(",;\t|") {
		if cells, _ := split(nil, r.text, separator); len(cells) > 1 {
			lines = append(lines, Line{r.line, cells, separator, index})
		}
	}
	slices.SortStableFunc(lines, func(a, b Line) int { return len(b.Cells) - len(a.Cells) })
	return lines
}

// ErrNoHeader says that no line is the one that was looked for, and that no limit is to blame.
var ErrNoHeader = errors.New("no header")

// Find returns the first line of Head that is wanted. After an error the file cannot be read.
func (f *File) Find(wanted func(Line) bool) (Line, error) {
	head := f.Head()
	if at := slices.IndexFunc(head, wanted); at >= 0 {
		return head[at], nil
	}
	for _, r := range f.head {
		if lines := cuts(r, 0); len(lines) > 0 && len(lines[0].Cells) > maxColumns {
			return Line{}, fmt.Errorf("%s:%d: the line has %d columns, and the limit is %d", f.name, r.line, len(lines[0].Cells), maxColumns)
		}
	}
	// Look a little further, only to say what is wrong.
	for start := f.bytes; f.bytes < start+MaxLine; {
		r, err := f.scan()
		if err != nil {
			break
		}
		if slices.ContainsFunc(cuts(r, 0), wanted) {
			return Line{}, fmt.Errorf("%s:%d: the table begins here, past the limit of %d lines above it; remove them", f.name, r.line, maxTitle-1)
		}
	}
	return Line{}, ErrNoHeader
}

// Below reads the table whose header is the given line of Head.
func (f *File) Below(header Line) (*Table, error) {
	t := New(f.name, header.Cells)
	t.noteTitle(f.head[:header.index])
	f.head = f.head[header.index+1:]
	return t, f.fill(t, header.separator)
}

// From reads a table that has no header. Its columns get the given names, and
// row is a line of Head that belongs to it.
func (f *File) From(row Line, names []string) (*Table, error) {
	first := row.index
	// A broken row above must get its error, not pass for a title.
	for ; first > 0; first-- {
		above, _ := split(nil, f.head[first-1].text, row.separator)
		if filled := slices.DeleteFunc(above, func(cell string) bool { return cell == "" }); len(filled) <= len(names)/2 {
			break
		}
	}
	t := New(f.name, names)
	t.noteTitle(f.head[:first])
	f.head = f.head[first:]
	return t, f.fill(t, row.separator)
}

// noteTitle needs no note for comments, which cannot be rows.
func (t *Table) noteTitle(title []record) {
	for _, line := range title {
		t.Title = append(t.Title, line.text)
	}
	if slices.ContainsFunc(t.Title, func(line string) bool { return !strings.HasPrefix(line, "#") }) {
		t.Notes = append(t.Notes, fmt.Sprintf("took the text down to line %d for a title", title[len(title)-1].line))
	}
}

func (f *File) fill(t *Table, separator byte) error {
	t.separator, t.locale = separator, f.locale
	for {
		next, err := f.nextRecord(separator)
		if errors.Is(err, io.EOF) {
			t.dropTotals()
			return nil
		}
		if err == nil {
			err = t.add(next)
		}
		if err != nil {
			return err
		}
	}
}

func (f *File) nextLine() (record, error) {
	if len(f.head) == 0 {
		return f.scan()
	}
	next := f.head[0]
	f.head = f.head[1:]
	return next, nil
}

// nextRecord joins the lines of a row that has a line break inside quotes.
func (f *File) nextRecord(separator byte) (record, error) {
	first, err := f.nextLine()
	if err != nil || !endsInQuotes(first.text, separator) {
		return first, err
	}
	text := []byte(first.text)
	for last := first; len(text) <= MaxLine; {
		next, err := f.nextLine()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return record{}, err
		}
		text = append(append(text, strings.Repeat("\n", next.line-last.line)...), next.text...)
		last = next
		if _, rest, closed := unquote(`"` + next.text); closed {
			if !atCellEnd(rest, separator) {
				break
			}
			if !endsInQuotes(rest, separator) {
				return record{first.line, string(text)}, nil
			}
		}
	}
	return record{}, fmt.Errorf("%s:%d: a quote opens on this line and does not close at the end of a cell", f.name, first.line)
}
