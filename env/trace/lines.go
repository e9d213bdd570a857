package trace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/roost/roost/internal/table"
)

// A lineLog declares a log that is no table, but has a record on each line.
type lineLog struct {
	format *format
	// begins matches the start of such a file.
	begins *regexp.Regexp
	header []string
	// cells cuts a line, or returns nil if it is no record of a job. It adds to ignored the keys that have no column.
	cells func(line string, ignored map[string]bool) []string
}

var lineLogs = []lineLog{swfLog, pbsLog}

func (l lineLog) read(text io.Reader, path string) (*table.Table, error) {
	t, ignored, number := table.New(path, l.header), map[string]bool{}, 0
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, table.MaxLine)
	lines.Split(table.ScanLines)
	for lines.Scan() {
		number++
		if cells := l.cells(strings.Trim(lines.Text(), " \t\ufeff"), ignored); cells != nil {
			if err := t.Append(number, cells...); err != nil {
				return nil, err
			}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("%s:%d: the line is longer than the limit of 1 MB", path, number+1)
	case err != nil:
		return nil, fmt.Errorf("%s:%d: %w", path, number+1, err)
	}
	if len(ignored) > 0 {
		t.Notes = append(t.Notes, table.Ignored(slices.Sorted(maps.Keys(ignored))))
	}
	return t, nil
}
