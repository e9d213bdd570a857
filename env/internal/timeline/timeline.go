// Package timeline says which GPUs are free, when the others come free, and which
// are reserved. It knows jobs only as slots, and GPUs, nodes and types by number.
package timeline

import (
	"iter"
	"math"
	"slices"

	"github.com/roost/roost/env/internal/index"
)

// None stands for no slot, and for no GPU.
const None = -1

// A Layout is the shape of a cluster. GPUs are numbered node after node.
type Layout struct {
	FirstGPU []int   // by node, with one more entry for the end
	NodeOf   []int32 // by GPU
	TypeOf   []int   // by node
	TypeGPUs []int   // by type
	NodeSize []int   // by type: the GPUs of its largest node
}

// A Timeline follows the GPUs of one cluster.
type Timeline struct {
	layout *Layout
	pools  []pool // by type
	nodes  []node
	gpus   []gpu

	freed []int // by node, for Releases; all zero between uses
	busy  []int // GPUs, for ReleasesOn
}

// A pool indexes the GPUs of one type.
type pool struct {
	open       index.Index[int32] // nodes, by idle GPUs
	ends       index.Index[int32] // slots, by expected end; Tie is the first GPU
	idle, free int

	freeAt []room // cache for FreeAt, by gang size; empty when stale
}

// A GPU is idle if it is open and has no tenant, and free if also its node is not reserved.
type node struct {
	idle, free int
	drained    float64 // when its last job is expected to end
	reserved   bool
	from       float64 // when the reservation begins
}

type gpu struct {
	until      float64 // when its last tenant is expected to end
	head, last int32   // slots of its first tenant, and of the one that ends last
	next       int32   // the next GPU of the same gang
	closed     bool
}

// Reset makes every GPU of a layout free, keeping the timeline's memory.
func (l *Timeline) Reset(layout *Layout) {
	l.resize(layout)
	for t := range l.pools {
		l.pools[t].copyFrom(&pool{})
		l.pools[t].ends = slices.Grow(l.pools[t].ends, layout.TypeGPUs[t])
	}
	l.nodes = append(l.nodes[:0], make([]node, len(layout.TypeOf))...)
	l.gpus = slices.Grow(l.gpus[:0], len(layout.NodeOf))
	for range layout.NodeOf {
		l.gpus = append(l.gpus, gpu{head: None, next: None})
	}
	for n := range l.nodes {
		l.recount(n)
	}
}

// CopyFrom makes l, whose memory it reuses, a copy of src.
func (l *Timeline) CopyFrom(src *Timeline) {
	l.resize(src.layout)
	for t := range l.pools {
		l.pools[t].copyFrom(&src.pools[t])
	}
	l.nodes, l.gpus = append(l.nodes[:0], src.nodes...), append(l.gpus[:0], src.gpus...)
}

func (l *Timeline) resize(layout *Layout) {
	types := len(layout.TypeGPUs)
	l.layout, l.pools = layout, slices.Grow(l.pools[:0], types)[:types]
}

func (p *pool) copyFrom(src *pool) {
	p.open, p.ends = append(p.open[:0], src.open...), append(p.ends[:0], src.ends...)
	p.idle, p.free, p.freeAt = src.idle, src.free, p.freeAt[:0]
}

// Link makes next the GPU after g in the gang of the job in a slot; None ends the gang.
// Only [Timeline.Head] shows that before the gang is held.
func (l *Timeline) Link(g, next int, slot int32) { l.gpus[g].next, l.gpus[g].head = int32(next), slot }

// Gang yields the GPUs of the gang that begins at first, in rising order.
func (l *Timeline) Gang(first int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for g := first; g != None && yield(g); {
			g = int(l.gpus[g].next)
		}
	}
}

// Hold gives a gang to its tenants, of which head is the first and last the one
// that is expected to end last, at until. A head of None frees the gang.
func (l *Timeline) Hold(first int, head, last int32, until float64) {
	for g := range l.Gang(first) {
		held := &l.gpus[g]
		held.head, held.last, held.until = head, last, until
		if n := l.layout.NodeOf[g]; held.next == None || l.layout.NodeOf[held.next] != n {
			l.recount(int(n))
		}
	}
}

// AddEnd notes when the job in a slot, on the gang that begins at first, is expected to end.
func (l *Timeline) AddEnd(first int, slot int32, at float64) {
	l.poolOf(first).ends.Insert(index.Entry[int32]{Value: at, Tie: int32(first), Ref: slot})
}

// RemoveEnd undoes [Timeline.AddEnd].
func (l *Timeline) RemoveEnd(first int, slot int32, at float64) {
	l.poolOf(first).ends.Remove(index.Entry[int32]{Value: at, Tie: int32(first), Ref: slot})
}

func (l *Timeline) poolOf(g int) *pool { return &l.pools[l.layout.TypeOf[l.layout.NodeOf[g]]] }

// Close lets nothing start on a GPU, or with false opens it again.
func (l *Timeline) Close(g int, closed bool) {
	l.gpus[g].closed = closed
	l.recount(int(l.layout.NodeOf[g]))
}

// Reserve holds nodes from a time on, until [Timeline.Lift]. Before it, they may be lent.
func (l *Timeline) Reserve(nodes []int, from float64) {
	for _, n := range nodes {
		l.nodes[n].reserved, l.nodes[n].from = true, from
		l.recount(n)
	}
}

// Lift ends the reservation of nodes.
func (l *Timeline) Lift(nodes []int) {
	for _, n := range nodes {
		l.nodes[n].reserved = false
		l.recount(n)
	}
}

// recount brings a node's figures, and its place in its pool, up to date.
func (l *Timeline) recount(number int) {
	n, idle := &l.nodes[number], 0
	n.drained = math.Inf(-1)
	gpus := l.gpus[l.layout.FirstGPU[number]:l.layout.FirstGPU[number+1]]
	for i := range gpus {
		if g := &gpus[i]; g.head != None {
			if g.until > n.drained {
				n.drained = g.until
			}
		} else if !g.closed {
			idle++
		}
	}
	p := &l.pools[l.layout.TypeOf[number]]
	if n.idle > 0 && idle != n.idle {
		p.open.Remove(index.Entry[int32]{Value: float64(n.idle), Tie: int32(number), Ref: int32(number)})
	}
	if idle > 0 && idle != n.idle {
		p.open.Insert(index.Entry[int32]{Value: float64(idle), Tie: int32(number), Ref: int32(number)})
	}
	free := idle
	if n.reserved {
		free = 0
	}
	p.idle, p.free, p.freeAt = p.idle+idle-n.idle, p.free+free-n.free, p.freeAt[:0]
	n.idle, n.free = idle, free
}

// Head returns the slot of a GPU's first tenant, or None.
func (l *Timeline) Head(g int) int32 { return l.gpus[g].head }

// Until returns when the last tenant of a busy GPU is expected to end.
func (l *Timeline) Until(g int) float64 { return l.gpus[g].until }

// Closed reports whether nothing may start on a GPU.
func (l *Timeline) Closed(g int) bool { return l.gpus[g].closed }

// Idle reports whether a GPU is open and has no tenant. Its node may be reserved.
func (l *Timeline) Idle(g int) bool { return l.gpus[g].head == None && !l.gpus[g].closed }

// Reserved reports whether a node is reserved.
func (l *Timeline) Reserved(node int) bool { return l.nodes[node].reserved }

// Lends reports whether a job that is gone by end keeps clear of a node's reservation, if it has one.
func (l *Timeline) Lends(node int, end float64) bool {
	return !l.nodes[node].reserved || end <= l.nodes[node].from
}

// IdleGPUs returns how many GPUs of a type are idle.
func (l *Timeline) IdleGPUs(t int) int { return l.pools[t].idle }

// IdleOn is [Timeline.IdleGPUs] for one node.
func (l *Timeline) IdleOn(node int) int { return l.nodes[node].idle }

// EmptyNodes returns how many of a type's largest nodes are wholly free.
func (l *Timeline) EmptyNodes(t int) (nodes int) {
	for _, e := range l.Open(t, l.layout.NodeSize[t]) {
		if !l.nodes[e.Ref].reserved {
			nodes++
		}
	}
	return nodes
}

// Free returns how many GPUs of a type are idle and not reserved.
func (l *Timeline) Free(t int) int { return l.pools[t].free }

// FreeOn is [Timeline.Free] for one node.
func (l *Timeline) FreeOn(node int) int { return l.nodes[node].free }

// Drained returns when the last job on a node is expected to end, or -Inf.
func (l *Timeline) Drained(node int) float64 { return l.nodes[node].drained }

// Open returns a type's nodes that have at least so many GPUs idle, fullest first.
// An entry's Ref is the node, and its Value the GPUs.
func (l *Timeline) Open(t, gpus int) index.Index[int32] {
	open := l.pools[t].open
	return open[open.Search(0, float64(gpus), 0):]
}

// Ends returns the slots of a type's jobs, by expected end.
func (l *Timeline) Ends(t int) index.Index[int32] { return l.pools[t].ends }
