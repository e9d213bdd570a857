package matching

import "slices"

// A blossom is a vertex, or an odd cycle of smaller blossoms in which all
// vertices but the base are matched to each other.
type blossom struct {
	parent   int
	base     int
	children []int // around the cycle, from the one that holds the base
	links    []arc // from each child to the next; those at odd indexes are matched
	price    int64

	label   label
	via     arc // the edge by which the forest reached it
	visited int
}

func (f *forest) appendVertices(vertices []int, b int) []int {
	if b < len(f.mate) {
		return append(vertices, b)
	}
	for _, child := range f.blossoms[b].children {
		vertices = f.appendVertices(vertices, child)
	}
	return vertices
}

// shrink makes a blossom of the cycle that an edge closes below fork.
func (f *forest) shrink(fork int, closing arc) {
	cycle := blossom{parent: none, base: f.blossoms[fork].base, label: outer, via: f.blossoms[fork].via, links: []arc{closing}}
	for b := f.top[closing.from]; b != fork; b = f.above(b) {
		cycle.children, cycle.links = append(cycle.children, b), append(cycle.links, f.blossoms[b].via)
	}
	cycle.children = append(cycle.children, fork)
	slices.Reverse(cycle.children)
	slices.Reverse(cycle.links)
	for b := f.top[closing.to]; b != fork; b = f.above(b) {
		via := f.blossoms[b].via
		cycle.children, cycle.links = append(cycle.children, b), append(cycle.links, arc{via.to, via.from})
	}

	index := len(f.blossoms)
	if n := len(f.spare); n > 0 {
		index, f.spare = f.spare[n-1], f.spare[:n-1]
		f.blossoms[index] = cycle
	} else {
		f.blossoms = append(f.blossoms, cycle)
	}
	for _, child := range cycle.children {
		f.blossoms[child].parent = index
		if f.blossoms[child].label == inner {
			f.unscanned = f.appendVertices(f.unscanned, child)
		}
	}
	f.raise(index)
}

// expand undoes a top-level blossom. The forest must then be planted again.
func (f *forest) expand(b int) {
	for _, child := range f.blossoms[b].children {
		f.raise(child)
	}
	f.spare = append(f.spare, b)
}

// raise makes a blossom the outermost one of its vertices.
func (f *forest) raise(b int) {
	f.blossoms[b].parent = none
	for _, v := range f.appendVertices(nil, b) {
		f.top[v] = b
	}
}

// rebase matches a blossom's vertices anew, so that v is the one left over.
func (f *forest) rebase(index, v int) {
	if index == v {
		return
	}
	child := v
	for f.blossoms[child].parent != index {
		child = f.blossoms[child].parent
	}
	f.rebase(child, v)
	b := &f.blossoms[index]
	at, n := slices.Index(b.children, child), len(b.children)
	// Of the two ways round to the old base, flip the one of even length.
	first, end := 0, at
	if at%2 == 1 {
		first, end = at+1, n
	}
	for i := first; i < end; i += 2 {
		link := b.links[i]
		f.rebase(b.children[i], link.from)
		f.rebase(b.children[(i+1)%n], link.to)
		f.mate[link.from], f.mate[link.to] = link.to, link.from
	}
	b.base = v
	b.children = slices.Concat(b.children[at:], b.children[:at])
	b.links = slices.Concat(b.links[at:], b.links[:at])
}
