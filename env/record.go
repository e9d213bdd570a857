package env

import (
	"math"
	"slices"

	"github.com/roost/roost/env/internal/events"
	"github.com/roost/roost/env/internal/progress"
)

// A record is what happened in an episode, for its [Result].
type record struct {
	log     progress.Log[GPU]
	busy    float64    // GPU-seconds
	reached []float64  // by ID, when a trial reached its target accuracy, or +Inf
	started []*Request // by ID, as it was estimated then
	chasing []*Request // the running trials that will reach their target
}

func (rec *record) reset(jobs int) {
	rec.log.Reset(jobs)
	rec.busy, rec.reached, rec.chasing = 0, rec.reached[:0], rec.chasing[:0]
	rec.started = append(rec.started[:0], make([]*Request, jobs)...)
	for range jobs {
		rec.reached = append(rec.reached, math.Inf(1))
	}
}

func (rec *record) clone() *record {
	return &record{rec.log.Clone(), rec.busy, slices.Clone(rec.reached), slices.Clone(rec.started), slices.Clone(rec.chasing)}
}

func (rec *record) start(r *Request, now float64, gpus []GPU) {
	rec.log.Start(r.ID, now, gpus)
	rec.started[r.ID] = r
	if r.epochsToTarget() > 0 {
		rec.chasing = append(rec.chasing, r)
	}
}

// pass records the time from now until the next event, in which no speed changes.
func (rec *record) pass(u *running, until float64) {
	rec.busy += float64(u.busy) * (until - u.now)
	rec.chasing = slices.DeleteFunc(rec.chasing, func(r *Request) bool {
		at := until
		if run := u.find(rec.log.Latest(r.ID).On[0], r); run != nil {
			at = run.work.Reaches(float64(r.epochsToTarget()) * r.epoch)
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
