package dispatch

import (
	"math"
	"slices"

	"github.com/roost/roost/env"
)

// The budget of a method that plans anew at each event. Events come in step with the cluster's
// size, and each changes less of it, so the work for one must not grow with that size.
const (
	// WholeCluster is the most GPUs for which a method weighs every waiting job. It is
	// above the clusters on which the methods were checked against their papers.
	WholeCluster = 64
	// wholeQueue is the longest queue that is weighed whole on any cluster.
	wholeQueue = 24
)

// Budget returns how many waiting jobs a method weighs: as many as wait for each [WholeCluster] GPUs.
func Budget(s *env.State) int {
	return max(len(s.Pending())*WholeCluster/s.Cluster().GPUs(), wholeQueue)
}

// Arrivals counts the jobs that are new to a method. Each adds to its budget once, so that a batch is planned whole.
type Arrivals struct {
	youngest *env.Request // of the jobs that waited at the last count
}

// Count returns how many of the waiting jobs have come since the last count. Some job must wait.
func (a *Arrivals) Count(s *env.State) int {
	pending, last := s.Pending(), a.youngest
	a.youngest = pending[len(pending)-1]
	if last == nil {
		return len(pending)
	}
	old, _ := Find(pending, last.ID+1)
	return len(pending) - old
}

// Find returns where the job of an ID is or would be among jobs that are oldest first.
func Find(jobs []*env.Request, id int) (at int, found bool) {
	return slices.BinarySearchFunc(jobs, id, func(r *env.Request, id int) int { return r.ID - id })
}

// Changes compares two lists of jobs that are oldest first. A job with a new estimate is in both results.
func Changes(before, now []*env.Request) (gone, came []*env.Request) {
	for len(before) > 0 && len(now) > 0 {
		switch {
		case before[0] == now[0]:
			before, now = before[1:], now[1:]
		case before[0].ID <= now[0].ID:
			gone, before = append(gone, before[0]), before[1:]
		default:
			came, now = append(came, now[0]), now[1:]
		}
	}
	return append(gone, before...), append(came, now...)
}

// Least returns in order up to n jobs with the least keys, and of equal ones the oldest.
// It leaves out those whose key is +Inf. The jobs are oldest first.
func Least(jobs []*env.Request, n int, key func(*env.Request) float64) []*env.Request {
	if n == 0 {
		return nil
	}
	type keyed struct {
		key float64
		at  int
	}
	kept, bar := make([]keyed, 0, min(2*n, len(jobs))), math.Inf(1)
	trim := func() {
		slices.SortFunc(kept, func(a, b keyed) int { return rising(a.key, b.key, a.at-b.at) })
		kept = kept[:min(n, len(kept))]
	}
	for at, r := range jobs {
		if k := key(r); k < bar {
			kept = append(kept, keyed{k, at})
		}
		if len(kept) == 2*n {
			trim()
			bar = kept[n-1].key
		}
	}
	trim()
	least := make([]*env.Request, len(kept))
	for i, k := range kept {
		least[i] = jobs[k.at]
	}
	return least
}

// Pressing returns at most limit of the jobs, which are oldest first: up to half for
// deadlines that are nearest to being lost, and the rest for needing the least GPU time.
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
	urgent := Least(jobs, limit/2, latestStart)
	return append(urgent, Least(jobs, limit-len(urgent), func(r *env.Request) float64 {
		if len(urgent) > 0 {
			last := urgent[len(urgent)-1]
			if start, bar := latestStart(r), latestStart(last); start < bar || start == bar && r.ID <= last.ID {
				return math.Inf(1)
			}
		}
		return GPUTime(r)
	})...)
}

// rising compares two numbers, neither NaN, and returns tie if they are equal. It is faster than package cmp.
func rising(a, b float64, tie int) int {
	switch {
	case a < b:
		return -1
	case a > b:
		return 1
	}
	return tie
}
