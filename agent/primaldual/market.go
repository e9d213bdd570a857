package primaldual

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/agent/internal/dispatch"
	"github.com/roost/roost/env"
)

// A market prices each node by how much of a window is booked on it. Times count from now.
type market struct {
	*dispatch.Bookings
	cluster *env.Cluster
	byType  [][]env.GPU // usable GPUs, the first to be free first
	byNode  [][]env.GPU // likewise, as the bookings keep them
	idle    int         // GPUs that are free now, and that no accepted job waits for

	window, lambda float64
	prices         []float64 // by node, of one GPU for the whole window

	gang  []env.GPU // the GPUs being tried
	taken []int     // by node, while a spread gang is gathered
}

func newMarket(s *env.State) *market {
	nodes := len(s.Cluster().Nodes())
	c := &market{
		Bookings: dispatch.NewBookings(s), cluster: s.Cluster(), idle: dispatch.FreeGPUs(s),
		byType: make([][]env.GPU, s.Cluster().Types()), byNode: make([][]env.GPU, nodes),
		prices: make([]float64, nodes), taken: make([]int, nodes),
	}
	for t := range c.byType {
		for _, node := range c.Nodes(t) {
			c.byNode[node.Index], c.byType[t] = node.GPUs, append(c.byType[t], node.GPUs...)
		}
		c.sortType(t)
	}
	return c
}

func (c *market) sortType(t int) {
	slices.SortFunc(c.byType[t], func(a, b env.GPU) int { return cmp.Or(cmp.Compare(c.Free(a), c.Free(b)), int(a-b)) })
}

// open prices every node for a new batch.
func (c *market) open(window, lambda float64) {
	c.window, c.lambda = window, lambda
	for node := range c.prices {
		c.reprice(node)
	}
}

// reprice sets a node's price to λ^(used / capacity) − 1, in GPU time within the window.
func (c *market) reprice(node int) {
	used := 0.0
	for _, g := range c.byNode[node] {
		used += min(c.Free(g), c.window)
	}
	capacity := c.window * float64(max(len(c.byNode[node]), 1))
	c.prices[node] = math.Pow(c.lambda, used/capacity) - 1
}

// book takes a schedule's GPUs until its end, which raises their nodes' prices.
func (c *market) book(s schedule) {
	for _, g := range s.gpus {
		if c.Free(g) == 0 {
			c.idle--
		}
	}
	t := c.cluster.TypeOf(c.cluster.NodeOf(s.gpus[0]))
	c.Book(dispatch.Placement{GPUs: s.gpus, Type: t, Ready: s.start}, s.end)
	c.sortType(t)
	last := -1
	for _, g := range s.gpus {
		if node := c.cluster.NodeOf(g); node != last {
			last = node
			c.reprice(node)
		}
	}
}
