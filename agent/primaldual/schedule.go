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
// returns a lower bound on the end of any schedule.
func (c *market) cheapest(r *env.Request) (best schedule, soonest float64) {
	best.price, soonest = math.Inf(1), math.Inf(1)
	for gpus, runTime := range c.gangs(r, &soonest) {
		start, price := 0.0, 0.0
		for _, g := range gpus {
			if c.Free(g) > start {
				start = c.Free(g)
			}
		}
		end := start + runTime
		if end < soonest {
			soonest = end
		}
		if end > c.window {
			continue
		}
		for _, g := range gpus {
			price += c.price(c.cluster.NodeOf(g)) * runTime / c.window
		}
		if price < best.price || price == best.price && end < best.end {
			best = schedule{append(best.gpus[:0], gpus...), start, end, price}
		}
	}
	slices.Sort(best.gpus)
	return best, soonest
}

// gangs yields sets of GPUs for the job, each with its run time there: for each
// type and size, the first GPUs to be free on each node, and across nodes. It passes
// over those that cannot end within the window, and lowers soonest to a bound on their ends.
func (c *market) gangs(r *env.Request, soonest *float64) iter.Seq2[[]env.GPU, float64] {
	return func(yield func([]env.GPU, float64) bool) {
		least, most := r.Sizes()
		for t, ofType := range c.byType {
			most := min(most, len(ofType)/podSize(r)*podSize(r))
			for n := least; n <= most; n = nextSize(r, n, most, c.cluster.NodeSize(t)) {
				if bound := c.Free(ofType[n-1]) + shortestRun(r, t, n); bound > c.window {
					*soonest = min(*soonest, bound)
				} else if !c.onOneNode(r, t, n, soonest, yield) || !c.acrossNodes(r, t, n, yield) {
					return
				}
			}
		}
	}
}

// shortestRun is a lower bound on the job's run time on n GPUs of a type.
func shortestRun(r *env.Request, t, n int) float64 {
	if r.Gradients > 0 { // it then depends on the number of nodes
		return 0
	}
	return min(r.RunTimeAs(t, n, 1), r.RunTimeAs(t, n, 2))
}

func podSize(r *env.Request) int { return max(r.PodGPUs, 1) }

// nextSize steps through every size up to a node's, and then doubles up to most.
func nextSize(r *env.Request, n, most, nodeSize int) int {
	if n < nodeSize || n == most {
		return n + podSize(r)
	}
	return min(2*n, most)
}

func (c *market) onOneNode(r *env.Request, t, n int, soonest *float64, yield func([]env.GPU, float64) bool) bool {
	runTime := r.RunTimeAs(t, n, 1)
	for _, node := range c.Nodes(t) {
		if len(node.GPUs) < n {
			continue
		}
		switch end := c.Free(node.GPUs[n-1]) + runTime; {
		case end > c.window:
			if end < *soonest {
				*soonest = end
			}
		case !r.Accepts(node.Index):
		case !yield(node.GPUs[:n], runTime):
			return false
		case c.Free(node.GPUs[len(node.GPUs)-1]) == 0:
			return true // no node is cheaper or sooner than an empty one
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
			c.gang = append(c.gang, c.On(node)[taken-pod:taken]...)
		}
		if len(c.gang) == n {
			break
		}
	}
	return nodes
}
