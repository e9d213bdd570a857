package report

import (
	"maps"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/roost/roost/env"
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
		for _, entry := range run.Schedule {
			rank, name := classify(entry.Job)
			c := byRank[rank]
			c.Name, c.Jobs = name, c.Jobs+1
			c.MeanJCT += (entry.End - entry.Job.Submit - c.MeanJCT) / float64(c.Jobs)
			if !math.IsInf(entry.Job.Due, 1) {
				c.Deadlines++
			}
			if entry.Job.Late(entry.End) {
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

func gangClass(job *env.Request) (rank int, name string) {
	rank = bits.Len(uint(job.GPUs - 1))
	switch {
	case rank == 0:
		return rank, "1 GPU"
	case rank == 1:
		return rank, "2 GPUs"
	case rank > 4:
		return 5, "over 16 GPUs"
	}
	return rank, strconv.Itoa(1<<(rank-1)+1) + " to " + strconv.Itoa(1<<rank) + " GPUs"
}

var (
	timeBounds = []float64{600, 3600, 6 * 3600, 24 * 3600}
	timeNames  = []string{"up to 10 min", "10 min to 1 h", "1 to 6 h", "6 to 24 h", "over 24 h"}
)

func timeClass(job *env.Request) (rank int, name string) {
	rank, _ = slices.BinarySearch(timeBounds, job.Ideal)
	return rank, timeNames[rank]
}
