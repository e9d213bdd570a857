package matching

import (
	"context"
	"math"
)

// An Edge joins two different vertices. Its weight is finite.
type Edge struct {
	A, B   int
	Weight float64
}

// resolution is the largest weight once weights are made whole numbers, which
// keeps the test for a tight edge exact. It keeps 12 digits, and leaves an int64 room for sums.
const resolution = 1 << 40

// Pairs returns each vertex's mate, or -1, in a matching of the greatest weight.
// If ctx ends, it returns the matching so far.
//
// This is Edmonds' primal-dual method. A forest of alternating paths grows from
// the single vertices, along edges without slack. An edge between two trees
// enlarges the matching, and one within a tree closes an odd cycle, a blossom,
// which then acts as one vertex. When the forest is stuck, the prices move.
func Pairs(ctx context.Context, vertices int, edges []Edge) []int {
	f := newForest(vertices, edges)
	for ctx.Err() == nil && f.plant() {
		for augmented := f.grow(); !augmented; {
			step, stop := f.nextStop()
			f.reprice(step)
			if stop.optimal {
				return f.mate
			}
			if stop.spent != none {
				f.expand(stop.spent)
				break
			}
			augmented = f.follow(stop.tight) || f.grow()
		}
	}
	return f.mate
}

// A label is a top-level blossom's place in the forest. Its value is the
// direction in which the prices of its vertices move.
type label int64

const (
	outer     label = -1 // at an even depth
	unreached label = 0
	inner     label = 1
)

type arc struct{ from, to int }

type neighbour struct {
	vertex int
	weight int64 // doubled, so that prices stay whole
}

type forest struct {
	neighbours [][]neighbour
	mate       []int
	top        []int     // by vertex, the outermost blossom that holds it
	blossoms   []blossom // the vertices first, each a blossom of one
	spare      []int     // indexes of expanded blossoms
	unscanned  []int     // outer vertices
	visits     int
}

func newForest(vertices int, edges []Edge) *forest {
	f := &forest{neighbours: make([][]neighbour, vertices)}
	heaviest := 0.0
	for _, e := range edges {
		heaviest = max(heaviest, e.Weight)
	}
	for _, e := range edges {
		if e.Weight > 0 {
			weight := 2 * int64(math.Round(e.Weight/heaviest*resolution))
			f.neighbours[e.A] = append(f.neighbours[e.A], neighbour{e.B, weight})
			f.neighbours[e.B] = append(f.neighbours[e.B], neighbour{e.A, weight})
		}
	}
	for v := range vertices {
		f.mate, f.top = append(f.mate, none), append(f.top, v)
		f.blossoms = append(f.blossoms, blossom{parent: none, base: v, price: resolution})
	}
	return f
}

// plant starts the forest afresh, and reports whether it has any root.
func (f *forest) plant() bool {
	for b := range f.blossoms {
		f.blossoms[b].label = unreached
	}
	f.unscanned = f.unscanned[:0]
	for v, mate := range f.mate {
		if mate == none {
			f.reach(arc{none, v}, outer)
		}
	}
	return len(f.unscanned) > 0
}

func (f *forest) outermost(v int) *blossom { return &f.blossoms[f.top[v]] }

func (f *forest) reach(via arc, l label) {
	b := f.outermost(via.to)
	b.label, b.via = l, via
	if l == outer {
		f.unscanned = f.appendVertices(f.unscanned, f.top[via.to])
	}
}

func (f *forest) slack(v int, n neighbour) int64 {
	return f.blossoms[v].price + f.blossoms[n.vertex].price - n.weight
}

// grow follows tight edges until there are no more, or the matching has grown,
// which it reports.
func (f *forest) grow() bool {
	for len(f.unscanned) > 0 {
		v := f.unscanned[len(f.unscanned)-1]
		f.unscanned = f.unscanned[:len(f.unscanned)-1]
		for _, n := range f.neighbours[v] {
			if f.slack(v, n) == 0 && f.follow(arc{v, n.vertex}) {
				return true
			}
		}
	}
	return false
}

// follow takes a tight edge from an outer vertex, and reports whether the matching grew.
func (f *forest) follow(a arc) bool {
	switch far := f.outermost(a.to); {
	case far.label == unreached:
		f.reach(a, inner)
		f.reach(arc{far.base, f.mate[far.base]}, outer)
	case far.label == outer && f.top[a.from] != f.top[a.to]:
		if fork := f.fork(a); fork != none {
			f.shrink(fork, a)
			return false
		}
		f.augment(a)
		f.augment(arc{a.to, a.from})
		return true
	}
	return false
}

// above returns the next blossom towards the root, or none.
func (f *forest) above(b int) int {
	if from := f.blossoms[b].via.from; from != none {
		return f.top[from]
	}
	return none
}

// fork returns the blossom at which the paths from an edge's ends meet, or none.
func (f *forest) fork(a arc) int {
	f.visits++
	for _, v := range [...]int{a.from, a.to} {
		for b := f.top[v]; b != none; b = f.above(b) {
			if f.blossoms[b].visited == f.visits {
				return b
			}
			f.blossoms[b].visited = f.visits
		}
	}
	return none
}

// augment matches a.from to a.to, and flips the path from there to its root.
func (f *forest) augment(a arc) {
	for {
		b := f.top[a.from]
		f.rebase(b, a.from)
		f.mate[a.from] = a.to
		b = f.above(b)
		if b == none {
			return
		}
		a = f.blossoms[b].via
		f.rebase(b, a.to)
		f.mate[a.to] = a.from
	}
}

// A stop is what ends a move of the prices: one of three things.
type stop struct {
	optimal bool // the single vertices are free of charge
	spent   int  // an inner blossom's price is down to 0
	tight   arc  // an edge has lost its slack
}

func (f *forest) nextStop() (step int64, first stop) {
	step = math.MaxInt64
	for v, neighbours := range f.neighbours {
		if f.outermost(v).label != outer {
			continue
		}
		if price := f.blossoms[v].price; price <= step {
			step, first = price, stop{optimal: true}
		}
		for _, n := range neighbours {
			slack := f.slack(v, n)
			if slack/2 >= step || f.top[v] == f.top[n.vertex] {
				continue
			}
			far := f.outermost(n.vertex).label
			if far == outer {
				slack /= 2 // both ends move
			}
			if far != inner && slack < step {
				step, first = slack, stop{spent: none, tight: arc{v, n.vertex}}
			}
		}
	}
	for i := len(f.mate); i < len(f.blossoms); i++ {
		if b := &f.blossoms[i]; b.parent == none && b.label == inner && b.price < step {
			step, first = b.price, stop{spent: i}
		}
	}
	return step, first
}

func (f *forest) reprice(step int64) {
	for v := range f.mate {
		f.blossoms[v].price += int64(f.outermost(v).label) * step
	}
	for i := len(f.mate); i < len(f.blossoms); i++ {
		if b := &f.blossoms[i]; b.parent == none {
			b.price -= int64(b.label) * step
		}
	}
}
