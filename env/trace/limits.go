package trace

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/roost/roost/env"
)

const (
	// A job runs far past its limit if it takes this many times as long, and this many
	// seconds more. Real jobs pass theirs by a few minutes, while they are being killed.
	overrunFactor, overrunSlack = 2, 600
	// It takes this many such jobs to show that a whole column is wrong. Fewer may be
	// jobs whose end the log missed.
	enoughOverruns = 10
	// Slurm calls a job a runaway if its log missed the end. A job that has an end is taken for one only if
	// it ran this many times its limit, and this many seconds more, which no grace period explains.
	runawayFactor, runawaySlack = 10, 86400
	// A job that has no limit is taken for one if it has not ended after so many seconds: a year.
	longestRun = 365 * 86400
)

func farPastLimit(job *env.Job) bool {
	return job.Limit > 0 && job.Duration > max(overrunFactor*job.Limit, job.Limit+overrunSlack)
}

// dropRunaways leaves out the jobs whose end the log seems to have missed, since one of them can outweigh all others.
// Where most jobs run far past their limits, it is the limits that are wrong.
func (r *reader) dropRunaways(t *Trace) (notes []string) {
	given := countJobs(t.Jobs, func(job *env.Job) bool { return job.Limit > 0 })
	over := countJobs(t.Jobs, func(job *env.Job) bool { return farPastLimit(job) && !r.unended[job.Name] })
	runaway := func(job *env.Job) bool {
		switch unended := r.unended[job.Name]; {
		case !job.Limited() || 2*over > given:
			return unended && job.Duration > max(longestRun, job.Limit)
		case unended:
			return farPastLimit(job)
		}
		return job.Duration > max(runawayFactor*job.Limit, job.Limit+runawaySlack)
	}
	count := countJobs(t.Jobs, runaway)
	if count == 0 || count == len(t.Jobs) { // then there is nothing else to go by
		return nil
	}
	const mostNamed = 10
	var named []string
	t.Jobs = slices.DeleteFunc(t.Jobs, func(job env.Job) bool {
		if runaway(&job) && len(named) < mostNamed {
			how := fmt.Sprintf("running for %.0f days", job.Duration/86400)
			if job.Limited() {
				how = fmt.Sprintf("at %.0f times its limit", job.Duration/job.Limit)
			}
			named = append(named, fmt.Sprintf("job %.60s on line %d, %s", job.Name, t.lines[job.Name], how))
		}
		return runaway(&job)
	})
	return []string{fmt.Sprintf("left out %s whose end the log seems to have missed: %s", plural(count, "runaway job"), strings.Join(named, "; "))}
}

// checkLimits returns notes on limits that are missing or absurd. If most jobs run far
// past theirs, the column is in another unit or means something else, and it drops them all.
func (r *reader) checkLimits(t *Trace) (notes []string) {
	given := countJobs(t.Jobs, func(job *env.Job) bool { return job.Limit > 0 })
	if over := countJobs(t.Jobs, farPastLimit); over >= enoughOverruns && 2*over > given {
		for i := range t.Jobs {
			t.Jobs[i].Limit = 0
		}
		return []string{fmt.Sprintf("dropped all time limits, since %d of %d jobs run far past theirs; if they are minutes, give --columns limit=COLUMN:min", over, given)}
	}
	if given < len(t.Jobs) {
		notes = append(notes, "no time limit is given for "+plural(len(t.Jobs)-given, "job")+r.howToAdd("limit"))
	}
	for _, kind := range []struct {
		note  string
		holds func(*env.Job) bool
	}{
		{"a time limit under 30 s or over 90 days counts as none for %s, the first at %s", func(job *env.Job) bool { return job.Limit > 0 && !job.Limited() }},
		{"the run time is far past the time limit for %s, the first at %s", func(job *env.Job) bool { return job.Limited() && farPastLimit(job) }},
	} {
		if first := slices.IndexFunc(t.Jobs, func(job env.Job) bool { return kind.holds(&job) }); first >= 0 {
			notes = append(notes, fmt.Sprintf(kind.note, plural(countJobs(t.Jobs, kind.holds), "job"), t.Where(t.Jobs[first].Name)))
		}
	}
	return notes
}

// clipLimit keeps a limit true to a job whose work has been multiplied by factor. A
// shortened job uses the same share of its limit as before. A lengthened one keeps its
// limit if it still fits, since a job that failed at once would get one of years.
func clipLimit(job timed, factor float64) {
	switch {
	case !job.Limited():
	case factor < 1:
		job.Limit = math.Ceil(job.Limit * factor)
	default:
		job.Limit = max(job.Limit, math.Ceil(max(job.Duration, job.ideal)))
	}
}
