package plan

import (
	"math"
	"math/bits"
	"slices"
)

// below draws a number from 0 to n-1.
func (s *search) below(n int) int {
	high, _ := bits.Mul64(s.random.Uint64(), uint64(n))
	return int(high)
}

// move tries one change at random: it moves a job, swaps two, or swaps the tails
// of two queues.
func (s *search) move(temperature float64) {
	job := s.placed[s.below(len(s.placed))]
	a, b := s.queueOf[job], s.below(len(s.plan))
	from, to := s.plan[a], s.plan[b]
	i := slices.Index(from, job)
	x, y := s.drafts[0][:0], s.drafts[1][:0]
	kind := s.below(8)
	if a == b || kind == 0 {
		x = slices.Insert(append(append(x, from[:i]...), from[i+1:]...), s.below(len(from)), job)
		s.drafts[0] = x
		if cost := s.cost(a, x); s.accepts(cost-s.costs[a], temperature) {
			s.set(a, x, cost)
		}
		return
	}
	switch j := s.facing(a, i, b); {
	case kind <= 2:
		x, y = append(append(x, from[:i]...), to[j:]...), append(append(y, to[:j]...), from[i:]...)
	case kind <= 4 || j == len(to):
		x, y = append(append(x, from[:i]...), from[i+1:]...), append(append(append(y, to[:j]...), job), to[j:]...)
	default:
		x, y = append(x, from...), append(y, to...)
		x[i], y[j] = y[j], x[i]
	}
	s.drafts = [2][]int{x, y}
	if costA, costB := s.cost(a, x), s.cost(b, y); s.accepts(costA+costB-s.costs[a]-s.costs[b], temperature) {
		s.set(a, x, costA)
		s.set(b, y, costB)
	}
}

// facing picks a place in queue b for a move from place i of queue a. Mostly
// that is one which starts at about the same time, since few other moves help.
func (s *search) facing(a, i, b int) int {
	order, draw := s.plan[b], s.below(8)
	if draw < 2 {
		return s.below(len(order) + 1)
	}
	gap := s.queues[a].Ready - s.queues[b].Ready
	for _, job := range s.plan[a][:i] {
		gap += s.queues[a].Tasks[job].Length
	}
	j := 0
	for ; j < len(order) && gap > 0; j++ {
		gap -= s.queues[b].Tasks[order[j]].Length
	}
	return max(j-draw%2, 0)
}

// accepts is the Metropolis rule. It refuses a rise that is +Inf or NaN.
func (s *search) accepts(rise, temperature float64) bool {
	const (
		hopeless = 15      // temperatures: such a rise passes once in 3 million, too rarely to draw for
		draws    = 1 << 30 // enough to tell that chance from 0
	)
	return rise <= 0 || rise < hopeless*temperature && float64(s.below(draws)) < draws*math.Exp(-rise/temperature)
}
