package trainer

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/cost"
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

func costDifference(ours, theirs []outcome, objective env.Objective) Difference {
	differences := make([]float64, len(ours))
	for i := range ours {
		differences[i] = ours[i].Cost - theirs[i].Cost
	}
	d := meanDifference(differences)
	if len(ours) > 1 {
		return d
	}
	if parts := weeklyParts(schedule.Jobs(ours[0].Schedule), schedule.Jobs(theirs[0].Schedule), objective); len(parts) >= fewestWeeks {
		d.Interval, d.Weeks = around(d.Mean, serialHalfWidth(parts)), len(parts)
	}
	return d
}

func meanDifference(differences []float64) Difference {
	d := Difference{Mean: stat.Mean(differences, nil)}
	if n := float64(len(differences)); n > 1 {
		d.Interval = around(d.Mean, halfWidth(stat.StdErr(stat.StdDev(differences, nil), n), n-1))
	}
	return d
}

func around(mean, half float64) *[2]float64 { return &[2]float64{mean - half, mean + half} }

// halfWidth is that of Student's 95% interval.
func halfWidth(standardError, degreesOfFreedom float64) float64 {
	return distuv.StudentsT{Sigma: 1, Nu: degreesOfFreedom}.Quantile(0.975) * standardError
}

// weeklyParts returns, for each week in which jobs were submitted, how far those jobs move the
// difference in cost from what a week of their amount usually adds. The cost is a sum of
// ratios, and these are its linear terms, scaled so that their mean has the error of the whole.
func weeklyParts(ours, theirs []schedule.Job, o env.Objective) []float64 {
	return partsBy(func(i int) float64 { return math.Floor((ours[i].Submit - ours[0].Submit) / week) }, ours, theirs, o)
}

// partsBy is weeklyParts for any periods, given the number of each job's.
func partsBy(period func(job int) float64, ours, theirs []schedule.Job, o env.Objective) []float64 {
	var weeks [][2]cost.Sums
	current := math.Inf(-1)
	for i, job := range ours {
		if number := period(i); number > current {
			current, weeks = number, append(weeks, [2]cost.Sums{})
		}
		weeks[len(weeks)-1][0].Add(job.Fared())
		weeks[len(weeks)-1][1].Add(theirs[i].Fared())
	}
	parts := make([]float64, len(weeks))
	for _, term := range []func(s *cost.Sums) (above, below float64){
		func(s *cost.Sums) (_, _ float64) { return o.Deadlines*s.Late + o.Slowdown*s.BoundedSlowdown, s.Weight },
		func(s *cost.Sums) (_, _ float64) { return o.JCT*s.JCT + o.Tardiness*s.Tardiness, s.Ideal },
		func(s *cost.Sums) (_, _ float64) { return o.Energy * s.Energy, s.IdealEnergy },
	} {
		above, below := make([]float64, len(weeks)), make([]float64, len(weeks))
		for w := range weeks {
			other, _ := term(&weeks[w][1])
			above[w], below[w] = term(&weeks[w][0])
			above[w] -= other
		}
		if floats.Sum(below) == 0 {
			continue
		}
		ratio, usual := floats.Sum(above)/floats.Sum(below), stat.Mean(below, nil)
		for w := range parts {
			parts[w] += (above[w] - ratio*below[w]) / usual
		}
	}
	return parts
}

// serialHalfWidth is that of the 95% interval of the mean of a series in which values hang on
// those before, as a week inherits a queue. It takes the noise from the series' slowest
// cosines alone, as many as Lazarus, Lewis, Stock and Watson advise (2018).
func serialHalfWidth(series []float64) float64 {
	n, variance := float64(len(series)), 0.0
	cosines := math.Ceil(0.4 * math.Pow(n, 2.0/3))
	for j := 1.0; j <= cosines; j++ {
		amplitude := 0.0
		for i, x := range series {
			amplitude += x * math.Cos(math.Pi*j*(float64(i)+0.5)/n)
		}
		variance += 2 * amplitude * amplitude / n / cosines
	}
	return halfWidth(math.Sqrt(variance/n), cosines)
}
