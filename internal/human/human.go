// Package human spells figures for people to read.
package human

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Duration spells seconds in the unit that suits them, such as "31 min" or "2.5 h".
func Duration(seconds float64) string {
	switch size := math.Abs(seconds); { // a request may need a hundred thousand, for which fmt is slow
	case size < 120:
		return strconv.FormatFloat(seconds, 'f', 0, 64) + " s"
	case size < 2*3600:
		return strconv.FormatFloat(seconds/60, 'f', 0, 64) + " min"
	case size < 100*3600:
		return strconv.FormatFloat(seconds/3600, 'f', 1, 64) + " h"
	}
	return strconv.FormatFloat(seconds/86400, 'f', 1, 64) + " d"
}

// Percent spells part as a share of whole, or "-" if whole is zero.
func Percent(part, whole int) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole))
}

// Some quotes the first few of a list of names, and counts the rest.
func Some(names []string) string {
	const shown = 5 // these fit in a line
	var quoted []string
	for _, name := range names[:min(len(names), shown)] {
		quoted = append(quoted, fmt.Sprintf("%.40q", name))
	}
	text := strings.Join(quoted, ", ")
	if len(names) > shown {
		text += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return text
}

// Count spells a number of things, such as "1 job" or "2 jobs".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Cost spells a cost to three places. What rounds to zero gets no minus.
func Cost(cost float64) string {
	if text := fmt.Sprintf("%.3f", cost); text != "-0.000" {
		return text
	}
	return "0.000"
}

// Signed is [Cost] for a difference, which always has a sign.
func Signed(difference float64) string {
	text := Cost(difference)
	if text[0] != '-' {
		return "+" + text
	}
	return text
}
