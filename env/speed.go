package env

import "math"

// RunTime returns the job's estimated run time alone on as few nodes of a type
// as hold it, or +Inf if it cannot run there.
func (r *Request) RunTime(t int) float64 { return r.times[t].best }

// RunTimeAs is [Request.RunTime] for a given number of GPUs and of nodes.
func (r *Request) RunTimeAs(t, gpus, nodes int) float64 {
	switch {
	case gpus == r.GPUs && nodes == 1:
		return r.times[t].packed
	case gpus == r.GPUs && r.Gradients == 0:
		return r.times[t].spread
	}
	return r.compute(t, gpus, nodes)
}

// RunTimeOn is [Request.RunTime] on exactly these GPUs, which are in rising
// order. On mixed types each GPU gets data in proportion to its speed.
func (r *Request) RunTimeOn(gpus []GPU) float64 {
	c := r.cluster
	t, nodes, mixed := c.span(gpus)
	if !mixed {
		return r.RunTimeAs(t, len(gpus), nodes)
	}
	rate, bandwidth := 0.0, math.Inf(1)
	for _, g := range gpus {
		t := c.typeOfGPU(g)
		worker := r.workerRate(t, len(gpus), true)
		if worker == 0 {
			return math.Inf(1)
		}
		rate += worker
		bandwidth = min(bandwidth, c.types[t].bandwidth)
	}
	return 1/rate + r.networkTime(len(gpus), nodes, bandwidth)
}

// span returns the type of the first GPU, the number of nodes, and whether
// there are other types.
func (c *Cluster) span(gpus []GPU) (t, nodes int, mixed bool) {
	t, last := c.typeOfGPU(gpus[0]), none
	for _, g := range gpus {
		if node := c.NodeOf(g); node != last {
			last, nodes, mixed = node, nodes+1, mixed || c.TypeOf(node) != t
		}
	}
	return t, nodes, mixed
}

// timesOn works out each different run time once, as they are much of the cost of a snapshot.
func (r *Request) timesOn(t int) runTimes {
	packed := r.compute(t, r.GPUs, 1)
	times := runTimes{packed, packed, packed}
	if r.GPUs > 1 || r.Gradients > 0 {
		times.spread = r.compute(t, r.GPUs, 2)
	}
	if nodes := r.fewestNodes(t); nodes > 1 {
		times.best = r.compute(t, r.GPUs, nodes)
	}
	return times
}

func (r *Request) compute(t, gpus, nodes int) float64 {
	rate := float64(gpus) * r.workerRate(t, gpus, nodes > 1)
	return 1/rate + r.networkTime(gpus, nodes, r.cluster.types[t].bandwidth)
}

// workerRate returns the share of the job that one GPU of a gang does in a second.
func (r *Request) workerRate(t, gang int, spread bool) float64 {
	name := r.cluster.types[t].name
	switch {
	case !r.acceptsType(t):
		return 0
	case r.Gradients > 0:
		return r.tableSpeed(name, 1, false) / r.steps
	case r.steps > 0:
		return r.tableSpeed(name, gang, spread) / float64(gang) / r.steps
	}
	shortest := math.Inf(1)
	for gpuType, seconds := range r.RunTimes {
		if r.cluster.types[t].is(gpuType) {
			shortest = min(shortest, seconds)
		}
	}
	return 1 / shortest / float64(r.GPUs)
}

// tableSpeed returns the profile's steps per second. A job that gives a
// duration can run on a type that the profile does not know, at the geometric
// mean of its speeds on the others.
func (r *Request) tableSpeed(gpuType string, gpus int, spread bool) float64 {
	table, share := r.cluster.profile, 1.0
	if r.fractional() {
		share = r.Fraction
	}
	spread = spread && gpus > 1
	if r.Duration == 0 || table.KnowsType(gpuType) {
		return share * table.Speed(r.Model, gpuType, gpus, spread)
	}
	logs, n := 0.0, 0.0
	for _, other := range table.Types() {
		if speed := table.Speed(r.Model, other, gpus, spread); speed > 0 {
			logs, n = logs+math.Log(speed), n+1
		}
	}
	return share * math.Exp(logs/max(n, 1))
}

// networkTime returns the seconds that the whole job spends exchanging
// gradients, once for each round of as many steps as it has GPUs.
func (r *Request) networkTime(gpus, nodes int, gbps float64) float64 {
	if r.Gradients == 0 || nodes == 1 {
		return 0
	}
	n := float64(gpus)
	copies := 2 * (n - 1) / n // around a ring
	if r.Sync == ParameterServer {
		copies = 2 * n / float64(nodes) // to and from each node's server
	}
	const megabytesPerGbit = 125
	return r.steps / n * copies * r.Gradients / (gbps * megabytesPerGbit)
}
