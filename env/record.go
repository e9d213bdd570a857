package env

import (
	"math"
	"slices"

	"github.com/roost/roost/env/internal/events"
	"github.com/roost/roost/env/internal/progress"
)

// A record is what happened in an episode, for its [Result].
type record struct {
	log progress.Log[GPU]
	gpuTime
	reached []float64  // by ID, when a trial reached its target accuracy, or +Inf
	started []*Request // by ID, as it was estimated at its first start
	chasing []*Request // the running trials that will reach their target
}

// gpuTime is in GPU-seconds.
type gpuTime struct{ busy, restarting, lost float64 }

func (rec *record) reset(jobs int) {
	rec.log.Reset(jobs)
	rec.gpuTime, rec.reached, rec.chasing = gpuTime{}, rec.reached[:0], rec.chasing[:0]
	rec.started = append(rec.started[:0], make([]*Request, jobs)...)
	for range jobs {
		rec.reached = append(rec.reached, math.Inf(1))
	}
}

func (rec *record) clone() *record {
	return &record{rec.log.Clone(), rec.gpuTime, slices.Clone(rec.reached), slices.Clone(rec.started), slices.Clone(rec.chasing)}
}

func (rec *record) start(r *Request, now float64, gpus []GPU) {
	rec.log.Start(r.ID, now, gpus)
	if r.Progress.Stops == 0 {
		rec.started[r.ID] = r
	}
	if r.epochsToTarget() > 0 && !finite(rec.reached[r.ID]) {
		rec.chasing = append(rec.chasing, r)
	}
}

func (rec *record) end(run *Run, now float64) {
	rec.log.Latest(run.Job.ID).End = now
	rec.restarting += min(run.Job.pause, now-run.Start) * run.Job.use(run.GPUs)
}

func (rec *record) stop(run *Run, now float64) {
	rec.end(run, now)
	rec.chasing = slices.DeleteFunc(rec.chasing, func(r *Request) bool { return r == run.Job })
}

// fail takes the units of the stretch's work that were saved.
func (rec *record) fail(run *Run, now, saved float64) {
	rec.stop(run, now)
	rec.log.Latest(run.Job.ID).Failed = true
	rec.lost += (run.work.Done(now) - saved) * run.work.Alone * run.Job.use(run.GPUs)
}

// pass records the time from now until the next event, in which no speed changes.
func (rec *record) pass(u *running, until float64) {
	rec.busy += float64(u.busy) * (until - u.now)
	rec.chasing = slices.DeleteFunc(rec.chasing, func(r *Request) bool {
		at := until
		if run := u.find(rec.log.Latest(r.ID).On[0], r); run != nil {
			at = run.work.Reaches(float64(r.epochsToTarget())*r.epoch - run.earlier())
		}
		if at > until+events.Instant {
			return false
		}
		rec.reached[r.ID] = at
		return true
	})
}

// epochsToTarget returns after how many epochs a trial first has its target
// accuracy, or 0 if it never does.
func (r *Request) epochsToTarget() int {
	return 1 + slices.IndexFunc(r.curve, func(accuracy float64) bool { return r.Target > 0 && accuracy >= r.Target })
}
