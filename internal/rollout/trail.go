package rollout

import "github.com/roost/roost/env"

// A trail is the way that the first of some branches took. Many decisions leave no lasting
// trace, so a later branch often rejoins it, and need not be played any further.
type trail struct {
	marks []mark
	ahead []mark // of the branch that follows it
}

type mark struct {
	now, cost   float64
	fingerprint uint64
}

func (t *trail) clear()  { t.marks = t.marks[:0] }
func (t *trail) rewind() { t.ahead = t.marks }

func (t *trail) extend(first *env.Gym) {
	t.marks = append(t.marks, mark{first.State().Now(), first.Cost(), first.State().Fingerprint()})
}

// meets reports whether a later branch is on the trail, and how much more it has cost to get there.
func (t *trail) meets(branch *env.Gym) (dearer float64, met bool) {
	s := branch.State()
	for len(t.ahead) > 0 && t.ahead[0].now < s.Now() {
		t.ahead = t.ahead[1:]
	}
	for i := 0; i < len(t.ahead) && t.ahead[i].now == s.Now(); i++ {
		if t.ahead[i].fingerprint == s.Fingerprint() {
			return branch.Cost() - t.ahead[i].cost, true
		}
	}
	return 0, false
}
