package trainer

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/roost/roost/internal/schedule"
)

// A Difference is one cost minus another, on the same jobs.
type Difference struct {
	Mean float64 `json:"mean"`
	// Interval is Student's 95% interval, over episodes. A single episode has one from
	// its weeks, or nil if they are too few.
	Interval *[2]float64 `json:"interval_95,omitempty"`
	// Weeks counts those behind the interval; 0 if it is over episodes.
	Weeks int `json:"weeks,omitempty"`
}

const (
	// Load follows the calendar's week, so weeks are the shortest parts of a log that are alike.
	week = 7 * 86400
	// With fewer, nothing shows how far one week hangs on the last.
	fewestWeeks = 4
)

func costDifference(ours, theirs []outcome, jctWeight float64) Difference {
	differences := make([]float64, len(ours))
	for i := range ours {
		differences[i] = ours[i].Cost - theirs[i].Cost
	}
	d := meanDifference(differences)
	if len(ours) > 1 {
		return d
	}
	if parts := weeklyParts(schedule.Jobs(ours[0].Schedule), schedule.Jobs(theirs[0].Schedule), jctWeight); len(parts) >= fewestWeeks {
		half := serialHalfWidth(parts)
		d.Interval, d.Weeks = &[2]float64{d.Mean - half, d.Mean + half}, len(parts)
	}
	return d
}

func meanDifference(differences []float64) Difference {
	d := Difference{Mean: stat.Mean(differences, nil)}
	if n := float64(len(differences)); n > 1 {
		half := halfWidth(stat.StdDev(differences, nil), n)
		d.Interval = &[2]float64{d.Mean - half, d.Mean + half}
	}
	return d
}

// halfWidth is that of the 95% interval of a mean of n independent values.
func halfWidth(deviation, n float64) float64 {
	return distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975) * deviation / math.Sqrt(n)
}

// weeklyParts returns, for each week in which jobs were submitted, how far those jobs move the
// difference in cost from what a week of their amount usually adds. The cost is a sum of two
// ratios, and these are its linear terms, scaled so that their mean has the error of the whole.
func weeklyParts(ours, theirs []schedule.Job, jctWeight float64) []float64 {
	var late, weights, delay, ideals []float64
	current := math.Inf(-1)
	for i, job := range ours {
		if number := math.Floor((job.Submit - ours[0].Submit) / week); number > current {
			current = number
			late, weights, delay, ideals = append(late, 0), append(weights, 0), append(delay, 0), append(ideals, 0)
		}
		w := len(late) - 1
		if job.Late(job.End) {
			late[w] += job.Weight
		}
		if job.Late(theirs[i].End) {
			late[w] -= job.Weight
		}
		weights[w] += job.Weight
		delay[w] += job.Weight * (job.End - theirs[i].End)
		ideals[w] += job.Weight * job.Ideal
	}
	parts := make([]float64, len(late))
	addRatio := func(factor float64, above, below []float64) {
		ratio, usual := floats.Sum(above)/floats.Sum(below), stat.Mean(below, nil)
		for w := range parts {
			parts[w] += factor * (above[w] - ratio*below[w]) / usual
		}
	}
	addRatio(1, late, weights)
	addRatio(jctWeight, delay, ideals)
	return parts
}

// serialHalfWidth is [halfWidth] for a series whose mean is 0 and in which each value hangs on
// the one before, as a week inherits a queue. It counts them as fewer by their lag-one correlation.
func serialHalfWidth(series []float64) float64 {
	n, squares := float64(len(series)), floats.Dot(series, series)
	if squares == 0 {
		return 0
	}
	r := floats.Dot(series[1:], series[:len(series)-1]) / squares
	r = min(max(r+(1+3*r)/n, 0), 1) // a short series understates it by about that much
	return halfWidth(math.Sqrt(squares/(n-1)), max(n*(1-r)/(1+r), 2))
}
