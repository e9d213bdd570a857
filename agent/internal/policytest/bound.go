package policytest

import (
	"context"

	"github.com/roost/roost/agent/internal/matching"
	"github.com/roost/roost/env"
)

// LeastJCT returns the least mean JCT of one-GPU jobs that are all submitted at
// once, if deadlines are ignored. It is exact: the k-th job from the end of a
// queue adds k times its run time to the total.
func LeastJCT(c *env.Cluster, jobs []env.Job) float64 {
	times := make([][]float64, len(jobs)) // by job, then by type
	for i, job := range jobs {
		for t := range c.Types() {
			times[i] = append(times[i], c.RunTime(job, c.TypeName(t)))
		}
	}
	cost := func(job int, at matching.Slot) float64 {
		return float64(at.Position+1) * times[job][c.TypeOf(c.NodeOf(env.GPU(at.Queue)))]
	}
	total := 0.0
	for job, slot := range matching.Assign(context.Background(), len(jobs), c.GPUs(), cost) {
		total += cost(job, slot)
	}
	return total / float64(len(jobs))
}
