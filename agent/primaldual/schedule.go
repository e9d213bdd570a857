package primaldual

import (
	"iter"
	"math"
	"slices"

	"github.com/roost/roost/env"
)

// A schedule is one way to run a job. Times count from now.
type schedule struct {
	gpus       []env.GPU // rising
	start, end float64
	price      float64
}

// cheapest returns the job's cheapest schedule that ends within the window, of
// equals the one that ends first; its price is +Inf if there is none. It also
// returns the soonest end of any schedule.
func (c *market) cheapest(r *env.Request) (best schedule, soonest float64) {
	best.price, soonest = math.Inf(1), math.Inf(1)
	for gpus, runTime := range c.gangs(r) {
		start, price := 0.0, 0.0
		for _, g := range gpus {
			start = max(start, c.Free(g))
			price += c.prices[c.cluster.NodeOf(g)] * runTime / c.window
		}
		end := start + runTime
		soonest = min(soonest, end)
		if end <= c.window && (price < best.price || price == best.price && end < best.end) {
			best = schedule{append(best.gpus[:0], gpus...), start, end, price}
		}
	}
	slices.Sort(best.gpus)
	return best, soonest
}

// gangs yields sets of GPUs for the job, each with its run time there: for each
// type and size, the first GPUs to be free on each node, and across nodes.
func (c *market) gangs(r *env.Request) iter.Seq2[[]env.GPU, float64] {
	return func(yield func([]env.GPU, float64) bool) {
		least, most := r.Sizes()
		for t, ofType := range c.byType {
			most := min(most, len(ofType)/podSize(r)*podSize(r))
			for n := least; n <= most; n = nextSize(r, n, most, c.cluster.NodeSize(t)) {
				if !c.onOneNode(r, t, n, yield) || !c.acrossNodes(r, t, n, yield) {
					return
				}
			}
		}
	}
}

func podSize(r *env.Request) int { return max(r.PodGPUs, 1) }

// nextSize steps through every size up to a node's, and then doubles up to most.
func nextSize(r *env.Request, n, most, nodeSize int) int {
	if n < nodeSize || n == most {
		return n + podSize(r)
	}
	return min(2*n, most)
}

func (c *market) onOneNode(r *env.Request, t, n int, yield func([]env.GPU, float64) bool) bool {
	runTime := r.RunTimeAs(t, n, 1)
	for node, gpus := range c.byNode {
		if len(gpus) >= n && c.cluster.TypeOf(node) == t && r.Accepts(node) && !yield(gpus[:n], runTime) {
			return false
		}
	}
	return true
}

// acrossNodes also tries ever thinner spreads for a job with parameter servers,
// since each further node brings a server.
func (c *market) acrossNodes(r *env.Request, t, n int, yield func([]env.GPU, float64) bool) bool {
	pod := podSize(r)
	for pods := min(n-pod, c.cluster.NodeSize(t)) / pod; pods > 0; pods /= 2 {
		nodes := c.spread(r, t, n, pods*pod)
		if len(c.gang) < n {
			break
		}
		if !yield(c.gang, r.RunTimeAs(t, n, nodes)) {
			return false
		}
		if r.Sync != env.ParameterServer {
			break
		}
	}
	return true
}

// spread gathers in c.gang the first n GPUs of a type to be free, in whole pods
// and with at most perNode on one node. It returns the number of nodes.
func (c *market) spread(r *env.Request, t, n, perNode int) (nodes int) {
	clear(c.taken)
	c.gang = c.gang[:0]
	pod := podSize(r)
	for _, g := range c.byType[t] {
		node := c.cluster.NodeOf(g)
		if c.taken[node] == perNode || !r.Accepts(node) {
			continue
		}
		c.taken[node]++
		taken := c.taken[node]
		if taken == pod {
			nodes++
		}
		if taken%pod == 0 {
			c.gang = append(c.gang, c.byNode[node][taken-pod:taken]...)
		}
		if len(c.gang) == n {
			break
		}
	}
	return nodes
}
