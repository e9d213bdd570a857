package env

import (
	"errors"
	"fmt"
	"math"

	"github.com/roost/roost/env/internal/events"
	"github.com/roost/roost/internal/cost"
)

// A Result describes an episode that has run to its end. Times are in seconds.
type Result struct {
	// Schedule has an entry for each stretch of each job, in order of submission and then
	// of time. A job that was never stopped has one.
	Schedule []Entry
	// Jobs counts the jobs. Stops counts the stretches that a policy ended, and Failures
	// those that ended as a node went down.
	Jobs, Stops, Failures int
	// RestartGPUTime is the GPU-seconds for which jobs held GPUs as they restarted, and
	// LostGPUTime those that the work lost to failures takes.
	RestartGPUTime, LostGPUTime float64
	// Deadlines counts the jobs that have one, and Late those that missed it.
	Deadlines, Late int
	// Cost is the sum of the Terms, weighted by [Rules.Objective].
	Cost  float64
	Terms Objective
	// MeanTardiness is the weighted mean of [Request.Tardiness], and Energy the joules that busy GPUs drew.
	MeanTardiness, Energy float64
	// MeanJCT is the mean of end − submit, and WeightedJCT its weighted mean.
	MeanJCT, WeightedJCT float64
	// LongestWait is the longest that one job held no GPUs, in all.
	LongestWait float64
	// Utilisation is the share of GPU time with a job on the GPU, from the first
	// submission to the last end.
	Utilisation float64
	// Fairness is Jain's index of JCT / ideal time: 1 if all jobs are slowed alike.
	Fairness float64
	// TimeToAccuracy is the mean time from a search's first submission until one
	// of its trials has the target accuracy, over the Searches in which one does.
	TimeToAccuracy float64
	Searches       int
	// Decisions counts those that the policy made, and Fallbacks those of them
	// whose source was [SourceFallback]. Only [Gym.Play] sets them.
	Decisions, Fallbacks int
}

// An Entry says when and where a job ran, for one stretch.
type Entry struct {
	// Job is the job as it truly was.
	Job        *Request
	Start, End float64
	On         []GPU
	// Seen is the job as policies saw it when it first started.
	Seen *Request
	// Failed is true if the stretch ended as a node went down.
	Failed bool
	// Energy is the joules that its GPUs drew. Time on a shared GPU counts for the job that came first.
	Energy float64
}

// Play resets the gym and lets a policy make every decision.
func (g *Gym) Play(p Policy, seed uint64) (Result, error) {
	decisions, fallbacks := 0, 0
	for step := g.Reset(seed); !step.Done(); decisions++ {
		d := p.Decide(step.State)
		if d.Source == SourceFallback {
			fallbacks++
		}
		var err error
		step, err = g.Step(d.Action)
		if err != nil {
			return Result{}, fmt.Errorf("at time %.3f: %w", g.state.Now(), err)
		}
	}
	result, err := g.Result()
	result.Decisions, result.Fallbacks = decisions, fallbacks
	return result, err
}

// Result sums up an episode that has terminated.
func (g *Gym) Result() (Result, error) {
	if g.stuck {
		return Result{}, &JobError{g.unfinished().Name, errors.New("it never ends, as the nodes that it needs fail too often or stay down")}
	}
	if g.record == nil || g.requests == nil || !g.terminated() {
		return Result{}, errors.New("only an episode that has run to its end has a result")
	}
	e, stretches := g.episode, g.record.log.ByJob()
	n := float64(len(e.jobs))
	result := Result{Schedule: make([]Entry, 0, len(stretches)), Jobs: len(e.jobs), RestartGPUTime: g.record.restarting, LostGPUTime: g.record.lost}
	var sums cost.Sums
	var slowdowns, squares float64
	for id, r := range e.jobs {
		end, wait := r.Submit, 0.0
		for ; len(stretches) > 0 && stretches[0].Job == id; stretches = stretches[1:] {
			s := &stretches[0]
			result.Schedule = append(result.Schedule, Entry{Job: r, Start: s.Start, End: s.End, On: s.On, Seen: g.record.started[id], Failed: s.Failed})
			result.Failures += count(s.Failed)
			end, wait = s.End, wait+(s.Start-end)
		}
		jct := end - r.Submit
		if finite(r.Due) {
			result.Deadlines++
		}
		result.Late += count(r.Late(end))
		sums.Add(cost.Job{Weight: r.Weight, Ideal: r.Ideal, IdealEnergy: r.IdealEnergy(), JCT: jct, BoundedSlowdown: r.BoundedSlowdown(end), Tardiness: r.Tardiness(end)})
		slowdowns, squares = slowdowns+jct/r.Ideal, squares+jct*jct/r.Ideal/r.Ideal
		result.MeanJCT += jct / n
		result.LongestWait = max(result.LongestWait, wait)
	}
	result.Stops = len(result.Schedule) - result.Jobs - result.Failures
	sums.Energy = e.cluster.meter(result.Schedule)
	result.WeightedJCT, result.MeanTardiness, result.Energy = sums.JCT/sums.Weight, sums.Tardiness/sums.Weight, sums.Energy
	result.Terms = Objective(sums.Terms())
	result.Cost = e.options.Objective().Cost(result.Terms)
	result.Utilisation = g.record.busy / (float64(e.cluster.GPUs()) * max(g.state.Now()-e.jobs[0].Submit, events.Instant))
	result.Fairness = 1
	if squares > 0 {
		result.Fairness = slowdowns * slowdowns / (n * squares)
	}
	result.TimeToAccuracy, result.Searches = timeToAccuracy(e.jobs, g.record.reached)
	return result, nil
}

// unfinished returns a job that waits or runs, of which there must be one.
func (g *Gym) unfinished() *Request {
	for run := range g.state.Running() {
		return run.Job
	}
	return g.state.queue.pending[0]
}

func timeToAccuracy(jobs []*Request, reached []float64) (mean float64, searches int) {
	type search struct{ submitted, reached float64 }
	var all []search
	byName := map[string]int{}
	for id, r := range jobs {
		if r.Target == 0 {
			continue
		}
		if _, seen := byName[r.Search]; !seen || r.Search == "" { // a lone trial is its own search
			byName[r.Search] = len(all)
			all = append(all, search{r.Submit, math.Inf(1)})
		}
		s := &all[byName[r.Search]]
		s.reached = min(s.reached, reached[id])
	}
	for _, s := range all {
		if finite(s.reached) {
			searches++
			mean += (s.reached - s.submitted - mean) / float64(searches)
		}
	}
	return mean, searches
}
