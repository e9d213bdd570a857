package estimate

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"strings"
	"unicode"
)

// Traits are all that may be known of a job before it ends. Times are in seconds.
type Traits struct {
	Account string  `json:"account,omitempty"`
	User    string  `json:"user,omitempty"`
	Title   string  `json:"name,omitempty"`
	Model   string  `json:"model,omitempty"`
	GPUs    int     `json:"gpus"`
	Submit  float64 `json:"submit"`
	// Claim is the run time that its user declared, Limit its time limit, and Guess
	// what is usual where it runs. Each may be 0.
	Claim float64 `json:"claim,omitempty"`
	Limit float64 `json:"limit,omitempty"`
	Guess float64 `json:"guess,omitempty"`
}

// day is the scale of a job with neither claim nor limit. The points then reach
// from a second to four months.
const day = 86400

// Scale returns the time of which the job's run time is learned as a multiple.
// So a user's habit of asking for three times too much carries over to a new limit.
func (t *Traits) Scale() float64 { return cmp.Or(t.Claim, t.Limit, day) }

// A Key names a group of like jobs.
type Key uint64

// A level is one step from all jobs toward the very like ones.
type level struct {
	key Key
	// borrow is how many of its own jobs the level above counts as. The higher, the
	// more evidence it takes for a group to be thought different.
	borrow float64
	// recall is about how many of its latest jobs a group goes by.
	recall float64
}

// P holds the levels' settings while they are tuned.
var P = []float64{20, 500, 10, 100, 4, 30, 3, 12, 2, 8, 600, 0.5, 0.9}

// levels appends the job's groups, the widest first. A trait that the job lacks adds none.
func (t *Traits) levels(levels []level) []level {
	hash := fnv.New64a()
	narrow := func(known bool, borrow, recall float64, traits ...any) {
		if known {
			fmt.Fprintf(hash, "%d%#v", len(levels), traits)
			levels = append(levels, level{Key(hash.Sum64()), borrow, recall})
		}
	}
	stem := strings.Map(dropDigits, t.Title) // "sweep-17" is like "sweep-18"
	if t.Claim > 0 {                         // one user's false claims say nothing of another's
		narrow(true, P[4], P[5], "claim", t.Account, t.User)
		narrow(stem != "", P[6], P[7], stem)
		return levels
	}
	narrow(true, P[0], P[1], t.Limit > 0)
	narrow(t.Account != "", P[2], P[3], t.Account)
	narrow(t.User != "", P[4], P[5], t.User)
	narrow(true, P[6], P[7], t.GPUs, t.Limit, t.Model)
	narrow(stem != "", P[6], P[7], stem)
	narrow(P[10] > 0, P[8], P[9], math.Floor(t.Submit/P[10]))
	return levels
}

func dropDigits(r rune) rune {
	if unicode.IsDigit(r) {
		return -1
	}
	return r
}
