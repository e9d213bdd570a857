package report

import (
	"math"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/schedule"
	"github.com/roost/roost/trainer"
)

const (
	// timelineBars bounds a timeline. More would be thinner than a pixel.
	timelineBars = 2000
	// pageBars bounds all timelines together, which keeps a report under 1 MiB.
	pageBars = 20_000
)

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

// newEpisode takes as many jobs as every policy can draw, with a bar for each stretch.
func newEpisode(e *trainer.Evaluation, i int) episode {
	var all []schedule.Job
	bars := min(timelineBars, pageBars/len(e.Results))
	drawn := bars
	for _, s := range e.Results {
		entries := s.Runs[i].Schedule
		all = schedule.Jobs(entries)
		drawn = min(drawn, len(schedule.Jobs(entries[:min(len(entries), bars)])))
	}
	shown := episode{Name: e.Episodes[i].Name, Nodes: e.Episodes[i].Cluster.Nodes(), Total: len(all), From: all[0].Submit}
	for _, job := range all[:drawn] {
		shown.Jobs = append(shown.Jobs, job.Name)
	}
	if len(all) > drawn {
		shown.Cut = &all[drawn].Submit
	}
	return shown
}

// A timeline is one policy's run of the episode.
type timeline struct {
	Cost      float64 `json:"cost"`
	Deadlines int     `json:"deadlines"`
	Late      int     `json:"late"`
	// Bars has, for each stretch: the job's index in the episode's Jobs, start and length in tenths of
	// a second, 1 if the job is late, and then the first and the last of each run of GPUs.
	Bars [][]float64 `json:"bars"`
}

// newTimeline returns nil if the run names no GPUs, as that of a log does not.
func newTimeline(run env.Result, jobs int) *timeline {
	if len(run.Schedule[0].On) == 0 {
		return nil
	}
	t := &timeline{Cost: run.Cost, Deadlines: run.Deadlines, Late: run.Late}
	for i, job := range schedule.Jobs(run.Schedule)[:jobs] {
		late := 0.0
		if job.Late(job.End) {
			late = 1
		}
		for _, stretch := range job.Stretches {
			start, end := math.Round(stretch.Start*10), math.Round(stretch.End*10)
			bar := []float64{float64(i), start, end - start, late}
			for k, gpu := range slices.Sorted(slices.Values(stretch.On)) {
				if last := &bar[len(bar)-1]; k > 0 && *last == float64(gpu-1) {
					*last++
				} else {
					bar = append(bar, float64(gpu), float64(gpu))
				}
			}
			t.Bars = append(t.Bars, bar)
		}
	}
	return t
}
