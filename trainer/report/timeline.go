package report

import (
	"math"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/trainer"
)

// timelineJobs bounds a timeline. More would be thinner than a pixel.
const timelineJobs = 2000

// An episode is what the timelines of all policies share.
type episode struct {
	Name  string     `json:"name"`
	Nodes []env.Node `json:"nodes"`
	// Jobs names the first jobs to be submitted, out of Total.
	Jobs  []string `json:"jobs"`
	Total int      `json:"total"`
	From  float64  `json:"from"`
	// Cut is when the first job that is left out was submitted, if there is one.
	// Up to then a timeline lacks nothing.
	Cut *float64 `json:"cut,omitempty"`
}

func newEpisode(e trainer.Episode, run env.Result) episode {
	all := run.Schedule
	shown := episode{Name: e.Name, Nodes: e.Cluster.Nodes(), Total: len(all), From: all[0].Job.Submit}
	for _, entry := range all[:min(len(all), timelineJobs)] {
		shown.Jobs = append(shown.Jobs, entry.Job.Name)
	}
	if len(all) > timelineJobs {
		shown.Cut = &all[timelineJobs].Job.Submit
	}
	return shown
}

// A schedule is one policy's run of the episode.
type schedule struct {
	Cost      float64 `json:"cost"`
	Deadlines int     `json:"deadlines"`
	Late      int     `json:"late"`
	// Bars has, for each of the episode's Jobs: start, end, 1 if late, and then
	// the first and the last of each run of GPUs.
	Bars [][]float64 `json:"bars"`
}

func newSchedule(run env.Result, jobs int) schedule {
	s := schedule{Cost: run.Cost, Deadlines: run.Deadlines, Late: run.Late}
	for _, entry := range run.Schedule[:jobs] {
		bar := []float64{math.Round(entry.Start*10) / 10, math.Round(entry.End*10) / 10, 0}
		if entry.Job.Late(entry.End) {
			bar[2] = 1
		}
		for i, gpu := range slices.Sorted(slices.Values(entry.On)) {
			if last := &bar[len(bar)-1]; i > 0 && *last == float64(gpu-1) {
				*last++
			} else {
				bar = append(bar, float64(gpu), float64(gpu))
			}
		}
		s.Bars = append(s.Bars, bar)
	}
	return s
}
