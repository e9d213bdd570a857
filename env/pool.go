package env

import "math"

const none = -1

// A pool indexes the GPUs of one type.
type pool struct {
	open  index // nodes with GPUs to give, fullest first
	ends  index // runs, by expected end
	hosts index // runs that have room for another job; see hostEntry
	free  int
	worth float64

	freeAt []float64 // cache for State.FreeAt, by gang size; empty when stale
}

type nodeState struct {
	free     int     // GPUs to give: none while it is reserved
	drained  float64 // when its last job is expected to end
	reserved bool
}

type gpuState struct {
	run         int32 // slot of the first job on it
	next        GPU   // in the same gang
	unavailable bool
}

func (p *pool) copyFrom(src *pool) {
	p.open, p.ends, p.hosts = reuse(p.open, src.open), reuse(p.ends, src.ends), reuse(p.hosts, src.hosts)
	p.free, p.worth, p.freeAt = src.free, src.worth, p.freeAt[:0]
}

// recount brings a node's figures, and its place in its pool, up to date.
func (s *State) recount(node int) {
	c, n := s.cluster, &s.nodes[node]
	free := 0
	n.drained = math.Inf(-1)
	for _, g := range s.gpus[c.firstGPU[node]:c.firstGPU[node+1]] {
		if g.run != none {
			n.drained = max(n.drained, s.runs[g.run].vacated)
		} else if !g.unavailable && !n.reserved {
			free++
		}
	}
	p := &s.pools[c.typeOf[node]]
	p.freeAt = p.freeAt[:0]
	if free == n.free {
		return
	}
	if n.free > 0 {
		p.open.remove(entry{value: float64(n.free), tie: int32(node), ref: int32(node)})
	}
	if free > 0 {
		p.open.insert(entry{value: float64(free), tie: int32(node), ref: int32(node)})
	}
	p.free, n.free = p.free+free-n.free, free
}

// recountGang recounts the nodes of the gang that begins at first.
func (s *State) recountGang(first GPU) {
	last := int32(none)
	for g := first; g != none; g = s.gpus[g].next {
		if node := s.cluster.nodeOf[g]; node != last {
			last = node
			s.recount(int(node))
		}
	}
}

// Free returns the number of GPUs of a type on which a job can start alone.
func (s *State) Free(t int) int { return s.pools[t].free }

// FreeOn is [State.Free] for one node.
func (s *State) FreeOn(node int) int { return s.nodes[node].free }

// EmptyNodes returns how many of a type's nodes have [Cluster.NodeSize] GPUs free.
func (s *State) EmptyNodes(t int) int {
	open := s.pools[t].open
	return len(open) - open.search(entry{value: float64(s.cluster.types[t].nodeSize)})
}

// AppendFree appends up to n free GPUs of a node to gpus.
func (s *State) AppendFree(gpus []GPU, node, n int) []GPU {
	n = min(n, s.nodes[node].free)
	for g := s.cluster.firstGPU[node]; n > 0; g++ {
		if s.gpus[g].run == none && !s.gpus[g].unavailable {
			gpus, n = append(gpus, g), n-1
		}
	}
	return gpus
}

// Drained returns when the last job on a node is expected to end; now, if there is none.
func (s *State) Drained(node int) float64 { return max(s.nodes[node].drained, s.now) }

// How far FreeAt looks: gang sizes, and completions.
const (
	freeAtGPUs = 32
	freeAtEnds = 48
)

// FreeAt returns when a type is expected to have room for a gang, on one node
// if its nodes are that large, provided that nothing else starts. It looks a
// bounded way ahead, and so may be early for a busy cluster.
func (s *State) FreeAt(t, gpus int) float64 {
	p := &s.pools[t]
	if len(p.freeAt) == 0 {
		s.forecast(t)
	}
	return max(p.freeAt[min(gpus, len(p.freeAt)-1)], s.now)
}

func (s *State) forecast(t int) {
	p, kind := &s.pools[t], &s.cluster.types[t]
	most, at := min(kind.gpus, freeAtGPUs), math.Inf(-1)
	onOne, total := 0, p.free
	if len(p.open) > 0 {
		onOne = int(p.open[len(p.open)-1].value)
	}
	fill := func() {
		for n := len(p.freeAt); n <= most && (n <= onOne || n > kind.nodeSize && n <= total); n++ {
			p.freeAt = append(p.freeAt, at)
		}
	}
	fill()
	s.foresee(t, freeAtEnds, func(when float64, node, freed int) bool {
		at, total, onOne = when, total+1, max(onOne, s.nodes[node].free+freed)
		fill()
		return len(p.freeAt) <= most
	})
	if len(p.freeAt) <= most {
		p.freeAt = append(p.freeAt, at)
	}
}

// foresee visits the busy GPUs of a type in the order in which they are
// expected to come free, over at most limit completions and for as long as
// visit returns true. freed counts those of the same node so far.
func (s *State) foresee(t, limit int, visit func(at float64, node, freed int) bool) {
	if len(s.scratch.freed) < len(s.nodes) {
		s.scratch.freed = make([]int, len(s.nodes))
	}
	c, freed, ends := s.cluster, s.scratch.freed, s.pools[t].ends
	seen, more := 0, true
	for ; more && seen < min(limit, len(ends)); seen++ {
		run := &s.runs[ends[seen].ref]
		for g := run.first; run.last && more && g != none; g = s.gpus[g].next {
			if node := int(c.nodeOf[g]); c.typeOf[node] == t && !s.gpus[g].unavailable && !s.nodes[node].reserved {
				freed[node]++
				more = visit(run.End, node, freed[node])
			}
		}
	}
	for _, e := range ends[:seen] {
		for g := s.runs[e.ref].first; g != none; g = s.gpus[g].next {
			freed[c.nodeOf[g]] = 0
		}
	}
}

// NextEnd returns when the next job on a type is expected to end, or +Inf.
func (s *State) NextEnd(t int) float64 {
	if ends := s.pools[t].ends; len(ends) > 0 {
		return ends[0].value
	}
	return math.Inf(1)
}
