package disc

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/agent/internal/dispatch"
	"github.com/roost/roost/env"
)

// nextStart returns the start of the shortest job that fits, or a wait.
func nextStart(s *env.State) env.Action {
	waiting := slices.Clone(s.Window())
	slices.SortStableFunc(waiting, func(a, b *env.Request) int { return cmp.Compare(a.Ideal, b.Ideal) })
	for _, r := range waiting {
		if a := place(s, r); a.Kind == env.Start {
			return a
		}
	}
	return dispatch.WaitOrAny(s)
}

// place returns the start with which the job would run fastest, or a wait. Of
// equals it takes a GPU that is in use, to keep free ones whole.
func place(s *env.State, r *env.Request) (best env.Action) {
	shortest := math.Inf(1)
	try := func(gpus []env.GPU, slowdown float64) {
		a := env.Action{Kind: env.Start, Job: r, On: gpus}
		// Check knows whether the tenants' memory fits, with the largest of their peaks.
		if runTime := slowdown * r.RunTimeOn(gpus); runTime < shortest && s.Check(a) == nil {
			shortest, best = runTime, env.Action{Kind: env.Start, Job: r, On: append(best.On[:0], gpus...)}
		}
	}
	if r.Sliced || r.Fraction > 0 && r.Fraction < 1 {
		for g := range env.GPU(s.Cluster().GPUs()) {
			if slowdown := slowdownBeside(s, r, g); slowdown > 0 {
				try([]env.GPU{g}, slowdown)
			}
		}
	}
	for t := range s.Cluster().Types() {
		if gpus := s.Place(r, t, r.GPUs); gpus != nil && !dispatch.SpreadsSlowly(r, t, gpus) {
			try(gpus, 1)
		}
	}
	return best
}

// slowdownBeside returns how many times as long the job would take beside a
// GPU's tenants, with equal shares; 0 if there are none of its kind.
func slowdownBeside(s *env.State, r *env.Request, g env.GPU) (slowdown float64) {
	for run := range s.Tenants(g) {
		if r.Sliced && run.Job.Sliced {
			slowdown = max(slowdown, 1) + 1
		} else if !r.Sliced && run.Job.Fraction > 0 {
			return 1
		}
	}
	return slowdown
}
