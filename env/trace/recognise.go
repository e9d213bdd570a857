package trace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/roost/roost/internal/table"
)

// A layout is what --columns says: one of the three fields, or none.
type layout struct {
	named    map[string]source // by field
	numbered map[int]string    // headers, by the column's number
	header   []string
}

// A source is the column that --columns names for a field, or a product of columns and numbers.
type source struct {
	name string
	unit float64
}

func parseColumns(spec string) (layout, error) {
	parts := strings.Split(strings.ReplaceAll(spec, "|", ","), ",")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	switch {
	case spec == "":
		return layout{}, nil
	case !strings.Contains(spec, "="):
		return layout{header: parts}, nil
	}
	l := layout{named: map[string]source{}, numbered: map[int]string{}}
	for _, part := range parts {
		field, column, _ := strings.Cut(part, "=")
		field, column = strings.ToLower(strings.TrimSpace(field)), strings.TrimSpace(column)
		if roost.columns[field] == "" || column == "" {
			return layout{}, fmt.Errorf("--columns: %q is not FIELD=COLUMN; the fields are %s",
				part, strings.Join(slices.Sorted(maps.Keys(roost.columns)), ", "))
		}
		from, header := source{name: column}, field
		if colon := strings.LastIndex(column, ":"); colon > 0 {
			if unit, ok := table.Unit(column[colon+1:]); ok {
				from, header = source{column[:colon], unit}, field+" ("+column[colon+1:]+")"
			}
		}
		number, err := strconv.Atoi(from.name)
		if _, twice := l.named[field]; twice || l.numbered[number] != "" {
			return layout{}, fmt.Errorf("--columns: %q names a field or a column for the second time", part)
		}
		if err == nil && number > 0 {
			l.numbered[number] = header
		} else {
			l.named[field] = from
		}
	}
	if len(l.named) > 0 && len(l.numbered) > 0 {
		return layout{}, fmt.Errorf("--columns: %q mixes names, for a table with a header, and numbers, for one without", spec)
	}
	return l, nil
}

var (
	startsAsJSON    = regexp.MustCompile(`^\s*(\{|\[\s*[{\]])`)
	startsAsObjects = regexp.MustCompile(`^\s*(---\s*)?apiVersion: `)
)

// recognise reads the table in text, and says which format it has.
func recognise(text io.Reader, path string, l layout, locale table.Locale) (*table.Table, *format, error) {
	const opening = 256 << 10 // bytes: enough to see past the comments with which a log may begin
	buffered := bufio.NewReaderSize(text, opening)
	start, _ := buffered.Peek(opening)
	if startsAsJSON.Match(start) {
		return readJSON(buffered, path)
	}
	if startsAsObjects.Match(start) {
		return nil, nil, fmt.Errorf("%s: Kubernetes objects are not read from YAML; dump pods with `kubectl get pods -A -o json`", path)
	}
	headless := l.header != nil || len(l.numbered) > 0
	for _, log := range lineLogs {
		if !headless && log.begins.Match(start) {
			t, err := log.read(buffered, path)
			return t, log.format, err
		}
	}
	file, err := table.Read(buffered, path, locale)
	if err != nil {
		return nil, nil, err
	}
	if headless {
		return l.withoutHeader(file, path)
	}
	line, err := file.Find(func(line table.Line) bool { return l.formatOf(line.Cells) != nil })
	if errors.Is(err, table.ErrNoHeader) {
		err = l.unknown(file.Head(), path)
	}
	if err != nil {
		return nil, nil, err
	}
	f := l.formatOf(line.Cells)
	if f.header != nil {
		t, err := file.From(line, f.header)
		return t, f, err
	}
	t, err := file.Below(line)
	return t, f, err
}

// lacking returns the name of a column that the source needs and the header lacks, if there is one.
func (s source) lacking(header []string) (name string, lacks bool) {
	if hasColumn(header, s.name) {
		return "", false
	}
	names := table.Factors(s.name)
	if at := slices.IndexFunc(names, func(name string) bool { return !hasColumn(header, name) }); at >= 0 {
		return names[at], true
	}
	return s.name, len(names) == 0
}

// formatOf returns the format of which cells are the header or a row, or nil.
func (l layout) formatOf(cells []string) *format {
	for _, from := range l.named {
		if _, lacks := from.lacking(cells); lacks {
			return nil
		}
	}
	for _, f := range formats {
		if f.fits(cells) {
			return f
		}
	}
	has := func(field string) bool { return l.named[field].name != "" || hasColumn(cells, field) }
	if has("submit") && has("gpus") {
		return &roost
	}
	return nil
}

func (l layout) withoutHeader(file *table.File, path string) (*table.Table, *format, error) {
	want := len(l.header)
	for number := range l.numbered {
		want = max(want, number)
	}
	row, err := file.Find(func(line table.Line) bool {
		return len(line.Cells) >= want && (l.header == nil || strings.Join(line.Cells[want:], "") == "")
	})
	if errors.Is(err, table.ErrNoHeader) {
		err = fmt.Errorf("%s: --columns is for rows of %d cells, and none of the first rows has that many", path, want)
		if head := file.Head(); len(head) > 0 {
			err = fmt.Errorf("%w; line %d has %d", err, head[0].Number, len(head[0].Cells))
		}
	}
	if err != nil {
		return nil, nil, err
	}
	header := l.header
	if header == nil {
		header = make([]string, len(row.Cells))
		for number, name := range l.numbered {
			header[number-1] = name
		}
	}
	t, err := file.From(row, header)
	if f := l.formatOf(header); f != nil {
		return t, f, err
	}
	return t, &roost, err
}

// unknown says, as closely as it can, why no line is a header.
func (l layout) unknown(head []table.Line, path string) error {
	const tableAdvice = "a trace is a table with commas, semicolons, tabs or bars between its cells (sacct needs -P, as in `" + sacctCommand + "`)"
	if len(head) == 0 {
		return fmt.Errorf("%s: no known format: %s", path, tableAdvice)
	}
	// A title is narrower than the table below it.
	line := slices.MaxFunc(head, func(a, b table.Line) int { return len(a.Cells) - len(b.Cells) })
	if at := slices.IndexFunc(head, func(other table.Line) bool { return 2*len(other.Cells) > len(line.Cells) }); at >= 0 {
		line = head[at]
	}
	place, cells := fmt.Sprintf("%s:%d", path, line.Number), line.Cells
	header := fmt.Sprintf("%.300q", strings.Join(cells, ", "))
	if slices.ContainsFunc(cells, startsWithDigit) {
		return fmt.Errorf("%s: the table has no header; name its %d columns with --columns NAME,NAME,…, or only some, as in --columns submit=2,gpus=4,duration=5 (sacct needs -P and its header)",
			place, len(cells))
	}
	for _, field := range slices.Sorted(maps.Keys(l.named)) {
		if name, lacks := l.named[field].lacking(cells); lacks {
			return fmt.Errorf("%s: --columns %s=%s names a column that is not in the header %s: %q", place, field, l.named[field].name, header, name)
		}
	}
	if hasColumn(cells, "JobID|JobIDRaw") && hasColumn(cells, "AllocCPUS|ExitCode|ElapsedRaw|NodeList|Partition|TRES_PER_NODE") {
		return fmt.Errorf("%s: no column counts GPUs; %s, or say where they are with --columns gpus=COLUMN", place, slurm.advice)
	}
	if isNodeList(cells) {
		return fmt.Errorf("%s: this is a list of nodes, for --cluster, and has no jobs or times", place)
	}
	var missing []string
	for _, field := range []string{"submit", "gpus"} {
		if l.named[field].name == "" && !hasColumn(cells, field) {
			missing = append(missing, field)
		}
	}
	return fmt.Errorf("%s: no known format: the header %s has no column for %s; map it as in --columns submit=COLUMN,gpus=COLUMN,duration=COLUMN",
		place, header, strings.Join(missing, " or "))
}
