package plan

import (
	"strings"

	"github.com/roost/roost/internal/slurmtext"
	"github.com/roost/roost/serve/internal/core"
)

// outcome is how the job ended, as a trace spells it, or nothing if Slurm does not say.
func (r *record) outcome() string {
	for _, state := range []string{"COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY"} {
		if r.State.Has(state) {
			return strings.ToLower(state)
		}
	}
	return ""
}

// Departures says how those of the jobs left that Slurm still lists.
func (v *View) Departures(jobs []string) map[string]core.Departure {
	left := map[string]core.Departure{}
	for _, name := range jobs {
		r := v.records[name]
		if r == nil || r.Waits() || r.Runs() {
			continue
		}
		end := min(max(float64(r.End), r.spec.Submit), float64(v.Now))
		departure := core.Departure{At: end, Withdrawn: r.outcome() != "completed"}
		nodes, _ := slurmtext.Hosts(r.Nodes)
		// Slurm has only the last run of a job that was requeued. The log has them all.
		if requeued := float64(r.Submit) > r.spec.Submit; !requeued && len(nodes) > 0 && v.byName[nodes[0]] != nil && r.spec.GPUs > 0 {
			job, start := r.job(name), min(max(float64(r.Start), r.spec.Submit), end)
			job.Start, job.Duration, job.MeasuredOn, job.Outcome = &start, max(end-start, 1), v.byName[nodes[0]].gpuType, r.outcome()
			departure.Job = &job
		}
		left[name] = departure
	}
	return left
}
