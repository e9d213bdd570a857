// Package estimate holds what policies believe of a job's work, which is never
// more than the past can tell.
package estimate

import (
	"math"
	"math/rand/v2"
)

// renewal is what a job that has outlived its estimate is expected still to need,
// as a share of the work that it has done. It comes from a model, not from logs: if
// estimates err log-normally with a sigma of 0.5, half of the jobs that reach theirs
// need under exp(0.5 × 0.674) − 1 = 0.40 more, and those that are further past it less.
const renewal = 0.35

// Renew returns the new total of a job that has done all that was expected of it.
// It is at least least above done.
func Renew(done, least float64) float64 { return done + max(renewal*done, least) }

// Misjudge draws, for each of so many jobs, its estimate as a multiple of its
// true work: exp(sigma × a standard normal).
func Misjudge(jobs int, sigma float64, seed uint64) []float64 {
	random := rand.New(rand.NewPCG(seed, 0))
	factors := make([]float64, jobs)
	for i := range factors {
		factors[i] = math.Exp(sigma * random.NormFloat64())
	}
	return factors
}
