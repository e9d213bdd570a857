package sampling

import (
	"slices"

	"github.com/roost/roost/env"
)

// A pool has, by type, the nodes with GPUs to give.
type pool [][]node

type node struct {
	index int
	gpus  []env.GPU // shared between copies, and so only ever cut from the front
}

func freeGPUs(s *env.State) pool {
	c := s.Cluster()
	p := make(pool, c.Types())
	for index := range c.Nodes() {
		if free := s.FreeOn(index); free > 0 {
			t := c.TypeOf(index)
			p[t] = append(p[t], node{index, s.AppendFree(nil, index, free)})
		}
	}
	return p
}

func (p pool) clone() pool {
	clone := make(pool, len(p))
	for t := range p {
		clone[t] = slices.Clone(p[t])
	}
	return clone
}

func (p pool) count(t int) (gpus int) {
	for _, n := range p[t] {
		gpus += len(n.gpus)
	}
	return gpus
}

// take moves up to want GPUs from the nodes to the gang, on few nodes: from the
// fullest that has all that is still wanted, or else from the emptiest.
func take(gang []env.GPU, nodes []node, j *job, want int) []env.GPU {
	for want > 0 {
		var best *node
		room := 0
		for i := range nodes {
			has := len(nodes[i].gpus) / j.pod * j.pod
			if j.Accepts(nodes[i].index) && (room < want && has > room || has >= want && has < room) {
				best, room = &nodes[i], has
			}
		}
		if best == nil {
			break
		}
		n := min(room, want)
		gang, best.gpus, want = append(gang, best.gpus[:n]...), best.gpus[n:], want-n
	}
	return gang
}
