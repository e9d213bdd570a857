package plan

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/internal/table"
)

var commentField = regexp.MustCompile(`(?i)(?:^|[\s,;])(model|deadline|restart)=([^\s,;]*)`)

// readComment takes what a user's comment says of a job, among any other words. It returns what it ignored, and why.
func readComment(job *env.Job, comment string, speeds *profile.Profile) (faults []string) {
	for _, field := range commentField.FindAllStringSubmatch(comment, -1) {
		key, value := strings.ToLower(field[1]), strings.Trim(field[2], `"'`)
		var err error
		switch key {
		case "model":
			job.Model = clip(value)
			if !speeds.Knows(job.Model) { // the name stays, for the trace and the estimates
				err = errors.New("is not in the profile, so it gets the speeds of a typical model")
			}
		case "deadline":
			job.Deadline, err = readDeadline(value, job.Submit)
		case "restart":
			job.Restart, err = readRestart(value)
		}
		if err != nil {
			faults = append(faults, fmt.Sprintf("%s=%.40s %v", key, value, err))
		}
	}
	return faults
}

func readLength(text string) (seconds float64, ok bool) {
	const longest = 10 * 365 * 86400 // more is a date or a slip
	seconds, err := table.Duration(text)
	return seconds, err == nil && seconds >= 0 && seconds <= longest
}

func readRestart(text string) (*env.Restart, error) {
	if strings.EqualFold(text, "never") {
		return new(env.Restart(math.Inf(1))), nil
	}
	if seconds, ok := readLength(text); ok {
		return new(env.Restart(seconds)), nil
	}
	return nil, errors.New("is ignored, as it is not a length of time such as 90s or 2m")
}

func readDeadline(text string, submit float64) (float64, error) {
	if seconds, ok := readLength(strings.TrimPrefix(text, "now+")); ok && seconds > 0 {
		return submit + seconds, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return float64(at.Unix()), nil
		}
	}
	return 0, errors.New("is ignored, as it is neither a time such as 2030-01-31T09:00 nor a time after submission such as 36h")
}

// clip bounds a user's text, which Slurm hardly does.
func clip(text string) string {
	const longest = 256
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}
