package report

import (
	"maps"
	"math"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/schedule"
)

// A class sums up the jobs of about one size.
type class struct {
	Name      string  `json:"name"`
	Jobs      int     `json:"jobs"`
	Deadlines int     `json:"deadlines"`
	Late      int     `json:"late"`
	MeanJCT   float64 `json:"mean_jct"`
}

// bySize returns the classes that have jobs, in order of rank.
func bySize(runs []env.Result, classify func(*env.Request) (rank int, name string)) (classes []class) {
	byRank := map[int]class{}
	for _, run := range runs {
		for _, job := range schedule.Jobs(run.Schedule) {
			rank, name := classify(job.Request)
			c := byRank[rank]
			c.Name, c.Jobs = name, c.Jobs+1
			c.MeanJCT += (job.JCT() - c.MeanJCT) / float64(c.Jobs)
			if !math.IsInf(job.Due, 1) {
				c.Deadlines++
			}
			if job.Late(job.End) {
				c.Late++
			}
			byRank[rank] = c
		}
	}
	for _, rank := range slices.Sorted(maps.Keys(byRank)) {
		classes = append(classes, byRank[rank])
	}
	return classes
}

var (
	timeBounds = []float64{600, 3600, 6 * 3600, 24 * 3600}
	timeNames  = []string{"up to 10 min", "10 min to 1 h", "1 to 6 h", "6 to 24 h", "over 24 h"}
)

func timeClass(job *env.Request) (rank int, name string) {
	rank, _ = slices.BinarySearch(timeBounds, job.Ideal)
	return rank, timeNames[rank]
}
