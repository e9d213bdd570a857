package timeline

import (
	"cmp"
	"math"
	"slices"
)

// FreeAt is asked for every candidate, so it looks only so far. That covers four
// nodes of eight, beyond which gangs are rare, and ends enough to free them.
const (
	freeAtGPUs = 32
	freeAtEnds = 48
)

// A room is when a gang is expected to fit, and on which node if on one.
type room struct {
	at   float64
	node int
}

// FreeAt returns when a type is expected to have room for a gang, on one node
// if its nodes are that large, provided that nothing else starts; -Inf if it has
// room now. It looks a bounded way ahead, and so may be early for a busy cluster.
// A gang that spans nodes is given no earlier time than one that fills a node, and the node None.
func (l *Timeline) FreeAt(t, gpus int) (at float64, node int) {
	p := &l.pools[t]
	if len(p.freeAt) == 0 {
		l.forecast(t)
	}
	first := p.freeAt[min(gpus, len(p.freeAt)-1)]
	if gpus > l.layout.NodeSize[t] {
		first.node = None
	}
	return first.at, first.node
}

func (l *Timeline) forecast(t int) {
	p, nodeSize := &l.pools[t], l.layout.NodeSize[t]
	most, at := min(l.layout.TypeGPUs[t], freeAtGPUs), math.Inf(-1)
	onOne, emptiest, total := 0, None, p.free
	for i := len(p.open) - 1; i >= 0 && onOne == 0; i-- {
		onOne, emptiest = l.nodes[p.open[i].Ref].free, int(p.open[i].Ref)
	}
	fill := func() {
		for n := len(p.freeAt); n <= most && (n <= onOne || n > nodeSize && n <= total); n++ {
			p.freeAt = append(p.freeAt, room{at, emptiest})
		}
	}
	fill()
	l.Releases(t, freeAtEnds, func(when float64, node, free int) bool {
		at, total = when, total+1
		if free > onOne {
			onOne, emptiest = free, node
		}
		fill()
		return len(p.freeAt) <= most
	})
	if len(p.freeAt) <= most {
		p.freeAt = append(p.freeAt, room{at, emptiest})
	}
}

// Releases visits the busy GPUs of a type in the order in which they are expected
// to come free, over at most limit ends and for as long as visit returns true.
// free is how many the node then has. GPUs that are closed or reserved never come free.
func (l *Timeline) Releases(t, limit int, visit func(at float64, node, free int) bool) {
	if len(l.freed) < len(l.nodes) {
		l.freed = make([]int, len(l.nodes))
	}
	ends, nodeOf := l.pools[t].ends, l.layout.NodeOf
	seen, more := 0, true
	for ; more && seen < min(limit, len(ends)); seen++ {
		end := &ends[seen]
		if l.gpus[end.Tie].last != end.Ref {
			continue // a partner stays on
		}
		for g := end.Tie; more && g != None; g = l.gpus[g].next {
			if n := int(nodeOf[g]); l.layout.TypeOf[n] == t && !l.gpus[g].closed && !l.nodes[n].reserved {
				l.freed[n]++
				more = visit(end.Value, n, l.nodes[n].free+l.freed[n])
			}
		}
	}
	for _, end := range ends[:seen] {
		for g := end.Tie; g != None; g = l.gpus[g].next {
			l.freed[nodeOf[g]] = 0
		}
	}
}

// ReleasesOn is [Timeline.Releases] for a few nodes, in a time that depends on those alone.
func (l *Timeline) ReleasesOn(nodes []int, visit func(at float64, node, free int) bool) {
	if len(l.freed) < len(l.nodes) {
		l.freed = make([]int, len(l.nodes))
	}
	l.busy = l.busy[:0]
	for _, n := range nodes {
		for g := l.layout.FirstGPU[n]; g < l.layout.FirstGPU[n+1] && !l.nodes[n].reserved; g++ {
			if l.gpus[g].head != None && !l.gpus[g].closed {
				l.busy = append(l.busy, g)
			}
		}
	}
	slices.SortFunc(l.busy, func(a, b int) int { return cmp.Or(cmp.Compare(l.gpus[a].until, l.gpus[b].until), a-b) })
	for _, g := range l.busy {
		n := int(l.layout.NodeOf[g])
		l.freed[n]++
		if !visit(l.gpus[g].until, n, l.nodes[n].free+l.freed[n]) {
			break
		}
	}
	for _, n := range nodes {
		l.freed[n] = 0
	}
}

// FreeFrom returns when a job could have a GPU to itself: -Inf if it is free, and
// +Inf if it is closed or reserved.
func (l *Timeline) FreeFrom(g int) float64 {
	switch held := &l.gpus[g]; {
	case held.closed || l.nodes[l.layout.NodeOf[g]].reserved:
		return math.Inf(1)
	case held.head == None:
		return math.Inf(-1)
	default:
		return held.until
	}
}
