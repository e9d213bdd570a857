package primaldual

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/env"
)

// A calendar says until when each GPU is taken, by running jobs and then by
// accepted ones, and what that makes each node cost. Times count from now.
type calendar struct {
	cluster *env.Cluster
	freeAt  []float64   // by GPU
	byNode  [][]env.GPU // usable GPUs, the first to be free first
	byType  [][]env.GPU // likewise
	idle    int         // GPUs that are free now, and that no accepted job waits for

	window, lambda float64
	prices         []float64 // by node, of one GPU for the whole window

	gang  []env.GPU // the GPUs being tried
	taken []int     // by node, while a spread gang is gathered
}

func (c *calendar) reset(s *env.State) {
	if cluster := s.Cluster(); cluster != c.cluster {
		nodes := len(cluster.Nodes())
		*c = calendar{
			cluster: cluster, freeAt: make([]float64, cluster.GPUs()), prices: make([]float64, nodes), taken: make([]int, nodes),
			byNode: make([][]env.GPU, nodes), byType: make([][]env.GPU, cluster.Types()),
		}
	}
	clear(c.freeAt)
	for run := range s.Running() {
		c.gang = s.AppendGPUs(c.gang[:0], run)
		for _, g := range c.gang {
			c.freeAt[g] = max(c.freeAt[g], run.End-s.Now(), env.Tolerance)
		}
	}
	c.idle = 0
	for t := range c.byType {
		c.byType[t] = c.byType[t][:0]
		c.idle += s.Free(t)
	}
	_, reserved := s.Reservation()
	first := env.GPU(0)
	for node, spec := range c.cluster.Nodes() {
		gpus := c.byNode[node][:0]
		for i := range spec.GPUs {
			if !slices.Contains(spec.Unavailable, i) && !slices.Contains(reserved, node) {
				gpus = append(gpus, first+env.GPU(i))
			}
		}
		c.sort(gpus)
		t := c.cluster.TypeOf(node)
		c.byNode[node], c.byType[t], first = gpus, append(c.byType[t], gpus...), first+env.GPU(spec.GPUs)
	}
	for _, gpus := range c.byType {
		c.sort(gpus)
	}
}

func (c *calendar) sort(gpus []env.GPU) {
	slices.SortFunc(gpus, func(a, b env.GPU) int { return cmp.Or(cmp.Compare(c.freeAt[a], c.freeAt[b]), int(a-b)) })
}

// open prices every node for a new batch.
func (c *calendar) open(window, lambda float64) {
	c.window, c.lambda = window, lambda
	for node := range c.prices {
		c.reprice(node)
	}
}

// reprice sets a node's price to λ^(used / capacity) − 1, in GPU time within the window.
func (c *calendar) reprice(node int) {
	used := 0.0
	for _, g := range c.byNode[node] {
		used += min(c.freeAt[g], c.window)
	}
	capacity := c.window * float64(max(len(c.byNode[node]), 1))
	c.prices[node] = math.Pow(c.lambda, used/capacity) - 1
}

// book takes a schedule's GPUs until its end, which raises their nodes' prices.
func (c *calendar) book(s schedule) {
	for _, g := range s.gpus {
		if c.freeAt[g] == 0 {
			c.idle--
		}
		c.freeAt[g] = s.end
	}
	last := -1
	for _, g := range s.gpus {
		if node := c.cluster.NodeOf(g); node != last {
			last = node
			c.sort(c.byNode[node])
			c.reprice(node)
		}
	}
	c.sort(c.byType[c.cluster.TypeOf(last)])
}
