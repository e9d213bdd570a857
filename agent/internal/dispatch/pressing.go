package dispatch

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/env"
)

// GPUTime returns the GPU-seconds that a job needs at best.
func GPUTime(r *env.Request) float64 { return r.Ideal * float64(r.GPUs) }

// spreadTolerance is how many times as long a spread gang may run. It was chosen on validation episodes.
const spreadTolerance = 1.1

// SpreadsSlowly reports whether a gang would run clearly slower on these GPUs
// than on one node of their type. It then does better to wait for a node.
func SpreadsSlowly(r *env.Request, t int, gpus []env.GPU) bool {
	return r.RunTimeOn(gpus) > spreadTolerance*r.RunTime(t)
}

// SpreadsWell is the opposite of [SpreadsSlowly], for two nodes that are yet to be chosen.
func SpreadsWell(r *env.Request, t int) bool {
	return r.RunTimeAs(t, r.GPUs, 2) <= spreadTolerance*r.RunTime(t)
}

// Pressing returns at most limit of the jobs: up to half for deadlines that are
// nearest to being lost, and the rest for needing the least GPU time.
func Pressing(jobs []*env.Request, now float64, limit int) []*env.Request {
	if len(jobs) <= limit {
		return jobs
	}
	latestStart := func(r *env.Request) float64 {
		if r.Late(now + r.Ideal) {
			return math.Inf(1)
		}
		return r.Due - r.Ideal
	}
	jobs = slices.Clone(jobs)
	slices.SortFunc(jobs, func(a, b *env.Request) int { return cmp.Or(cmp.Compare(latestStart(a), latestStart(b)), a.ID-b.ID) })
	urgent := 0
	for urgent < limit/2 && !math.IsInf(latestStart(jobs[urgent]), 1) {
		urgent++
	}
	slices.SortFunc(jobs[urgent:], func(a, b *env.Request) int { return cmp.Or(cmp.Compare(GPUTime(a), GPUTime(b)), a.ID-b.ID) })
	return jobs[:limit]
}
