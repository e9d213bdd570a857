package env

import "cmp"

// DefaultJCTWeight is the usual value of [Rules.JCTWeight]. With it, one job in
// four missing its deadline costs as much as every job taking twice its ideal time.
const DefaultJCTWeight = 0.25

// Rules hold for every policy, in the gym and on a live cluster.
type Rules struct {
	// JCTWeight is the weight of completion time in the cost, against 1 for
	// deadlines. It is not negative; [DefaultJCTWeight] is a good value.
	JCTWeight float64
	// MaxWait is the wait, in seconds, after which the starvation guard reserves
	// GPUs for a job. Zero turns the guard off.
	MaxWait float64
}

func (r Rules) validate() error {
	return cmp.Or(inRange("jct-weight", r.JCTWeight, 0, 1e6), inRange("max-wait", r.MaxWait, 0, MaxTime))
}
