package trainer

import (
	"fmt"
	"io"
	"slices"
)

func stopped(s Summary) bool { return s.Stops > 0 }
func failed(s Summary) bool  { return s.Failures > 0 }

var stopColumns = []column{
	{cell: func(s Summary) string { return "  " + s.Policy }},
	{title: "stops", cell: func(s Summary) string { return fmt.Sprint(s.Stops) }, wanted: stopped},
	{title: "for each job", cell: func(s Summary) string { return fmt.Sprintf("%.2f", s.StopsPerJob) }, wanted: stopped},
	{title: "most of one job", cell: func(s Summary) string { return fmt.Sprint(s.MostStops) }, wanted: stopped},
	{title: "failures", cell: func(s Summary) string { return fmt.Sprint(s.Failures) }, wanted: failed},
	{
		title: "spent on restarts", cell: func(s Summary) string { return gpuHours(s.RestartGPUTime, s) },
		wanted: func(s Summary) bool { return s.RestartGPUTime > 0 },
	},
	{title: "lost to failures", cell: func(s Summary) string { return gpuHours(s.LostGPUTime, s) }, wanted: failed},
}

func gpuHours(seconds float64, s Summary) string {
	if seconds == 0 {
		return "0"
	}
	return fmt.Sprintf("%.1f GPU-h (%.1f%%)", seconds/3600, 100*seconds/s.HeldGPUTime)
}

// writeStops prints nothing unless some job left its GPUs before its end.
func (e *Evaluation) writeStops(w io.Writer) {
	if slices.ContainsFunc(e.Results, func(s Summary) bool { return stopped(s) || failed(s) }) {
		fmt.Fprint(w, "\nJobs that a policy stopped, or whose node failed. Shares are of the GPU time that jobs held.\n\n")
		writeColumns(w, e.Results, stopColumns)
	}
}
