package table

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// A Locale resolves spellings that have two meanings. Where a field is empty,
// the file's other cells decide.
type Locale struct {
	// Dates is "dmy" or "mdy": whether 01/02/2024 is in February or January.
	Dates string
	// Decimal is "point" or "comma": whether 1,234 is a thousand or about one.
	Decimal string
	// NoFlag is for a file that --decimal does not reach, so that errors do not offer it.
	NoFlag bool
}

const (
	dayFirst, monthFirst = "dmy", "mdy"
	point, comma         = "point", "comma"
)

func (l Locale) validate() error {
	if l.Dates != "" && l.Dates != dayFirst && l.Dates != monthFirst {
		return fmt.Errorf("--dates: %q is neither %s nor %s", l.Dates, dayFirst, monthFirst)
	}
	if l.Decimal != "" && l.Decimal != point && l.Decimal != comma {
		return fmt.Errorf("--decimal: %q is neither %s nor %s", l.Decimal, point, comma)
	}
	return nil
}

// errSpelling marks a cell that is not of the kind asked for at all, as opposed
// to one that is ambiguous or impossible.
var errSpelling = errors.New("is not")

var (
	withPoint = regexp.MustCompile(`^[-+]?(\d*|[1-9]\d{0,2}([, '’_]\d{3})+)(\.\d*)?([eE][-+]?\d+)?$`)
	withComma = regexp.MustCompile(`^[-+]?(\d*|[1-9]\d{0,2}([. '’_]\d{3})+)(,\d+)?([eE][-+]?\d+)?$`)
	ungroup   = strings.NewReplacer(" ", "", "'", "", "’", "", "_", "")
)

// plainNumber reads the numbers that mean the same in every locale, quickly.
func plainNumber(cell string) (float64, bool) {
	if cell == "" || strings.ContainsFunc(cell, func(r rune) bool { return (r < '0' || r > '9') && r != '.' }) {
		return 0, false
	}
	if dot := strings.IndexByte(cell, '.'); dot > 0 && dot <= 3 && len(cell) == dot+4 && cell[0] != '0' {
		return 0, false // 1.234 may be grouped thousands
	}
	value, err := strconv.ParseFloat(cell, 64)
	return value, err == nil
}

// readings returns what cell means with a decimal point and with a decimal
// comma, or NaN where it means nothing.
func readings(cell string) (byPoint, byComma float64) {
	cell = strings.ReplaceAll(norm.NFKC.String(cell), "−", "-")
	read := func(form *regexp.Regexp, group, mark string) float64 {
		if !form.MatchString(cell) {
			return math.NaN()
		}
		digits := strings.Replace(strings.ReplaceAll(ungroup.Replace(cell), group, ""), mark, ".", 1)
		value, err := strconv.ParseFloat(digits, 64)
		if err != nil {
			return math.NaN()
		}
		return value
	}
	return read(withPoint, ",", "."), read(withComma, ".", ",")
}

func (t *Table) number(cell string) (float64, error) {
	if value, ok := plainNumber(cell); ok {
		return value, nil
	}
	byPoint, byComma := readings(cell)
	switch {
	case math.IsNaN(byPoint) && math.IsNaN(byComma):
		return 0, fmt.Errorf("%.40q %w a number", cell, errSpelling)
	case math.IsNaN(byComma) || byPoint == byComma:
		return byPoint, nil
	case math.IsNaN(byPoint):
		return byComma, nil
	case t.locale.Decimal == "" && t.separator == ',' && strings.Contains(cell, "."):
		return byPoint, nil // plain CSV, as programs write it
	}
	if t.locale.Decimal == "" && !t.soughtDecimal {
		t.locale.Decimal, t.soughtDecimal = t.agreed(decimalOf), true
	}
	switch {
	case t.locale.Decimal == comma:
		return byComma, nil
	case t.locale.Decimal == point:
		return byPoint, nil
	case t.locale.NoFlag:
		return 0, fmt.Errorf("%q may be %v or %v; write it without grouped thousands, or with a fourth decimal", cell, byComma, byPoint)
	case strings.Contains(cell, ",") || t.separator == ';':
		return 0, wholeFile{fmt.Errorf("%q may be %v or %v; say which with --decimal comma or --decimal point", cell, byComma, byPoint)}
	case !t.notedDecimal:
		t.notedDecimal = true
		t.Notes = append(t.Notes, fmt.Sprintf("took the point in %s for a decimal point; if it groups thousands, give --decimal comma", cell))
	}
	return byPoint, nil
}

// decimalOf returns the decimal mark that cell proves, if any.
func decimalOf(cell string) string {
	if !strings.ContainsAny(cell, ".,") {
		return ""
	}
	switch byPoint, byComma := readings(cell); {
	case math.IsNaN(byPoint) == math.IsNaN(byComma):
		return ""
	case math.IsNaN(byPoint):
		return comma
	}
	return point
}

// agreed returns what all the cells that prove something agree on, or "".
func (t *Table) agreed(proves func(cell string) string) (verdict string) {
	var cells []string
	for _, r := range t.records {
		cells, _ = split(cells[:0], r.text, t.separator)
		for i, cell := range cells[:min(len(cells), len(t.isText))] {
			if t.isText[i] {
				continue
			}
			switch proof := proves(cell); {
			case verdict == "":
				verdict = proof
			case proof != "" && proof != verdict:
				return ""
			}
		}
	}
	return verdict
}
