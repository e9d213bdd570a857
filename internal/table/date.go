package table

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
)

var (
	clock = regexp.MustCompile(`(?:T| |^)(\d{1,2}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?([AP]M)? ?(?:Z|UTC|GMT)? ?(?:([-+])(\d\d?):?(\d\d)?)?(?: UTC)?`)
	// yearLast matches the dates that do not say whether day or month comes first.
	yearLast = regexp.MustCompile(`^(\d\d?)([/.-])(\d\d?)[/.-](\d{4}|\d\d)(?:$|[ ,T])`)
	weekday  = regexp.MustCompile(`^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]* `)
	spaced   = strings.NewReplacer("-", " ", "/", " ", ".", " ", ",", " ")
	// dateLayouts have a space wherever a date has any punctuation.
	dateLayouts = []string{
		"2006 1 2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2 Jan 06", "2006 Jan 2",
	}
)

// timestamp returns the seconds from 1970 to the date in cell.
func (t *Table) timestamp(cell string) (float64, error) {
	for _, layout := range [...]string{"2006-01-02T15:04:05", time.DateTime} { // quick, and nearly every file
		if at, err := time.Parse(layout, cell); err == nil {
			return float64(at.Unix()) + float64(at.Nanosecond())/1e9, nil
		}
	}
	date, seconds := cutClock(strings.ToUpper(norm.NFKC.String(cell)))
	layouts := dateLayouts
	if parts := yearLast.FindStringSubmatch(date); parts != nil {
		order, err := t.order(cell, parts)
		if err != nil {
			return 0, err
		}
		layouts = []string{"2 1 2006", "2 1 06"}
		if order == monthFirst {
			layouts = []string{"1 2 2006", "1 2 06"}
		}
	}
	words := weekday.ReplaceAllString(strings.Join(strings.Fields(spaced.Replace(date)), " "), "")
	for _, layout := range layouts {
		// "1234 5.6" and the like are not dates, whatever the layouts allow.
		if at, err := time.Parse(layout, words); err == nil && at.Year() >= 1900 {
			return float64(at.Unix()) + seconds, nil
		}
	}
	return 0, fmt.Errorf("%.40q %w a date", cell, errSpelling)
}

// cutClock takes the time of day out of text, and returns it in seconds from
// midnight UTC. An impossible one stays in, and so spoils the date.
func cutClock(text string) (date string, seconds float64) {
	parts := clock.FindStringSubmatch(text)
	if parts == nil {
		return text, 0
	}
	hours, half := digits(parts[1]), parts[4]
	switch {
	case hours > 24, half != "" && hours > 12:
		return text, 0
	case half == "AM" && hours == 12:
		hours = 0
	case half == "PM" && hours < 12:
		hours += 12
	}
	offset := digits(parts[6])*hour + digits(parts[7])*minute
	if parts[5] == "-" {
		offset = -offset
	}
	return strings.Replace(text, parts[0], " ", 1), hours*hour + digits(parts[2])*minute + digits(parts[3]) - offset
}

// order decides whether the day or the month comes first in cell, which
// yearLast has cut into parts.
func (t *Table) order(cell string, parts []string) (string, error) {
	if t.locale.Dates == "" && !t.soughtOrder {
		t.locale.Dates, t.soughtOrder = t.agreed(orderOf), true
	}
	switch {
	case t.locale.Dates != "":
		return t.locale.Dates, nil
	case parts[2] == "." || digits(parts[1]) == digits(parts[3]): // no country writes month.day.year
		return dayFirst, nil
	}
	return "", wholeFile{fmt.Errorf("the file does not show whether %.40q has the day or the month first; say which with --dates dmy or --dates mdy", cell)}
}

// orderOf returns the order that cell proves, if any.
func orderOf(cell string) string {
	switch parts := yearLast.FindStringSubmatch(cell); {
	case parts == nil:
		return ""
	case digits(parts[1]) > 12:
		return dayFirst
	case digits(parts[3]) > 12:
		return monthFirst
	}
	return ""
}
