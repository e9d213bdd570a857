package estimate

import (
	"cmp"
	"encoding/binary"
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
	Image   string  `json:"image,omitempty"`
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
	// borrow is how many of its own jobs the level above counts as. The higher, the
	// more evidence it takes for a group to be thought different.
	borrow float64
	// recall is about how many of its latest jobs a group goes by.
	recall float32
	// running is what a job that still runs counts for, against 1 for the latest to
	// end. Long jobs pile up among the running while ends fade, so it is well below 1.
	running float32
}

// The levels, the widest first. Their figures are rounded from a search for the
// least error on training logs, on which the cost of a schedule hardly depends on them.
var (
	byCluster = level{borrow: 20, recall: 500, running: 0.5}
	byAccount = level{borrow: 4, recall: 150, running: 0.3}
	byUser    = level{borrow: 1.5, recall: 15, running: 0.3}
	byRequest = level{borrow: 1.5, recall: 20, running: 0.1}
	byBurst   = level{borrow: 0.7, recall: 20, running: 0.3}
)

// burst is the span of submissions, in seconds, that are taken to come from one
// script. It tells the users of an account apart where a log names none.
const burst = 1800

// A rung is a job's group at one level.
type rung struct {
	key Key
	level
}

// rungs appends the job's groups, the widest first. A trait that the job lacks adds none.
func (t *Traits) rungs(rungs []rung) []rung {
	hash := fnv.New64a()
	narrow := func(known bool, l level, text string, numbers ...float64) {
		if !known {
			return
		}
		trait := binary.AppendUvarint(make([]byte, 0, 64), uint64(len(text)))
		for _, number := range numbers {
			trait = binary.LittleEndian.AppendUint64(trait, math.Float64bits(number))
		}
		hash.Write(append(trait, text...))
		rungs = append(rungs, rung{Key(hash.Sum64()), l})
	}
	stem := strings.Map(dropDigits, t.Title) // "sweep-17" is like "sweep-18"
	if t.Claim > 0 {                         // one user's false claims say nothing of another's
		narrow(true, byUser, "claim/"+t.Account+"/"+t.User)
		narrow(stem != "", byRequest, stem)
		return rungs
	}
	narrow(true, byCluster, "", min(t.Limit, 1))
	narrow(t.Account != "", byAccount, "account/"+t.Account)
	narrow(t.User != "", byUser, "user/"+t.User)
	narrow(t.Image != "", byRequest, "image/"+t.Image)
	narrow(true, byRequest, t.Model, float64(t.GPUs), t.Limit)
	narrow(stem != "", byRequest, stem)
	narrow(true, byBurst, "", math.Floor(t.Submit/burst))
	return rungs
}

func dropDigits(r rune) rune {
	if unicode.IsDigit(r) {
		return -1
	}
	return r
}
