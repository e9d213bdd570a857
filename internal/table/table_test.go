package table

import (
	"bytes"
	"encoding/csv"
	"io"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// parse reads the table under the first line that has a column called "a".
func parse(r io.Reader, locale Locale) (*Table, error) {
	file, err := Read(r, "f", locale)
	if err != nil {
		return nil, err
	}
	header, err := file.Find(func(line Line) bool { return Key(line.Cells[0]) == "a" })
	if err != nil {
		return nil, err
	}
	return file.Below(header)
}

// cells returns the rows as "a/b a/b", or the first error.
func cells(r io.Reader) string {
	t, err := parse(r, Locale{})
	if err != nil {
		return err.Error()
	}
	var rows []string
	for row := range t.Rows() {
		if row.Err() != nil {
			return row.Err().Error()
		}
		rows = append(rows, row.Text(Column{Number: 1})+"/"+row.Text(Column{Number: 2}))
	}
	return strings.Join(rows, " ")
}

func TestRows(t *testing.T) {
	for text, want := range map[string]string{
		"a,b\nx,1\ny,2":                              "x/1 y/2",
		"a;b\r\nx;1\r\n\r\n;\r\ny;2\r\n":             "x/1 y/2",
		"a\tb\rx\t1\ry\r":                            "x/1 y/",
		"Jobs, by day\n\nA | B |\n--|--|\nx | 1 |\n": "x/1",
		"a,b\nx,1\n\ufeffA,B\ny,2":                   "x/1 y/2",
		"a,b\n# note\n#x,1\n```":                     "#x/1",
		"a,b\nx,1\ny,2\nTotal,3":                     "x/1 y/2",
		"a,b\nx,1\ny,2\nTotal,4":                     "x/1 y/2 Total/4",
		"a,b\n \"x,\"\"y\"\"\" , 1\n5\" disk,2":      `x,"y"/1 5" disk/2`,
		"a,b\n\"x\n\ny\",\"1\n2\"\nz,3":              "x\n\ny/1\n2 z/3",
		"a|b\n\"x|1\ny\"|2":                          `"x/1 y"/2`,
		"a,b\n\"x,1\ny,2":                            "f:2: a quote opens on this line and does not close at the end of a cell",
		"a,b\n\"x,1\n\"y\",2":                        "f:2: a quote opens on this line and does not close at the end of a cell",
		"a,b\n\"x\ny\",1\n\nz":                       "f:5: the row has cells for only 1 of 2 columns",
		"a,b\nx,1,5":                                 "f:2: the row has 3 cells for 2 columns; put quotes around a cell that holds ','",
		"a,b\nx,1,\ny,2":                             "f:2: the row has 3 cells for 2 columns; put quotes around a cell that holds ','",
		"a,b\nx,1,\ny,2,":                            "x/1 y/2",
		"a,b\nx,1\nb,a\n2,y":                         "f:3: a second header begins here, with other columns than the first; keep such tables in separate files",
		"a" + strings.Repeat(",b", 1000):             "f:1: the line has 1001 columns, and the limit is 1000",
		strings.Repeat("title\n", 99) + "a,b\nx,1":   "x/1",
		strings.Repeat("title\n", 100) + "a,b\nx,1":  "f:101: the table begins here, past the limit of 99 lines above it; remove them",
		"\n\n": "f: the file is empty",
	} {
		if got := cells(strings.NewReader(text)); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

// endless repeats its text for ever.
type endless string

func (e endless) Read(p []byte) (n int, _ error) {
	for n+len(e) <= len(p) || n == 0 {
		n += copy(p[n:], e)
	}
	return n, nil
}

func TestLimitsStopEndlessInput(t *testing.T) {
	for _, c := range []struct{ start, repeat, want string }{
		{"a,b\n", "x", "f:2: the line is longer than the limit of 1 MB"},
		{"a,b\n\"", "x\n", "f:2: a quote opens"},
		{"a,b\n", "x\n", "limit of 10 million rows"},
	} {
		if got := cells(io.MultiReader(strings.NewReader(c.start), endless(c.repeat))); !strings.Contains(got, c.want) {
			t.Errorf("got %.100q, want %q", got, c.want)
		}
	}
}

// first reads the first row's second cell, in a table of the given cells.
func first(t *testing.T, column string, locale Locale, read func(*Row, Column) float64) (float64, error) {
	t.Helper()
	table, err := parse(strings.NewReader("a;b\nx;"+strings.ReplaceAll(column, " & ", "\nx;")), locale)
	if err != nil {
		return 0, err
	}
	for row := range table.Rows() {
		value := read(row, Column{Number: 2})
		return value, row.Err()
	}
	return 0, io.EOF
}

func instant(r *Row, c Column) float64 {
	seconds, _ := r.Time(c)
	return seconds
}

func TestSpellings(t *testing.T) {
	const february1 = 1706745600 // 2024
	for _, c := range []struct {
		read  func(*Row, Column) float64
		want  float64
		cells []string
	}{
		{(*Row).Number, 1234.5, []string{"1234.5", "1234,5", "1,234.5", "1.234,5", "1\u00a0234,5", "1'234.5", "1.2345E+03", "１２３４.５"}},
		{(*Row).Number, 1234, []string{"1,234 & 2.5", "1.234 & 2,5", "1,234 & 1,000,000", "1 234"}},
		{(*Row).Number, 1.234, []string{"1,234 & 0,500", "1.234 & 0.5"}},
		{(*Row).Duration, 5400, []string{"5400", "1:30:00", "0-01:30:00", "0-01:30", "90:00.0", "1h30m", "1,5 h", "90 min", "1 hour, 30 minutes", "PT1H30M", "0 days 01:30:00"}},
		{(*Row).Duration, 93784, []string{"1-02:03:04", "26:03:04", "1 day, 2:03:04", "P1DT2H3M4S", "1d 2h 3m 4s"}},
		{instant, february1, []string{"2024-02-01", "1 Feb 2024", "01-FEB-24", "February 1, 2024", "1.2.2024", "2/1/2024 12:00 AM & 2/13/2024"}},
		{instant, february1 + 13.5*3600, []string{
			"2024-02-01T13:30:00", "2024-02-01 13:30", "2024/02/01 1:30:00 pm", "2024-02-01T13:30:00.000Z", "2024-02-01T19:00:00+05:30",
			"2024-02-01 08:30:00 -0500", "2024-02-01 14:30:00+01", "2024-02-01 13:30:00 UTC", "Thu Feb  1 13:30:00 2024",
			"Thu, 01 Feb 2024 13:30:00 GMT", "01/02/2024 13:30 & 13/02/2024", "2/1/24 13:30 & 2/13/24",
		}},
	} {
		for _, cell := range c.cells {
			if got, err := first(t, cell, Locale{}, c.read); got != c.want || err != nil {
				t.Errorf("%q gives %v, %v; want %v", cell, got, err, c.want)
			}
		}
	}
}

func TestAmbiguityNamesTheLineAndTheFlag(t *testing.T) {
	for _, c := range []struct {
		cell, flag string
		locale     Locale
		want       float64
	}{
		{"1,234", "--decimal", Locale{Decimal: "comma"}, 1.234},
		{"1.234", "--decimal", Locale{Decimal: "comma"}, 1234},
		{"1,234 & 2.5 & 2,5", "--decimal", Locale{Decimal: "point"}, 1234},
		{"01/02/1970", "--dates", Locale{Dates: "mdy"}, 86400},
		{"02/01/1970 & 13/01/1970 & 01/13/1970", "--dates", Locale{Dates: "dmy"}, 86400},
	} {
		if _, err := first(t, c.cell, Locale{}, instant); err == nil || !strings.HasPrefix(err.Error(), "f:2: b: ") || !strings.Contains(err.Error(), c.flag) {
			t.Errorf("%q gives %v, want %s", c.cell, err, c.flag)
		}
		if got, err := first(t, c.cell, c.locale, instant); got != c.want || err != nil {
			t.Errorf("%q with %v gives %v, %v", c.cell, c.locale, got, err)
		}
	}
}

func TestNonsenseIsRefused(t *testing.T) {
	for _, cell := range []string{
		"NaN", "inf", "1e999", "0x10", "1,23,4", "#DIV/0!", "about 5", "5 apples", "1:30", "1:75:00", ".", "P",
		"2024-02-30", "2024-02-01 25:00", "2024-02-01 13:30 CET", "2024-02-01 13:30:75",
	} {
		if got, err := first(t, cell, Locale{}, instant); err == nil {
			t.Errorf("%q gives %v", cell, got)
		}
	}
}

func TestEscapedTextIsNoFormulaAndReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[-=+@' \t",\nx]{0,6}x`).Draw(t, "text")
		cell := Escape(text)
		if strings.ContainsAny(cell[:1], "=+-@\t") {
			t.Fatalf("%q would run", cell)
		}
		var file bytes.Buffer
		if err := csv.NewWriter(&file).WriteAll([][]string{{"a", "b"}, {cell, "1"}}); err != nil {
			t.Fatal(err)
		}
		if got := cells(&file); got != text+"/1" {
			t.Fatalf("%q reads back as %q", text, got)
		}
	})
}

// Whatever a cell is read as, it is a number, or an error that names its line.
func FuzzCell(f *testing.F) {
	for _, cell := range []string{"1.234,5", "1-02:03:04", "PT1H", "1h 30m", "2/13/24 1:30 PM", "Thu, 01 Feb 2024 13:30:00 +0100"} {
		f.Add(cell)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		table := New("f", []string{"a", "b"})
		if err := table.Append(2, "x", cell); err != nil {
			t.Fatal(err)
		}
		for _, read := range []func(*Row, Column) float64{(*Row).Number, (*Row).Duration, instant} {
			for row := range table.Rows() {
				value, err := read(row, Column{Number: 2}), row.Err()
				if math.IsNaN(value) || err != nil && !strings.HasPrefix(err.Error(), "f:2: b: ") {
					t.Fatalf("%q gives %v, %v", cell, value, err)
				}
			}
		}
	})
}
