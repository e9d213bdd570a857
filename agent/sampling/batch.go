package sampling

import (
	"cmp"
	"slices"

	"github.com/roost/roost/env"
)

// A batch is the jobs that start together, and the free GPUs that they divide.
type batch struct {
	jobs    []job
	free    pool
	workers int // free GPUs
}

// A job is a request, with what it can make of the batch's GPUs.
type job struct {
	*env.Request
	cluster          *env.Cluster
	least, most, pod int
	// speeds has, by type, the share of the job that one worker does in a second.
	speeds []float64
	// mixes is true if any workers will do, of the types on which it has a speed.
	mixes bool
}

// work is in GPU-seconds.
func work(r *env.Request) float64 { return r.Ideal * float64(r.GPUs) }

// newBatch takes the lightest jobs that fit together at their smallest sizes.
func newBatch(s *env.State, size int) *batch {
	b := &batch{free: freeGPUs(s)}
	for t := range b.free {
		b.workers += b.free.count(t)
	}
	waiting := slices.Clone(s.Window())
	slices.SortStableFunc(waiting, func(a, b *env.Request) int { return cmp.Compare(work(a), work(b)) })
	left := b.workers
	for _, r := range waiting {
		least, _ := r.Sizes()
		if least > left || len(b.jobs) == size {
			continue
		}
		b.jobs = append(b.jobs, b.describe(s.Cluster(), r))
		if b.assign(b.smallest()) != nil {
			left -= least
		} else {
			b.jobs = b.jobs[:len(b.jobs)-1]
		}
	}
	return b
}

func (b *batch) describe(c *env.Cluster, r *env.Request) job {
	j := job{Request: r, cluster: c, pod: max(r.PodGPUs, 1), speeds: make([]float64, len(b.free))}
	j.least, j.most = r.Sizes()
	j.mixes = r.Mixed && j.pod == 1
	var anyType, oneType int
	for t, nodes := range b.free {
		runTime := min(r.RunTimeAs(t, r.GPUs, 1), r.RunTime(t))
		j.speeds[t] = 1 / (runTime * float64(r.GPUs))
		if j.speeds[t] == 0 {
			continue
		}
		usable := 0
		for _, node := range nodes {
			if r.Accepts(node.index) {
				usable += len(node.gpus)
			}
		}
		j.mixes = j.mixes && usable == b.free.count(t)
		anyType, oneType = anyType+usable, max(oneType, usable)
	}
	if !j.mixes {
		anyType = oneType
	}
	j.most = min(j.most, anyType)
	return j
}

// smallest returns the category in which each job has its minimum.
func (b *batch) smallest() category {
	counts := make(category, len(b.jobs))
	for i, j := range b.jobs {
		counts[i] = j.least
	}
	return counts
}

// equalShareTime returns how long the job would compute on an equal share of every type.
func (b *batch) equalShareTime(j *job) float64 {
	speed := 0.0
	for t := range b.free {
		speed += j.speeds[t] * float64(b.free.count(t))
	}
	return float64(len(b.jobs)) / speed
}
