// Package logged scores the starts that a trace itself records.
package logged

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/cost"
	"github.com/roost/roost/internal/schedule"
)

// Name stands among those of policies, though it is none.
const Name = "logged"

// mostMissing is the share of jobs that may lack a start. A real log loses a few to
// requeues and changes of the clock; with more, the figures would not be the log's.
const mostMissing = 0.01

func recorded(job *env.Job) bool { return job.Start != nil && job.Duration > 0 }

// Check counts the jobs that lack a start or a duration, and fails if they are too many.
func Check(jobs []env.Job) (missing int, err error) {
	first := ""
	for i := range jobs {
		if !recorded(&jobs[i]) {
			missing, first = missing+1, cmp.Or(first, jobs[i].Name)
		}
	}
	switch {
	case missing == len(jobs):
		return missing, errors.New("no job has a start beside a duration; give a trace with the column start, such as sacct's Start")
	case float64(missing) > mostMissing*float64(len(jobs)):
		return missing, fmt.Errorf("%d of %d jobs lack a start beside a duration, the first %.60q; at most %g%% may", missing, len(jobs), first, 100*mostMissing)
	}
	return missing, nil
}

// Score returns the result of the log as it ran, by the definitions of [env.Result]. Its
// entries name no GPUs. Played is any policy's result on the same jobs, and supplies their ideal times.
// A job that lacks a start counts as started at once, which can only flatter the log.
func Score(jobs []env.Job, played env.Result, cluster *env.Cluster, objective env.Objective) env.Result {
	byName := make(map[string]*env.Job, len(jobs))
	for i := range jobs {
		byName[jobs[i].Name] = &jobs[i]
	}
	result := env.Result{Jobs: len(jobs), Deadlines: played.Deadlines}
	var sums cost.Sums
	var slowdowns, squares, busy float64
	n, last := float64(len(jobs)), math.Inf(-1)
	for _, job := range schedule.Jobs(played.Schedule) {
		start := job.Submit
		if own := byName[job.Name]; recorded(own) {
			start = max(*own.Start, start)
		}
		end := start + cmp.Or(job.Duration, job.Ideal)
		result.Schedule = append(result.Schedule, env.Entry{Job: job.Request, Start: start, End: end, Energy: watts(cluster, job.Request) * (end - start)})
		job.Stretches, job.End = result.Schedule[len(result.Schedule)-1:], end
		sums.Add(job.Fared())
		if job.Late(end) {
			result.Late++
		}
		jct := end - job.Submit
		slowdowns, squares = slowdowns+jct/job.Ideal, squares+jct*jct/job.Ideal/job.Ideal
		busy, last = busy+held(job.Request)*(end-start), max(last, end)
		result.MeanJCT += jct / n
		result.LongestWait = max(result.LongestWait, start-job.Submit)
	}
	result.WeightedJCT, result.MeanTardiness, result.Energy = sums.JCT/sums.Weight, sums.Tardiness/sums.Weight, sums.Energy
	result.Terms = env.Objective(sums.Terms())
	result.Cost = objective.Cost(result.Terms)
	result.Fairness = 1
	if squares > 0 { // else every run time is lost in the rounding of the clock
		result.Fairness = slowdowns * slowdowns / (n * squares)
		result.Utilisation = busy / (float64(cluster.GPUs()) * (last - result.Schedule[0].Job.Submit))
	}
	return result
}

// watts takes a job to have run on the type for which its duration is stated.
func watts(cluster *env.Cluster, job *env.Request) float64 {
	if job.MeasuredOn != "" {
		watts, _ := cluster.Profile().Watts(job.MeasuredOn)
		return watts * held(job)
	}
	fastest := 0
	for t := range cluster.Types() {
		if job.RunTime(t) < job.RunTime(fastest) {
			fastest = t
		}
	}
	return cluster.Watts(fastest) * held(job)
}

func held(job *env.Request) float64 { return cmp.Or(job.Fraction, float64(job.GPUs)) }

// Peak returns the most GPUs that the jobs of a schedule held at once. Moments that add up
// to a thousandth of its length do not count, since in real logs ends and starts overlap.
func Peak(entries []env.Entry) float64 {
	const brief = 0.001
	type change struct{ time, gpus float64 }
	var changes []change
	for _, e := range entries {
		changes = append(changes, change{e.Start, held(e.Job)}, change{e.End, -held(e.Job)})
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.time, b.time) })
	secondsAt, level := map[float64]float64{}, 0.0
	for i, c := range changes[:len(changes)-1] {
		level += c.gpus
		secondsAt[math.Round(level)] += changes[i+1].time - c.time
	}
	left := brief * (changes[len(changes)-1].time - changes[0].time)
	for _, level := range slices.Backward(slices.Sorted(maps.Keys(secondsAt))) {
		left -= secondsAt[level]
		if left < 0 {
			return level
		}
	}
	return 0
}
