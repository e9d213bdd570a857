package env

import "math"

// A turn says which waiting jobs policies are deciding on. Within an instant each
// rank has one, the highest first, so no policy needs to know of priorities or shares.
type turn struct {
	divided bool  // if not, every waiting job is in the turn and the rest is unused
	jobs    queue // those in the turn
	current rank  // theirs
	more    bool  // another turn follows
	owed    bool  // they are below their shares, and jobs of their priority that are not come next

	passes int     // so far in this instant
	passed rank    // the one that passed last
	wake   float64 // the earliest time that a passed turn named; 0 for none
}

// A rank is twice a priority, plus 1 for a job whose account is below its share.
type rank int64

// blocked is the last rank, of jobs over their quota or too large for the GPUs that are
// available. They cannot start, and so must hold up no others.
const blocked rank = math.MinInt64 + 1

// rank returns a waiting job's.
func (u *running) rank(r *Request) rank {
	if !u.standings.allows(r, r.sizes[0]) || u.tooLarge(r) {
		return blocked
	}
	return u.standings.standing(r)
}

// standing returns the rank of a job that is not blocked.
func (st standings) standing(r *Request) rank {
	if st.below(r) {
		return 2*rank(r.Priority) + 1
	}
	return 2 * rank(r.Priority)
}

func (t *turn) copyFrom(src *turn) {
	jobs := t.jobs
	jobs.copyFrom(&src.jobs)
	*t = *src
	t.jobs = jobs
}

// review gives the turn to the highest rank that has not passed.
func (t *turn) review(all *queue, u *running) {
	t.divided, t.more, t.owed = all.prioritised > 0 || len(u.standings) > 0 || t.passes > 0 || u.anyTooLarge(all), false, false
	if !t.divided {
		return
	}
	const nobody = math.MinInt64
	first, second := rank(nobody), rank(nobody)
	jobs := t.jobs.pending[:0]
	for _, r := range all.pending {
		switch rank := u.rank(r); {
		case t.passes > 0 && rank >= t.passed:
		case rank > first:
			first, second, jobs = rank, first, append(jobs[:0], r)
		case rank == first:
			jobs = append(jobs, r)
		default:
			second = max(second, rank)
		}
	}
	t.current, t.more, t.owed = first, second != nobody, first&1 == 1 && second == first-1 && second != nobody
	t.jobs.pending = jobs
	t.jobs.index(all)
}

// goesOnWithout takes a job that has started out of the turn, if that is all that a review would
// change. Without shares no start moves another job's rank, and a review looks at every one.
func (t *turn) goesOnWithout(r *Request, u *running) bool {
	if !t.divided || len(u.standings) > 0 || len(t.jobs.pending) < 2 {
		return false
	}
	_, found := t.jobs.find(r)
	if found {
		t.jobs.remove(r, u.now)
	}
	return found
}

// pass ends the turn. A job that could start now at its best speed keeps those
// GPUs from the lower ranks, which may have what it would only run slowly on.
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
