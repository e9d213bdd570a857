package trainer

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/schedule"
)

// An EstimateScore says how close one kind of estimate came to the true run times, as
// each job first started.
type EstimateScore struct {
	// Source is "learned" or "limit". Where only some jobs have a limit, "learned, with a limit"
	// scores the learned estimates on just those.
	Source string `json:"source"`
	Jobs   int    `json:"jobs"`
	// MedianError is the factor, at least 1, within which half of the estimates lie.
	// MeanLogError is the mean of |ln(estimate / truth)|, which feels the large misses too.
	MedianError  float64 `json:"median_error"`
	MeanLogError float64 `json:"mean_log_error"`
	// Coverage is the share of run times within the estimate's range, and Above the share
	// beyond its top. A learned range aims at 0.8 and 0.1. A limit's runs from 0 to the limit.
	Coverage float64 `json:"coverage"`
	Above    float64 `json:"above"`
}

// limitGrace is how long, in seconds, a job may run past its limit and count, for every kind of
// estimate, as ended at the limit. Logs hold jobs that take some minutes to be killed.
const limitGrace = 300

// A guess is an estimate beside the truth, in seconds.
type guess struct{ truth, estimate, low, high float64 }

func scoreEstimates(jobs []schedule.Job) (scores []EstimateScore) {
	var learned, learnedOfLimited, limits []guess
	for _, job := range jobs {
		if job.Outcome == "running" { // the log ended first, so nobody knows its run time
			continue
		}
		seen := job.Stretches[0].Seen
		low, high := seen.Spread()
		g := guess{job.Ideal, seen.Ideal, low * seen.Ideal, high * seen.Ideal}
		if job.Limited() {
			ran := cmp.Or(job.Duration, job.Ideal) // a limit was set for the GPUs on which the job really ran
			if ran > job.Limit && ran <= job.Limit+limitGrace {
				ran, g.truth = job.Limit, g.truth*job.Limit/ran
			}
			learnedOfLimited, limits = append(learnedOfLimited, g), append(limits, guess{ran, job.Limit, 0, job.Limit})
		}
		learned = append(learned, g)
	}
	if len(learned) == 0 {
		return nil
	}
	scores = append(scores, scoreGuesses("learned", learned))
	if len(limits) == 0 {
		return scores
	}
	if len(limits) < len(learned) {
		scores = append(scores, scoreGuesses("learned, with a limit", learnedOfLimited))
	}
	return append(scores, scoreGuesses("limit", limits))
}

func scoreGuesses(source string, guesses []guess) EstimateScore {
	var errs []float64
	var within, above float64
	for _, g := range guesses {
		errs = append(errs, math.Abs(math.Log(g.estimate/g.truth)))
		if g.truth > g.high+env.Tolerance {
			above++
		} else if g.truth >= g.low-env.Tolerance {
			within++
		}
	}
	slices.Sort(errs)
	n := float64(len(guesses))
	return EstimateScore{
		Source: source, Jobs: len(guesses), Coverage: within / n, Above: above / n,
		MedianError: math.Exp(stat.Quantile(0.5, stat.Empirical, errs, nil)), MeanLogError: stat.Mean(errs, nil),
	}
}
