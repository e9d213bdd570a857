package dispatch

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/env"
)

// Bookings are a planner's scratch calendar: when the state expects each GPU to be
// free, and the jobs that the planner has booked after that. Its times are in
// seconds from now. It leaves out GPUs that are unavailable or reserved.
//
// The zero value is ready for [Bookings.Reset]. What it returns is valid until the next.
type Bookings struct {
	cluster *env.Cluster
	free    []float64   // by GPU
	idle    []float64   // by GPU, for how long from now nothing uses it
	on      [][]env.GPU // by node, its usable GPUs, the first to come free first
	nodes   [][]Node    // by type
	open    [][]Node    // by type, those that had an idle GPU before anything was booked
	usable  []env.GPU   // see Order

	// These last from one reset to the next, which then sorts only the GPUs that have changed.
	ends  []float64 // by GPU, on the state's clock: -Inf if it is idle, and +Inf if it is not usable
	order []env.GPU // all GPUs, by their ends

	// These are memory to reuse.
	moved      []env.GPU
	placements []Placement
	later      []piece
}

// A Node is the usable GPUs of one node, the first to come free first.
type Node struct {
	Index int
	GPUs  []env.GPU
}

// Reset leaves only the running jobs in the calendar.
func (k *Bookings) Reset(s *env.State) { k.ResetUntil(s, nil) }

// ResetUntil is [Bookings.Reset] for a planner with its own view of when each
// running job ends. One that should have ended already is about to.
func (k *Bookings) ResetUntil(s *env.State, until func(*env.Run) float64) {
	if k.cluster != s.Cluster() {
		k.layOut(s.Cluster())
	}
	now, stay := s.Now(), k.order[:0]
	k.moved = k.moved[:0]
	for _, g := range k.order {
		end := s.FreeFrom(g)
		k.free[g], k.idle[g] = 0, math.Inf(1)
		if !math.IsInf(end, 0) {
			if until != nil {
				end = lastEnd(s, g, until)
			}
			k.free[g], k.idle[g] = end-now, 0
			if k.free[g] <= env.Tolerance {
				k.free[g], end = env.Tolerance, now
			}
		}
		if end == k.ends[g] {
			stay = append(stay, g)
		} else {
			k.ends[g], k.moved = end, append(k.moved, g)
		}
	}
	k.order = Merge(stay, k.moved, k.compareEnds)
	usable, _ := slices.BinarySearchFunc(k.order, math.Inf(1), func(g env.GPU, end float64) int { return cmp.Compare(k.ends[g], end) })
	k.usable = append(k.usable[:0], k.order[:usable]...)
	k.deal()
}

func (k *Bookings) layOut(c *env.Cluster) {
	n := c.GPUs()
	*k = Bookings{
		cluster: c, free: make([]float64, n), idle: make([]float64, n), nodes: make([][]Node, c.Types()), open: make([][]Node, c.Types()),
		ends: slices.Repeat([]float64{math.NaN()}, n), // equal to no end
	}
	for g := range env.GPU(n) {
		k.order = append(k.order, g)
	}
	room := make([]env.GPU, n)
	for _, node := range c.Nodes() {
		k.on, room = append(k.on, room[:0:node.GPUs]), room[node.GPUs:]
	}
}

func lastEnd(s *env.State, g env.GPU, until func(*env.Run) float64) float64 {
	last := s.Now()
	for run := range s.Tenants(g) {
		last = max(last, until(run))
	}
	return last
}

func (k *Bookings) compareEnds(a, b env.GPU) int {
	if k.ends[a] != k.ends[b] {
		return cmp.Compare(k.ends[a], k.ends[b])
	}
	return cmp.Or(k.TypeOf(a)-k.TypeOf(b), int(a-b))
}

// Merge sorts moved, and puts each in its place among sorted, which are in order.
func Merge(sorted, moved []env.GPU, compare func(a, b env.GPU) int) []env.GPU {
	slices.SortFunc(moved, compare)
	all := append(sorted, moved...)
	for i, g := range slices.Backward(moved) {
		at, _ := slices.BinarySearchFunc(all[:len(sorted)], g, compare)
		copy(all[at+i+1:], all[at:len(sorted)])
		all[at+i], sorted = g, sorted[:at]
	}
	return all
}

// deal gives the usable GPUs to their nodes, and the nodes to their types.
func (k *Bookings) deal() {
	for node := range k.on {
		k.on[node] = k.on[node][:0]
	}
	for _, g := range k.usable {
		node := k.cluster.NodeOf(g)
		k.on[node] = append(k.on[node], g)
	}
	for t := range k.nodes {
		k.nodes[t], k.open[t] = k.nodes[t][:0], k.open[t][:0]
	}
	for node, gpus := range k.on {
		if len(gpus) == 0 {
			continue
		}
		t := k.cluster.TypeOf(node)
		k.nodes[t] = append(k.nodes[t], Node{node, gpus})
		if k.free[gpus[0]] == 0 {
			k.open[t] = append(k.open[t], Node{node, gpus})
		}
	}
}

// Narrow is for a planner that weighs only some of the waiting jobs. So that they meet as much
// competition as all would, it keeps the same share of each type's GPUs: whole nodes, those first
// on which a GPU comes free first. It always keeps idle GPUs, and enough for the largest job.
func (k *Bookings) Narrow(jobs []*env.Request, waiting int) {
	if len(jobs) >= waiting {
		return
	}
	largest := 0
	for _, r := range jobs {
		largest = max(largest, r.GPUs)
	}
	wanted, kept := make([]int, len(k.nodes)), make([]bool, len(k.on))
	for t := range wanted {
		wanted[t] = max(k.cluster.TypeGPUs(t)*len(jobs)/waiting, largest)
	}
	narrow := k.usable[:0]
	for _, g := range k.usable {
		node := k.cluster.NodeOf(g)
		if t := k.cluster.TypeOf(node); !kept[node] && (wanted[t] > 0 || k.free[g] == 0) {
			kept[node], wanted[t] = true, wanted[t]-len(k.on[node])
		}
		if kept[node] {
			narrow = append(narrow, g)
		}
	}
	k.usable = narrow
	k.deal()
}

// Order returns the usable GPUs by when they were free before anything was booked, and then by type.
func (k *Bookings) Order() []env.GPU { return k.usable }

// Nodes returns those of a type that have usable GPUs.
func (k *Bookings) Nodes(t int) []Node { return k.nodes[t] }

// On returns a node's usable GPUs, the first to come free first.
func (k *Bookings) On(node int) []env.GPU { return k.on[node] }

// TypeOf returns a GPU's type.
func (k *Bookings) TypeOf(g env.GPU) int { return k.cluster.TypeOf(k.cluster.NodeOf(g)) }

// Free returns when a GPU has nothing more booked.
func (k *Bookings) Free(g env.GPU) float64 { return k.free[g] }

// Kinds numbers the nodes from 0 to n-1, so that those of one type on which the same jobs may run
// share a number. A plan needs no more places of one kind than it has jobs.
func (k *Bookings) Kinds(jobs []*env.Request) (kindOf []int, n int) {
	kindOf = make([]int, len(k.on))
	accepted := make([]byte, len(jobs))
	for _, nodes := range k.nodes {
		known := map[string]int{}
		for _, node := range nodes {
			for i, r := range jobs {
				accepted[i] = 0
				if r.Accepts(node.Index) {
					accepted[i] = 1
				}
			}
			kind, seen := known[string(accepted)]
			if !seen {
				kind, known[string(accepted)] = n, n
				n++
			}
			kindOf[node.Index] = kind
		}
	}
	return kindOf, n
}

func (k *Bookings) sort(gpus []env.GPU) {
	slices.SortStableFunc(gpus, func(a, b env.GPU) int { return cmp.Compare(k.free[a], k.free[b]) })
}

// Book takes a placement from when it is ready until end.
func (k *Bookings) Book(b Placement, end float64) {
	for i, g := range b.GPUs {
		k.free[g], k.idle[g] = max(k.free[g], end), min(k.idle[g], b.Ready)
		if node := k.cluster.NodeOf(g); i+1 == len(b.GPUs) || k.cluster.NodeOf(b.GPUs[i+1]) != node {
			k.sort(k.on[node])
		}
	}
}

// Idle reports whether some GPU of a type has nothing to do now.
func (k *Bookings) Idle(t int) bool {
	return slices.ContainsFunc(k.open[t], func(n Node) bool {
		return slices.ContainsFunc(n.GPUs, func(g env.GPU) bool { return k.idle[g] > 0 })
	})
}
