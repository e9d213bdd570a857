package pricing

import (
	"math"

	"github.com/roost/roost/env"
)

// gangsTried bounds the waiting jobs, oldest first, among which gangs are looked for.
// It is as many as a decision weighs of a short queue.
const gangsTried = 48

// A reservation is the packer's own, for a gang that has no room. Unlike the guard's
// it forbids nothing, but a start that would outlast it pays. Without one, small jobs
// take every gap, and in a large pool no node ever drains.
type reservation struct {
	gang *env.Request
	node int // or -1, for a gang that needs several
	from float64
}

// reservations has at most one for each GPU type: for the gang of least GPU time
// among those that would end first there.
type reservations []reservation

func (all *reservations) review(s *env.State) {
	types := s.Cluster().Types()
	*all = append((*all)[:0], make([]reservation, types)...)
	pending := s.Pending()
	for _, r := range pending[:min(len(pending), gangsTried)] {
		if r.GPUs == 1 {
			continue
		}
		best, from, soonest := 0, 0.0, math.Inf(1)
		for t := range types {
			if at := s.FreeAt(t, r.GPUs); at+r.RunTime(t) < soonest {
				best, from, soonest = t, at, at+r.RunTime(t)
			}
		}
		if held := &(*all)[best]; soonest < math.MaxFloat64 && from > s.Now() && (held.gang == nil || gpuSeconds(r) < gpuSeconds(held.gang)) {
			*held = reservation{r, s.FirstRoom(best, r.GPUs), from}
		}
	}
}

func gpuSeconds(r *env.Request) float64 { return r.Ideal * float64(r.GPUs) }

// delay returns the seconds by which a start would outlast a reservation of its GPUs.
func (all reservations) delay(s *env.State, c *env.Candidate) float64 {
	held := &all[c.Type]
	if held.gang == nil || held.gang == c.Job || held.node >= 0 && held.node != c.Node {
		return 0
	}
	return s.Now() + c.RunTime - held.from
}
