package env

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/env/internal/index"
)

// A job that names its nodes costs a decision by those, and not by the size of the cluster.

func (r *Request) listNodes() {
	if len(r.Nodes) == 0 {
		return
	}
	c := r.cluster
	r.only = make([][]int, len(c.types))
	for _, name := range r.Nodes {
		if node, known := c.byName[name]; known {
			r.only[c.TypeOf(node)] = append(r.only[c.TypeOf(node)], node)
		}
	}
	for t, nodes := range r.only {
		slices.Sort(nodes)
		r.only[t] = slices.Compact(nodes)
	}
}

// nodesOf returns a type's nodes in rising order, or those of them that the job names.
func (r *Request) nodesOf(t int) []int {
	if r.only == nil {
		return r.cluster.types[t].nodes
	}
	return r.only[t]
}

// Accepts reports whether the job may use the node, and fits in the memory of its GPUs.
func (r *Request) Accepts(node int) bool {
	return (r.only == nil || r.names(node)) && r.Memory+r.PeakMemory <= r.cluster.memory(node)
}

func (r *Request) names(node int) bool {
	_, found := slices.BinarySearch(r.only[r.cluster.TypeOf(node)], node)
	return found
}

// namesFew reports whether it is quicker to put the job's own nodes of a type in order than to look for them among all.
func (r *Request) namesFew(t int) bool {
	const sortingCost = 16 // for each node, in looks at one
	return r.only != nil && sortingCost*len(r.only[t]) < len(r.cluster.types[t].nodes)
}

// bestRunTime is the job's ideal time on the nodes that it may use.
func (r *Request) bestRunTime() float64 {
	if r.only == nil {
		return r.Ideal
	}
	best := math.Inf(1)
	for t, nodes := range r.only {
		if slices.ContainsFunc(nodes, r.Accepts) {
			best = min(best, r.RunTime(t))
		}
	}
	return best
}

// open returns a type's nodes that have so many GPUs idle, fullest first. It may leave out
// those that the job does not name, and is valid until the next call.
func (u *running) open(r *Request, t, gpus int) index.Index[int32] {
	if !r.namesFew(t) {
		return u.line.Open(t, gpus)
	}
	u.named = u.named[:0]
	for _, node := range r.only[t] {
		if idle := u.line.IdleOn(node); idle >= gpus {
			u.named = append(u.named, index.Entry[int32]{Value: float64(idle), Tie: int32(node), Ref: int32(node)})
		}
	}
	slices.SortStableFunc(u.named, func(a, b index.Entry[int32]) int { return cmp.Compare(a.Value, b.Value) })
	return u.named
}

// cramped reports whether the job names its nodes, and they have too few idle GPUs for it.
func (u *running) cramped(r *Request) bool {
	idle := 0
	for _, nodes := range r.only {
		for _, node := range nodes {
			idle += u.line.IdleOn(node)
			if idle >= r.sizes[0] {
				return false
			}
		}
	}
	return r.only != nil
}
