// Package classic holds the textbook policies: first in first out, earliest
// deadline first, shortest job first and least GPU time first. Each starts a job
// alone, at the size that it asks for, on the fastest GPUs that are free.
package classic

import (
	"github.com/roost/roost/agent/internal/dispatch"
	"github.com/roost/roost/env"
)

// FIFO starts jobs strictly in order of submission.
func FIFO() env.Policy {
	return env.PolicyFunc(func(s *env.State) env.Decision {
		if len(s.Pending()) > 0 {
			if a, fits := dispatch.Fastest(s, s.Pending()[0]); fits {
				return env.Decision{Action: a, Source: "fifo", Confidence: 1}
			}
		}
		return env.Decision{Action: dispatch.WaitOrAny(s), Source: "fifo", Confidence: 1}
	})
}

// EDF starts, of the jobs that fit, the one with the earliest deadline. Jobs
// without one come last, oldest first.
func EDF() env.Policy { return first("edf", func(r *env.Request) float64 { return r.Due }) }

// SJF starts, of the jobs that fit, the one with the least ideal time.
func SJF() env.Policy { return first("sjf", func(r *env.Request) float64 { return r.Ideal }) }

// QSSF is quasi-shortest service first (Hu et al., SC 2021). It starts, of the jobs
// that fit, the one with the least estimated GPU time. Where run times are hidden,
// the state's estimates come from the same user's earlier jobs.
func QSSF() env.Policy { return first("qssf", dispatch.GPUTime) }

// first starts the job with the lowest key among those that fit.
func first(name string, key func(*env.Request) float64) env.Policy {
	return env.PolicyFunc(func(s *env.State) env.Decision {
		var best *env.Request
		for _, r := range s.Pending() {
			if best == nil || key(r) < key(best) {
				if _, fits := dispatch.Fastest(s, r); fits {
					best = r
				}
			}
		}
		if best == nil {
			return env.Decision{Action: dispatch.WaitOrAny(s), Source: name, Confidence: 1}
		}
		a, _ := dispatch.Fastest(s, best)
		return env.Decision{Action: a, Source: name, Confidence: 1}
	})
}
