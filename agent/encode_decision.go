package agent

import (
	"math"

	"github.com/roost/roost/agent/internal/outlook"
	"github.com/roost/roost/agent/internal/pricing"
	"github.com/roost/roost/env"
)

// This file has the features that set a candidate among the others, and those of
// what is uncertain or can be undone: estimates, the guard and stops.

// gpusSampled is how many GPUs, evenly spaced, stand for the cluster. Shares are then within
// a few percent, at the same price on any cluster.
const gpusSampled = 48

// encodeCommitments says for how long the GPUs are spoken for.
func (e *Encoder) encodeCommitments(f *row, s *env.State) {
	gpus, now := s.Cluster().GPUs(), s.Now()
	sampled := min(gpus, gpusSampled)
	var soon, later, long float32
	for i := range sampled {
		if left := (s.FreeFrom(env.GPU(i*gpus/sampled)) - now) * e.perT; left > 0 {
			x := float32(min(left, 1000))
			soon, later, long = soon+x/(x+0.125), later+x/(x+1), long+x/(x+8)
		}
	}
	f[fBusySoon], f[fBusyLater], f[fBusyLong] = soon/float32(sampled), later/float32(sampled), long/float32(sampled)
	f[fStoppable] = float32(s.Stoppable()) / float32(max(s.Active(), 1))
	if limit, pending := s.Rules().MaxWait, s.Pending(); limit > 0 {
		f[fGuard] = float32(1 / (1 + limit*e.perT/4))
		if len(pending) > 0 {
			f[fOldestOverdue] = squash(pending[0].Waited(now) / limit)
		}
	}
	reserved, _ := s.Reservation()
	f[fReserved] = outlook.Flag(reserved != nil)
}

// encodePool sums up all the candidates.
func (e *Encoder) encodePool(f *row, s *env.State) {
	candidates := s.Candidates()
	e.leastGPUTime = math.Inf(1)
	var starts, stops, estimated, gpuTime float32
	for i := range candidates {
		c := &candidates[i]
		if c.Job == nil {
			continue
		}
		starts, stops, estimated = starts+1, stops+outlook.Flag(c.Stops > 0), estimated+outlook.Flag(c.Job.Estimated())
		gpuTime, e.leastGPUTime = gpuTime+e.time(c.GPUTime), min(e.leastGPUTime, c.GPUTime)
	}
	starts = max(starts, 1)
	f[fMeanGPUTime], f[fStopShare], f[fEstimated] = gpuTime/starts, stops/starts, estimated/starts
	f[fRevocable] = outlook.Flag(pricing.Revocable(s))
}

// encodeDoubt is for a job's estimate and its standing with the guard.
func (e *Encoder) encodeDoubt(f *row, s *env.State, c *env.Candidate, waited float64) {
	r := c.Job
	f[fShortSide], f[fLongSide], f[fOverdue], f[fRestart], f[fCanRestart] = 0, 0, 0, 0, 0
	if low, high := r.Spread(); c.Run == nil && high > low {
		f[fShortSide], f[fLongSide] = -ratio(low)/3, ratio(high)/2
	}
	if limit := s.Rules().MaxWait; limit > 0 {
		f[fOverdue] = squash(waited / limit)
	}
	if r.Restart.Allowed() {
		f[fCanRestart], f[fRestart] = 1, e.brief(4*float64(*r.Restart))
	}
	f[fRestarts] = outlook.Flag(c.Run != nil || r.Progress.Stops > 0)
}

// encodeStops describes the jobs that a candidate stops.
func (e *Encoder) encodeStops(f *row, s *env.State, c *env.Candidate) {
	gpus, shortest, tightest, pace := 0, math.Inf(1), 0.0, 0.0
	for _, run := range s.Stopped(c) {
		if run == c.Run {
			continue
		}
		left := s.Left(run)
		gpus, shortest, pace = gpus+run.GPUs, min(shortest, left), max(pace, run.Pace())
		if !run.Job.Late(s.Now() + left) {
			tightest = max(tightest, left/(run.Job.Due+env.Tolerance-s.Now()))
		}
	}
	f[fStops] = squash(float64(c.Stops))
	if c.Run != nil {
		f[fMoves], f[fPace] = 1, float32(min(c.Run.Pace(), 4))
	}
	if gpus > 0 {
		f[fStoppedGPUs], f[fStoppedLeft] = squash(float64(gpus)/float64(c.GPUs)), ratio(shortest*e.perT)/3
		f[fStoppedPressure], f[fStoppedPace] = float32(tightest), float32(min(pace, 4))
		f[fPartnerDelay], f[fPartnerLost] = e.brief(c.PartnerDelay), squash(c.PartnerLost)
	}
}
