// Package classic holds the textbook policies: first in first out, earliest
// deadline first and shortest job first. Each starts a job alone, at the size
// that it asks for, on the fastest GPUs that are free.
package classic

import (
	"math"

	"github.com/roost/roost/agent/internal/dispatch"
	"github.com/roost/roost/env"
)

// FIFO starts jobs strictly in order of submission.
func FIFO() env.Policy {
	return env.PolicyFunc(func(s *env.State) env.Decision {
		if len(s.Pending()) > 0 {
			if a, fits := fastest(s, s.Pending()[0]); fits {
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

// first starts the job with the lowest key among those that fit.
func first(name string, key func(*env.Request) float64) env.Policy {
	return env.PolicyFunc(func(s *env.State) env.Decision {
		var best *env.Request
		for _, r := range s.Pending() {
			if best == nil || key(r) < key(best) {
				if _, fits := fastest(s, r); fits {
					best = r
				}
			}
		}
		if best == nil {
			return env.Decision{Action: dispatch.WaitOrAny(s), Source: name, Confidence: 1}
		}
		a, _ := fastest(s, best)
		return env.Decision{Action: a, Source: name, Confidence: 1}
	})
}

// fastest returns the start on free GPUs of one type with which the job ends first.
func fastest(s *env.State, r *env.Request) (a env.Action, fits bool) {
	best, shortest := 0, math.Inf(1)
	for t := range s.Cluster().Types() {
		if gpus := s.Place(r, t, r.GPUs); gpus != nil && !dispatch.SpreadsSlowly(r, t, gpus) {
			if runTime := r.RunTimeOn(gpus); runTime < shortest {
				best, shortest = t, runTime
			}
		}
	}
	if math.IsInf(shortest, 1) {
		return env.Action{}, false
	}
	return env.Action{Kind: env.Start, Job: r, On: s.Place(r, best, r.GPUs)}, true
}
