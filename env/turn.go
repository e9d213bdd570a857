package env

import "math"

// A turn says which waiting jobs policies are deciding on. Within an instant each
// priority has one, the highest first, so no policy needs to know of priorities.
type turn struct {
	divided bool  // if not, every waiting job is in the turn and the rest is unused
	jobs    queue // those in the turn
	current int   // their priority
	more    bool  // another turn follows

	passes int     // so far in this instant
	passed int     // the priority that passed last
	wake   float64 // the earliest time that a passed turn named; 0 for none
}

func (t *turn) copyFrom(src *turn) {
	jobs := t.jobs
	jobs.copyFrom(&src.jobs)
	*t = *src
	t.jobs = jobs
}

// review gives the turn to the highest priority that has not passed.
func (t *turn) review(all *queue) {
	t.divided, t.more = all.prioritised > 0 || t.passes > 0, false
	if !t.divided {
		return
	}
	lowest := math.MaxInt
	t.current = math.MinInt
	for _, r := range all.pending {
		if t.passes == 0 || r.Priority < t.passed {
			t.current, lowest = max(t.current, r.Priority), min(lowest, r.Priority)
		}
	}
	t.more = lowest < t.current
	t.jobs.filter(all, func(r *Request) bool { return r.Priority == t.current })
}

// pass ends the turn. A job that could start now at its best speed keeps those
// GPUs from the lower priorities, which may have what it would only run slowly on.
func (t *turn) pass(u *running, wake float64) {
	for _, r := range t.jobs.pending {
		best := r.bestRunTime()
		for kind := range u.cluster.types {
			if r.RunTime(kind) > best {
				continue
			}
			u.trying = admission{u}.place(u.trying, r, kind, r.GPUs)
			if len(u.trying) > 0 {
				u.keep(r, u.trying)
				break
			}
		}
	}
	t.passes, t.passed, t.wake = t.passes+1, t.current, earliest(t.wake, wake)
}

// restart forgets the turns that have passed, and what they kept.
func (t *turn) restart(u *running) {
	t.passes, t.wake = 0, 0
	u.releaseKept()
}

// earliest is of two times for which 0 means never.
func earliest(a, b float64) float64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
