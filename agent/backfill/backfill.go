// Package backfill holds what most sites run: EASY backfill (Lifka, 1995), in order
// of submission or in Slurm's multifactor order.
//
// Jobs start in order. The first that does not fit gets a reservation, at the earliest
// time that the running jobs' limits allow. A later job may start if it is gone by then,
// or takes only GPUs that the reserved job can do without.
package backfill

import (
	"slices"

	"github.com/roost/roost/agent/internal/dispatch"
	"github.com/roost/roost/env"
)

// The policies' names, which are the sources of their decisions.
const (
	Name          = "backfill"
	FairShareName = "fair-share"
)

// New returns EASY backfill in order of submission, for use by one goroutine.
func New() env.Policy {
	var bookings dispatch.Bookings
	return env.PolicyFunc(func(s *env.State) env.Decision {
		return env.Decision{Action: next(s, &bookings, nil), Source: Name, Confidence: 1}
	})
}

// A priority orders waiting jobs: the highest first, and of equal ones the oldest.
// To nil all are equal.
type priority func(*env.Request) float64

// next returns EASY's next move. The reservation is made anew for each, so a job
// that ends early brings it forward.
func next(s *env.State, bookings *dispatch.Bookings, order priority) env.Action {
	first := highest(s, order, func(*env.Request) bool { return true })
	if first == nil {
		return env.Action{}
	}
	if a, fits := dispatch.Fastest(s, first); fits {
		return a
	}
	place := s.Place
	fits := func(r *env.Request) bool {
		_, fits := dispatch.FastestOf(s, r, place)
		return fits
	}
	// Where the starvation guard holds nodes for the job, that is its reservation.
	if guarded, _ := s.Reservation(); guarded != first {
		other := anyAlone(s, first)
		if other == nil && !slices.ContainsFunc(s.Pending(), func(r *env.Request) bool { return hasRoom(s, r) }) {
			return dispatch.WaitOrAny(s) // whatever the reservation
		}
		if held := reserve(s, bookings, first); held != nil {
			place = held.place
		} else if other != nil {
			return s.Action(other)
		}
	}
	later := highest(s, order, fits)
	if later == nil {
		return dispatch.WaitOrAny(s)
	}
	a, _ := dispatch.FastestOf(s, later, place)
	return a
}

// highest returns the first in order of the waiting jobs that are wanted, or nil.
func highest(s *env.State, order priority, wanted func(*env.Request) bool) (best *env.Request) {
	if order == nil {
		if at := slices.IndexFunc(s.Pending(), wanted); at >= 0 {
			return s.Pending()[at]
		}
		return nil
	}
	top := 0.0
	for _, r := range s.Pending() {
		if p := order(r); (best == nil || p > top) && wanted(r) {
			best, top = r, p
		}
	}
	return best
}

// hasRoom reports whether some type has GPUs for the job now, however slow.
func hasRoom(s *env.State, r *env.Request) bool {
	for t := range s.Cluster().Types() {
		if s.Place(r, t, r.GPUs) != nil {
			return true
		}
	}
	return false
}

// anyAlone is for a job that no end would make room for as it asks. It may still
// fit at another size, on mixed types or spread slowly.
func anyAlone(s *env.State, r *env.Request) *env.Candidate {
	candidates := s.Candidates()
	for i := range candidates {
		if c := &candidates[i]; c.Job == r && c.Partner == nil && c.Stops == 0 {
			return c
		}
	}
	return nil
}
