package env

import (
	"math"
	"slices"
)

// A log records what happened in an episode.
type log struct {
	jobs    []record // by ID
	gpus    []GPU    // of all the jobs, in order of starting
	busy    float64  // GPU-seconds
	chasing []int    // IDs of running trials that will reach their target
}

type record struct {
	start, end float64 // NaN until they happen
	reached    float64 // when it reached its target accuracy, or +Inf
	from, to   int     // its part of log.gpus
}

func (l *log) reset(jobs int) {
	l.jobs, l.gpus, l.busy, l.chasing = l.jobs[:0], l.gpus[:0], 0, l.chasing[:0]
	for range jobs {
		l.jobs = append(l.jobs, record{start: math.NaN(), end: math.NaN(), reached: math.Inf(1)})
	}
}

func (l *log) clone() *log {
	return &log{slices.Clone(l.jobs), slices.Clone(l.gpus), l.busy, slices.Clone(l.chasing)}
}

func (l *log) start(r *Request, now float64, gpus []GPU) {
	job := &l.jobs[r.ID]
	job.start, job.from, job.to = now, len(l.gpus), len(l.gpus)+len(gpus)
	l.gpus = append(l.gpus, gpus...)
	if r.epochsToTarget() > 0 {
		l.chasing = append(l.chasing, r.ID)
	}
}

// pass records the time from now until the next event, in which no speed changes.
func (l *log) pass(s *State, until float64) {
	l.busy += float64(s.busy) * (until - s.now)
	l.chasing = slices.DeleteFunc(l.chasing, func(id int) bool {
		r, job := s.requests[id], &l.jobs[id]
		run := s.tenant(l.gpus[job.from], r)
		at := until
		if run != nil {
			at = run.since + (float64(r.epochsToTarget())*r.epoch-run.done)/run.rate
		}
		if at > until+instant {
			return false
		}
		job.reached = at
		return true
	})
}

// epochsToTarget returns after how many epochs a trial first has its target
// accuracy, or 0 if it never does.
func (r *Request) epochsToTarget() int {
	return 1 + slices.IndexFunc(r.curve, func(accuracy float64) bool { return r.Target > 0 && accuracy >= r.Target })
}
