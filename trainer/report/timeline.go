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
	drawn := len(e.Episodes[i].Jobs)
	for _, s := range e.Results {
		entries := s.Runs[i].Schedule
		all = schedule.Jobs(entries)
		if len(entries) > bars { // the jobs before the one whose stretch is too many
			drawn = min(drawn, max(len(schedule.Jobs(entries[:bars+1]))-1, 1))
		}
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
	// a second, the sum of its marks, and then the first and the last of each run of GPUs.
	Bars [][]float64 `json:"bars"`
}

// The marks of a bar: its job is late, and the stretch ends as a policy stops it, or as its node fails.
const (
	markLate = 1 << iota
	markStopped
	markFailed
)

func marks(job *schedule.Job, stretch int) (sum float64) {
	if job.Late(job.End) {
		sum = markLate
	}
	switch {
	case job.Stretches[stretch].Failed:
		sum += markFailed
	case stretch < len(job.Stretches)-1:
		sum += markStopped
	}
	return sum
}

// newTimeline returns nil if the run names no GPUs, as that of a log does not.
func newTimeline(run env.Result, jobs int) *timeline {
	if len(run.Schedule[0].On) == 0 {
		return nil
	}
	t := &timeline{Cost: run.Cost, Deadlines: run.Deadlines, Late: run.Late}
	for i, job := range schedule.Jobs(run.Schedule)[:jobs] {
		for s, stretch := range job.Stretches {
			start, end := math.Round(stretch.Start*10), math.Round(stretch.End*10)
			bar := []float64{float64(i), start, end - start, marks(&job, s)}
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
