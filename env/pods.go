package env

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// A job with PodSizes is dealt to nodes in their order, each taking the largest pods that fit.
// That may miss a way to pack them, but it is quick, and the GPUs on each node show which pods went there.

// maxPodSizes bounds a deal, which takes time by pods times nodes.
const maxPodSizes = 1024

func checkPodSizes(j *Job) error {
	if len(j.PodSizes) == 0 {
		return nil
	}
	sum := 0
	for _, size := range j.PodSizes {
		if err := inRange("pod_sizes", float64(size), 1, MaxGPUs); err != nil {
			return err
		}
		sum += size
	}
	switch least, most := j.Sizes(); {
	case len(j.PodSizes) > maxPodSizes:
		return fmt.Errorf("pod_sizes: it lists more than %d pods", maxPodSizes)
	case sum != j.GPUs:
		return fmt.Errorf("pod_sizes: they add up to %d, and the job has %d GPUs", sum, j.GPUs)
	case j.PodGPUs > 0 || j.Mixed || least < most:
		return errors.New("pod_sizes: it does not go with pod_gpus, mixed, min_gpus or max_gpus")
	}
	return nil
}

func largestFirst(sizes []int) []int {
	return slices.SortedFunc(slices.Values(sizes), func(a, b int) int { return cmp.Compare(b, a) })
}

// deal hands sorted pods to nodes that come with the GPUs that each has for them, and reports
// whether all found one. It tells take, unless that is nil, of the GPUs that each node gives.
func deal(pods []int, rooms iter.Seq2[int, int], take func(node, gpus int)) bool {
	left := slices.Clone(pods)
	for node, room := range rooms {
		taken := 0
		left = slices.DeleteFunc(left, func(size int) bool {
			fits := taken+size <= room
			taken += size * count(fits)
			return fits
		})
		if take != nil && taken > 0 {
			take(node, taken)
		}
		if len(left) == 0 {
			return true
		}
	}
	return false
}

// dealt reports whether the sorted GPUs, which are as many as the pods have, are those of a deal.
func (c *Cluster) dealt(pods []int, gpus []GPU) bool {
	return deal(pods, func(yield func(node, room int) bool) {
		for first, i := 0, 1; i <= len(gpus); i++ {
			if node := c.NodeOf(gpus[first]); i == len(gpus) || c.NodeOf(gpus[i]) != node {
				if !yield(node, i-first) {
					return
				}
				first = i
			}
		}
	}, nil)
}

// dealOn is deal on the nodes of a type.
func (r *Request) dealOn(t int, room func(node int) int, take func(node, gpus int)) bool {
	return deal(r.pods, func(yield func(node, room int) bool) {
		for _, node := range r.nodesOf(t) {
			if !yield(node, room(node)) {
				return
			}
		}
	}, take)
}

// gatherPods is gather for a job with PodSizes.
func (a admission) gatherPods(gang []GPU, r *Request, t int, in domain) []GPU {
	runTime := r.backfillTime(t, r.GPUs, true)
	r.dealOn(t, func(node int) int {
		if a.line.IdleOn(node) == 0 || !in.has(node) {
			return 0
		}
		room, _ := a.room(r, node, runTime)
		return r.portion(min(a.line.IdleOn(node), room), r.GPUs)
	}, func(node, gpus int) { gang = a.appendIdle(gang, node, gpus) })
	return gang
}

// holdsPods reports whether a type would hold a job with PodSizes, in so many GPUs of each node, if nothing else ran.
func (r *Request) holdsPods(t int, gpus func(node int) int) bool {
	return r.dealOn(t, func(node int) int {
		fit, _ := r.within(node, func(string) float64 { return 0 })
		return count(r.Accepts(node)) * r.portion(min(gpus(node), fit), r.GPUs)
	}, nil)
}
