package scorer

import (
	"errors"
	"fmt"
	"slices"
)

// A Selection picks columns from rows of features, by name. It is not safe for concurrent use.
type Selection struct {
	offered int    // columns in a row
	spans   []span // in the order wanted
	picked  []float32
}

// A span is a range of neighbouring columns, which one copy moves. A network
// from before a feature was added needs two.
type span struct{ from, to int }

// Select finds each wanted feature among the offered ones. Its error names the first that is absent.
func Select(wanted, offered []string) (*Selection, error) {
	if len(wanted) == 0 {
		return nil, errors.New("no feature is named")
	}
	s := &Selection{offered: len(offered)}
	for i, name := range wanted {
		column, last := slices.Index(offered, name), len(s.spans)-1
		switch {
		case column < 0:
			return nil, fmt.Errorf("feature %d is %.40q, which this release of Roost does not compute", i, name)
		case last >= 0 && s.spans[last].to == column:
			s.spans[last].to++
		default:
			s.spans = append(s.spans, span{column, column + 1})
		}
	}
	return s, nil
}

// Pick returns the wanted columns of rows, which lie one after another. The result
// is valid until the next call, and is rows itself if all are wanted in their order.
// Its memory is sized by the capacity of rows, so a reused buffer costs one allocation.
func (s *Selection) Pick(rows []float32) []float32 {
	if len(s.spans) == 1 && s.spans[0] == (span{0, s.offered}) {
		return rows
	}
	picked := slices.Grow(s.picked[:0], cap(rows))
	for ; len(rows) > 0; rows = rows[s.offered:] {
		for _, span := range s.spans {
			picked = append(picked, rows[span.from:span.to]...)
		}
	}
	s.picked = picked
	return picked
}
