package env

import (
	"math"
	"slices"
)

// The weights of promise, in jobs.
const (
	gpuTimePromise = 0.05 // for each mean ideal time
	meetsPromise   = 0.3
	slowsPromise   = 0.3
)

// promise ranks candidates roughly, the lowest first.
func (s *State) promise(c *Candidate) float64 {
	promise := c.AddedCost + gpuTimePromise*c.GPUTime/s.MeanIdeal()
	if c.Meets {
		promise -= meetsPromise * s.Weight(c.Job)
	}
	if c.PartnerDelay > 0 {
		promise += slowsPromise
	}
	return promise
}

// prune keeps the most promising starts, in their order. It never drops the
// best start of the oldest job that has one, nor that of the most urgent.
func (s *State) prune() {
	all, keep := s.scratch.candidates, MaxCandidates-1
	if len(all) <= keep {
		return
	}
	promise := s.scratch.promise[:0]
	oldest, urgent := 0, 0
	for i := range all {
		c := &all[i]
		promise = append(promise, math.Floor(s.promise(c)*1e9+0.5)) // so that rounding errors break no ties
		if c.Job == all[0].Job && promise[i] < promise[oldest] {
			oldest = i
		}
		u := &all[urgent]
		if c.Meets && (!u.Meets || c.Job.latestStart() < u.Job.latestStart() || c.Job == u.Job && promise[i] < promise[urgent]) {
			urgent = i
		}
	}
	promise[oldest], promise[urgent] = math.Inf(-1), math.Inf(-1)
	promise = append(promise, promise...)
	s.scratch.promise = promise
	ranked := promise[len(all):]
	slices.Sort(ranked)
	bar := ranked[keep-1]
	better, _ := slices.BinarySearch(ranked, bar)
	kept, ties := all[:0], keep-better
	for i := range all {
		if promise[i] == bar {
			ties--
		}
		if promise[i] < bar || promise[i] == bar && ties >= 0 {
			kept = append(kept, all[i])
		}
	}
	s.scratch.candidates = kept
}
