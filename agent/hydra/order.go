package hydra

import (
	"cmp"
	"math"
	"slices"
)

// A cost is a queue's total tardiness and total completion time, in seconds.
type cost struct{ tardiness, completion float64 }

// rounding is the difference in tardiness that counts as none, in seconds. It is far below
// [env.Tolerance], and above the error of summing a queue in another order.
const rounding = 1e-6

func (c cost) plus(d cost) cost { return cost{c.tardiness + d.tardiness, c.completion + d.completion} }

func (c cost) less(d cost) bool {
	if math.Abs(c.tardiness-d.tardiness) > rounding {
		return c.tardiness < d.tardiness
	}
	return c.completion < d.completion
}

// An item is a job in a queue. Its times are those of its task.
type item struct {
	job              int
	length, lag, due float64
}

func shorter(a, b item) int { return cmp.Compare(a.length, b.length) }

func (it item) cost(start float64) cost {
	end := start + it.length + it.lag
	if end > it.due {
		return cost{end - it.due, end}
	}
	return cost{0, end}
}

func judge(start float64, order []item) (total cost) {
	for _, it := range order {
		total, start = total.plus(it.cost(start)), start+it.length
	}
	return total
}

// A sorter finds the best order of one queue.
type sorter struct {
	budget, each int // prefixes for all the searches to come, and for one

	left  int
	best  []item
	cost  cost
	found bool
}

// order returns the best order that it finds, if that costs less than bar. The
// items are shortest first. The order is valid until the next call.
func (s *sorter) order(start float64, items []item, bar cost) (order []item, c cost, found bool) {
	s.cost, s.found, s.left = bar, false, min(s.each, s.budget)
	if s.try(items, judge(start, items)).tardiness == 0 {
		return s.best, s.cost, s.found
	}
	repaired := repair(start, items)
	if s.try(repaired, judge(start, repaired)).tardiness > 0 && s.cost.tardiness > 0 {
		s.branch(items, 0, start, cost{})
	}
	return s.best, s.cost, s.found
}

func (s *sorter) try(order []item, c cost) cost {
	if c.less(s.cost) {
		s.best, s.cost, s.found = append(s.best[:0], order...), c, true
	}
	return c
}

// repair moves late jobs ahead. From the back, it fills each place with the
// longest job that is on time there, or else the least late. If any order has
// nobody late, this one is the best of them (Smith, 1956).
func repair(start float64, items []item) []item {
	order, end := slices.Clone(items), start
	for _, it := range order {
		end += it.length
	}
	for last := len(order) - 1; last > 0; last-- {
		pick, least := last, math.Inf(1)
		for i := last; i >= 0 && least > 0; i-- {
			if tardiness := order[i].cost(end - order[i].length).tardiness; tardiness < least {
				pick, least = i, tardiness
			}
		}
		shift(order, pick, last)
		end -= order[last].length
	}
	return order
}

// branch searches the orders that begin with items[:fixed], a prefix that ends at
// start and costs prefix. The other items are shortest first, and are left so.
func (s *sorter) branch(items []item, fixed int, start float64, prefix cost) {
	if s.left == 0 {
		return
	}
	s.left, s.budget = s.left-1, s.budget-1
	rest := items[fixed:]
	bound := s.try(items, prefix.plus(judge(start, rest)))
	bound.tardiness = prefix.tardiness
	for _, it := range rest {
		bound.tardiness += it.cost(start).tardiness
	}
	triedUndated := false // jobs without deadlines stay shortest first
	for i := 0; i < len(rest) && s.left > 0 && bound.less(s.cost); i++ {
		it := rest[i]
		if math.IsInf(it.due, 1) {
			if triedUndated {
				continue
			}
			triedUndated = true
		}
		shift(rest, i, 0)
		s.branch(items, fixed+1, start+it.length, prefix.plus(it.cost(start)))
		shift(rest, 0, i)
	}
}

// shift moves an item to another place, and keeps the order of the others.
func shift(items []item, from, to int) {
	it := items[from]
	if from < to {
		copy(items[from:], items[from+1:to+1])
	} else {
		copy(items[to+1:], items[to:from])
	}
	items[to] = it
}
