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
	dispatch.Bookings
	cluster *env.Cluster
	byType  [][]env.GPU // usable GPUs, the first to be free first
	idle    int         // GPUs that are free now, and that no accepted job waits for

	window, lambda float64
	prices         []float64 // by node, of one GPU for the whole window; unpriced until it is asked for

	gang  []env.GPU // the GPUs being tried
	taken []int     // by node, while a spread gang is gathered
}

const unpriced = -1

// reset leaves only the running jobs, on the share of the cluster that the bidders are of the waiting jobs.
func (c *market) reset(s *env.State, bidders []*env.Request, waiting int) {
	if c.cluster != s.Cluster() {
		nodes := len(s.Cluster().Nodes())
		c.cluster, c.byType, c.prices, c.taken = s.Cluster(), make([][]env.GPU, s.Cluster().Types()), make([]float64, nodes), make([]int, nodes)
	}
	c.Reset(s)
	c.Narrow(bidders, waiting)
	c.idle = dispatch.FreeGPUs(s)
	for t := range c.byType {
		c.byType[t] = c.byType[t][:0]
	}
	for _, g := range c.Order() {
		t := c.TypeOf(g)
		c.byType[t] = append(c.byType[t], g)
	}
}

// open begins a new batch.
func (c *market) open(window, lambda float64) {
	c.window, c.lambda = window, lambda
	for node := range c.prices {
		c.prices[node] = unpriced
	}
}

// price is λ^(used / capacity) − 1, in GPU time within the window.
func (c *market) price(node int) float64 {
	if c.prices[node] == unpriced {
		used := 0.0
		for _, g := range c.On(node) {
			used += min(c.Free(g), c.window)
		}
		capacity := c.window * float64(max(len(c.On(node)), 1))
		c.prices[node] = math.Pow(c.lambda, used/capacity) - 1
	}
	return c.prices[node]
}

// book takes a schedule's GPUs until its end, which raises their nodes' prices.
func (c *market) book(s schedule) {
	t := c.TypeOf(s.gpus[0])
	sooner := func(a, b env.GPU) int { return cmp.Or(cmp.Compare(c.Free(a), c.Free(b)), int(a-b)) }
	for _, g := range s.gpus {
		if c.Free(g) == 0 {
			c.idle--
		}
		c.prices[c.cluster.NodeOf(g)] = unpriced
		at := slices.Index(c.byType[t], g)
		c.byType[t] = slices.Delete(c.byType[t], at, at+1)
	}
	c.Book(dispatch.Placement{GPUs: s.gpus, Type: t, Ready: s.start}, s.end)
	c.byType[t] = dispatch.Merge(c.byType[t], s.gpus, sooner)
}
