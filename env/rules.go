package env

import "cmp"

// DefaultJCTWeight is the usual value of [Rules.JCTWeight]. With it, one job in
// four missing its deadline costs as much as every job taking twice its ideal time.
const DefaultJCTWeight = 0.25

// DefaultGuardShare is the usual value of [Rules.GuardShare]. More turns a long overload
// into first come, first served; less lets large jobs wait for weeks.
const DefaultGuardShare = 0.35

// IgnoreDeadlines is the [Rules.DeadlineWeight] with which a late job costs nothing more.
const IgnoreDeadlines = -1

// Rules hold for every policy, in the gym and on a live cluster.
type Rules struct {
	// JCTWeight is the weight of completion time in the cost, against 1 for
	// deadlines. It is not negative; [DefaultJCTWeight] is a good value.
	JCTWeight float64
	// These weigh the other terms of an [Objective]. A DeadlineWeight of zero counts as 1; see [IgnoreDeadlines].
	DeadlineWeight, SlowdownWeight, TardinessWeight, EnergyWeight float64 `json:",omitempty"`
	// MaxWait is the wait, in seconds, after which the starvation guard reserves
	// GPUs for a job. Zero turns the guard off.
	MaxWait float64
	// GuardShare is the most of the cluster's GPUs that jobs started by the guard
	// may hold, though one job always may. It is up to 1, at which overdue jobs go
	// strictly by age. Zero counts as [DefaultGuardShare].
	GuardShare float64
	// FairShare, if not nil, divides the cluster among accounts. It must not change while in use.
	FairShare *FairShare
}

// Objective returns the weights of the cost.
func (r Rules) Objective() Objective {
	return Objective{r.deadlineWeight(), r.JCTWeight, r.SlowdownWeight, r.TardinessWeight, r.EnergyWeight}
}

// SetObjective sets them.
func (r *Rules) SetObjective(o Objective) {
	r.DeadlineWeight, r.JCTWeight, r.SlowdownWeight, r.TardinessWeight, r.EnergyWeight = o.Deadlines, o.JCT, o.Slowdown, o.Tardiness, o.Energy
	switch o.Deadlines {
	case 0:
		r.DeadlineWeight = IgnoreDeadlines
	case 1:
		r.DeadlineWeight = 0
	}
}

func (r *Rules) deadlineWeight() float64 {
	switch r.DeadlineWeight {
	case IgnoreDeadlines:
		return 0
	case 0:
		return 1
	}
	return r.DeadlineWeight
}

// beyondJCT reports whether the cost has terms beside deadlines and JCT.
func (r *Rules) beyondJCT() bool { return r.SlowdownWeight+r.TardinessWeight+r.EnergyWeight > 0 }

func (r Rules) validate() error {
	return cmp.Or(r.Objective().Validate(), inRange("max-wait", r.MaxWait, 0, MaxTime),
		inRange("guard-share", r.GuardShare, 0, 1), r.FairShare.validate())
}
