package dispatch

import (
	"math"

	"github.com/roost/roost/env"
)

// Fastest returns the start on free GPUs of one type with which the job ends first,
// alone and at the size that it asks for. It never spreads a gang slowly.
func Fastest(s *env.State, r *env.Request) (a env.Action, fits bool) { return FastestOf(s, r, s.Place) }

// FastestOf is [Fastest] among the GPUs that place offers, which stands in for [env.State.Place].
func FastestOf(s *env.State, r *env.Request, place func(r *env.Request, t, gpus int) []env.GPU) (a env.Action, fits bool) {
	best, shortest := 0, math.Inf(1)
	for t := range s.Cluster().Types() {
		if gpus := place(r, t, r.GPUs); gpus != nil && !SpreadsSlowly(r, t, gpus) {
			if runTime := r.RunTimeOn(gpus); runTime < shortest {
				best, shortest = t, runTime
			}
		}
	}
	if math.IsInf(shortest, 1) {
		return env.Action{}, false
	}
	return env.Action{Kind: env.Start, Job: r, On: place(r, best, r.GPUs)}, true
}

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
