package profile

import (
	"cmp"
	"math"
)

// This file is the stage model of Cuckoo (Zhang et al., SoCC 2025). Two partners
// go through the same cycle in lockstep, the follower one stage behind.
const (
	loading = iota
	computing
	exchanging
	resting
	stagesInCycle
)

// defaultContention is the λ of the paper's example: work that two jobs do at once takes twice as
// long.
const defaultContention = 2

// warmUpRounds bounds the wait for a cycle to repeat, which usually takes two or three. One that still
// varies is averaged over as many more, and 60 is a multiple of every period up to 6.
const warmUpRounds = 60

// A worker is one job in the cycle. GPU and network work is asynchronous, so it
// carries what is unfinished from stage to stage. All times are milliseconds.
type worker struct {
	load, forward, backward, communicate float64
	deferred, follows                    bool

	gpu, network float64 // carried
}

// ring is how an all-reduce among so many GPUs compares with one between two.
func ring(gpus int) float64 { return 2 * float64(gpus-1) / float64(gpus) }

func (s *Stages) worker(gpus int) worker {
	return worker{load: s.Load, forward: s.Forward, backward: s.Backward,
		communicate: s.Communicate * ring(gpus), deferred: s.Deferred}
}

// alone is the length of the worker's cycle without a partner. The backward pass
// overlaps the exchange, and a deferred model loads its next batch during both.
func (w *worker) alone() float64 {
	if w.deferred {
		return w.forward + max(w.load, w.backward, w.communicate)
	}
	return w.load + w.forward + max(w.backward, w.communicate)
}

func (s *Stages) speed(at shape) float64 {
	w := s.worker(at.gpus)
	step := w.alone()
	if at.placement == severalNodes {
		step += cmp.Or(s.Network, s.Communicate) * ring(at.gpus)
	}
	return float64(at.gpus) * 1000 / step
}

// stagedPair returns each one's speed relative to alone, led by whichever makes
// the cycle shorter.
func stagedPair(a, b *Stages, gpus int, contention float64) [2]float64 {
	contention = cmp.Or(contention, defaultContention)
	x, y := a.worker(gpus), b.worker(gpus)
	together := min(total(cycle(x, y, contention)), total(cycle(y, x, contention)))
	return [2]float64{min(1, x.alone()/together), min(1, y.alone()/together)}
}

func total(lengths [stagesInCycle]float64) (sum float64) {
	for _, length := range lengths {
		sum += length
	}
	return sum
}

// cycle returns the lengths of the stages once they repeat. A few pairs swing
// between several cycles for ever, and get the mean.
func cycle(leader, follower worker, contention float64) (average [stagesInCycle]float64) {
	follower.follows = true
	var lengths [stagesInCycle]float64
	for round := range 2 * warmUpRounds {
		change := 0.0
		for _, stage := range [...]int{computing, exchanging, resting, loading} {
			length := runStage(&leader, &follower, stage, contention)
			change, lengths[stage] = change+math.Abs(length-lengths[stage]), length
			if round >= warmUpRounds {
				average[stage] += length / warmUpRounds
			}
		}
		if change <= 1e-9*total(lengths) {
			return lengths
		}
	}
	return average
}

// runStage takes both workers through the leader's given stage, and returns its length.
func runStage(leader, follower *worker, stage int, contention float64) float64 {
	behind := (stage + stagesInCycle - 1) % stagesInCycle
	leader.enter(stage)
	follower.enter(behind)
	gpuStretch, networkStretch := 1.0, 1.0
	if leader.gpu > 0 && follower.gpu > 0 {
		gpuStretch = contention
	}
	if leader.network > 0 && follower.network > 0 {
		networkStretch = contention
	}
	length := max(leader.needs(stage, gpuStretch, networkStretch), follower.needs(behind, gpuStretch, networkStretch))
	leader.advance(length/gpuStretch, length/networkStretch)
	follower.advance(length/gpuStretch, length/networkStretch)
	return length
}

func (w *worker) enter(stage int) {
	switch stage {
	case computing:
		w.gpu += w.forward + w.backward
	case exchanging:
		w.network += w.communicate
	}
}

// needs is how long the stage must last for this worker.
func (w *worker) needs(stage int, gpuStretch, networkStretch float64) float64 {
	carried := max(w.gpu*gpuStretch, w.network*networkStretch)
	switch {
	case stage == loading:
		return max(w.load, carried)
	case stage == computing:
		return w.forward * gpuStretch
	case stage == exchanging && !w.deferred:
		return carried
	case stage == exchanging && w.follows:
		// The paper's example holds the follower's exchange to this stage, even for
		// a model that could defer it.
		return w.network * networkStretch
	}
	return 0
}

func (w *worker) advance(gpu, network float64) {
	w.gpu, w.network = remainder(w.gpu, gpu), remainder(w.network, network)
}

// remainder drops what rounding leaves over, which would count as contention.
func remainder(work, done float64) float64 {
	if done >= work*(1-1e-9) {
		return 0
	}
	return work - done
}
