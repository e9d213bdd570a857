package sampling

import (
	"math"
	"slices"

	"github.com/roost/roost/env"
)

// A gang is the GPUs of one job, in rising order, and its run time on them.
type gang struct {
	gpus    []env.GPU
	runTime float64
}

// assign gives each job up to its count of workers, or returns nil if some job
// cannot run. Jobs that keep to one type choose first, and the others divide the rest.
func (b *batch) assign(counts category) []gang {
	free := b.free.clone()
	gangs := make([]gang, len(b.jobs))
	var mixing []int
	for i := range b.jobs {
		if j := &b.jobs[i]; j.mixes {
			mixing = append(mixing, i)
		} else {
			gangs[i] = j.takeOneType(free, counts[i])
		}
	}
	if len(mixing) > 0 {
		b.divide(free, mixing, counts, gangs)
	}
	if slices.ContainsFunc(gangs, func(g gang) bool { return math.IsInf(g.runTime, 1) }) {
		return nil
	}
	return gangs
}

// on returns the gang of these GPUs, whose run time is +Inf if they are too few.
func (j *job) on(gpus []env.GPU) gang {
	if len(gpus) < j.least {
		return gang{runTime: math.Inf(1)}
	}
	slices.Sort(gpus)
	return gang{gpus, j.RunTimeOn(gpus)}
}

// takeOneType takes up to count workers of the type on which the job ends first.
func (j *job) takeOneType(free pool, count int) gang {
	best, bestType := j.on(nil), -1
	var rest []node
	for t := range free {
		nodes := slices.Clone(free[t])
		if g := j.trim(j.on(take(nil, nodes, j, count))); g.runTime < best.runTime {
			best, bestType, rest = g, t, nodes
		}
	}
	if bestType >= 0 {
		free[bestType] = rest
	}
	return best
}

// divide sets the gangs of the jobs that mix types.
func (b *batch) divide(free pool, mixing []int, counts category, gangs []gang) {
	supply, demand, values := make([]int, len(free)), make([]int, len(mixing)), make([][]float64, len(mixing))
	for t := range free {
		supply[t] = free.count(t)
	}
	for row, i := range mixing {
		demand[row], values[row] = counts[i], b.jobs[i].values(counts[i], supply)
	}
	for row, byType := range transport(supply, demand, values) {
		j := &b.jobs[mixing[row]]
		var gpus []env.GPU
		for t, n := range byType {
			if j.speeds[t] > 0 {
				gpus = take(gpus, free[t], j, n)
			}
		}
		gangs[mixing[row]] = j.trim(j.on(gpus))
	}
}

// values returns the speed of a worker of each type, in seconds that it takes off
// the job's run time on count average workers. Steps of different models do not add up.
func (j *job) values(count int, supply []int) []float64 {
	speed, workers := 0.0, 0.0
	for t, n := range supply {
		speed, workers = speed+j.speeds[t]*float64(n), workers+float64(n)
	}
	runTime := workers / (speed * float64(count))
	values := make([]float64, len(supply))
	for t := range values {
		values[t] = j.speeds[t] * runTime * runTime
	}
	return values
}

// trim keeps only the GPUs of one node if the job is quicker without the network.
func (j *job) trim(g gang) gang {
	best := g
	for rest := g.gpus; len(rest) > 0; {
		n := 1
		for n < len(rest) && j.cluster.NodeOf(rest[n]) == j.cluster.NodeOf(rest[0]) {
			n++
		}
		if alone := j.on(rest[:n]); alone.runTime < best.runTime {
			best = alone
		}
		rest = rest[n:]
	}
	return best
}
