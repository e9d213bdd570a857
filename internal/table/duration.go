package table

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const minute, hour, day = 60, 3600, 86400

// Unit returns the seconds in the named unit of time.
func Unit(name string) (seconds float64, ok bool) {
	switch strings.ToLower(name) {
	case "ms", "msec", "millisecond", "milliseconds":
		return 0.001, true
	case "s", "sec", "secs", "second", "seconds":
		return 1, true
	case "m", "min", "mins", "minute", "minutes":
		return minute, true
	case "h", "hr", "hrs", "hour", "hours":
		return hour, true
	case "d", "day", "days":
		return day, true
	case "w", "week", "weeks":
		return 7 * day, true
	}
	return 0, false
}

// inSeconds divides for units below a second, which is exact where multiplying
// by 0.001 is not.
func inSeconds(value, unit float64) float64 {
	if unit > 0 && unit < 1 {
		return value / (1 / unit)
	}
	return value * cmp.Or(unit, 1)
}

var (
	// 1-02:03:04 from Slurm, "1 day, 2:03:04" from Python, 26:03:04 from a spreadsheet.
	clockDuration = regexp.MustCompile(`^(?:(\d+)(?:-| ?d(?:ays?)?,? ?))?(\d+):([0-5]\d)(?::([0-5]\d))?([.,]\d+)?$`)
	// One term of 1h30m or "1 hour, 30 minutes".
	durationTerm = regexp.MustCompile(`^(\d[\d.,]*)[\s\p{Zs}]*([a-z]+)[\s\p{Zs},]*`)
	isoDuration  = regexp.MustCompile(`^p((?:[\d.,]+[wd])*)(?:t((?:[\d.,]+[hms])+))?$`)
)

// Duration reads a length of time that is in no table, as a cell would be. A bare number is in seconds.
func Duration(text string) (float64, error) { return new(Table).duration(text, 1) }

func (t *Table) duration(cell string, unit float64) (float64, error) {
	value, err := t.number(cell)
	if !errors.Is(err, errSpelling) {
		return inSeconds(value, unit), err
	}
	text := strings.ToLower(cell)
	if parts := clockDuration.FindStringSubmatch(text); parts != nil {
		return clockSeconds(parts, unit)
	}
	if parts := isoDuration.FindStringSubmatch(text); parts != nil {
		text = parts[1] + parts[2]
	}
	for seconds := 0.0; ; {
		term := durationTerm.FindStringSubmatch(text)
		if term == nil {
			break
		}
		termUnit, known := Unit(term[2])
		if !known {
			break
		}
		value, err = t.number(term[1])
		if err != nil {
			return 0, err
		}
		seconds += inSeconds(value, termUnit)
		text = text[len(term[0]):]
		if text == "" {
			return seconds, nil
		}
	}
	return 0, fmt.Errorf("%.40q %w a number or a duration such as 1:30:00 or 90 min", cell, errSpelling)
}

func clockSeconds(parts []string, unit float64) (float64, error) {
	days, first, second, third, fraction := parts[1], parts[2], parts[3], parts[4], parts[5]
	seconds := digits(days)*day + digits(fraction)
	switch {
	case third != "":
		return seconds + digits(first)*hour + digits(second)*minute + digits(third), nil
	case fraction != "" || days == "" && unit == minute:
		return seconds + digits(first)*minute + digits(second), nil
	case days != "" || unit == hour:
		return seconds + digits(first)*hour + digits(second)*minute, nil
	}
	return 0, wholeFile{fmt.Errorf("%q may start with hours or minutes; say which with --columns FIELD=COLUMN:h or FIELD=COLUMN:min", parts[0])}
}

// digits reads what a pattern has matched as a number. An empty match is 0.
func digits(match string) float64 {
	value, _ := strconv.ParseFloat(strings.Replace(match, ",", ".", 1), 64)
	return value
}
