package table

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A product is a column that is worked out from others, such as "percent*workers/100".
type product struct {
	name    string
	factors []factor
}

// A factor is a column, or else a number.
type factor struct {
	divides bool
	name    string
	column  Column
	number  float64
}

var factorText = regexp.MustCompile(`[*/]?[^*/]*`)

func factorsOf(formula string) (factors []factor) {
	for _, text := range factorText.FindAllString(formula, -1) {
		f := factor{divides: strings.HasPrefix(text, "/"), name: strings.TrimSpace(strings.TrimLeft(text, "*/"))}
		if number, err := strconv.ParseFloat(f.name, 64); err == nil && number > 0 && !math.IsInf(number, 0) {
			f.name, f.number = "", number
		}
		factors = append(factors, f)
	}
	return factors
}

// Factors returns the names of the columns in a formula, which joins them and numbers above 0 by * and /.
func Factors(formula string) (names []string) {
	for _, f := range factorsOf(formula) {
		if f.number == 0 {
			names = append(names, f.name)
		}
	}
	return names
}

// Product adds a column whose cells are worked out by a formula; see [Factors]. A
// cell is empty if that of a factor is missing. The unit is that of the first factor that has one.
func (t *Table) Product(formula string) (Column, error) {
	p, unit := product{formula, factorsOf(formula)}, 0.0
	for i, f := range slices.Backward(p.factors) {
		if f.number > 0 {
			continue
		}
		c, err := t.Column(f.name)
		if err != nil {
			return Column{}, err
		}
		if !c.Present() {
			return Column{}, fmt.Errorf("%s: the header has no column %.60q", t.name, f.name)
		}
		p.factors[i].column = c
		if c.Unit != 0 {
			unit = c.Unit
		}
	}
	t.products = append(t.products, p)
	return Column{len(t.Header) + len(t.products), unit}, nil
}

// multiply appends the cells of the table's products.
func (r *Row) multiply() {
	for _, p := range r.table.products {
		r.cells = append(r.cells, r.cellOf(p))
	}
}

func (r *Row) cellOf(p product) string {
	value := 1.0
	for _, f := range p.factors {
		if f.column.Present() {
			if r.Missing(f.column) {
				return ""
			}
			f.number = r.Number(f.column)
		}
		switch {
		case f.number < 0 && value < 0: // as where a log has -1 for what it does not know
			r.Fail(f.column, errors.New("two of the factors are negative"))
		case !f.divides:
			value *= f.number
		case f.number == 0:
			r.Fail(f.column, errors.New("nothing can be divided by 0"))
		default:
			value /= f.number
		}
	}
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 15, 64), 64) // so that 30 × 0.1 is 3
	cell := strconv.FormatFloat(value, 'f', -1, 64)
	if strings.Contains(cell, ".") {
		cell += "000" // three decimals alone could pass for grouped thousands
	}
	return cell
}
