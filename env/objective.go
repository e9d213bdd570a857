package env

import (
	"cmp"
	"errors"
	"math"
)

// SlowdownBound is the least that an ideal time counts as in a bounded slowdown, in seconds.
// It is the usual one. Without it, jobs that fail at once would decide the mean.
const SlowdownBound = 10

// An Objective has a number for each term of the cost: the term's weight, or in a [Result]
// the term itself. Shares and means over jobs go by the jobs' own weights.
type Objective struct {
	// Deadlines is the share of jobs that are late.
	Deadlines float64 `json:"deadlines"`
	// JCT is mean JCT / mean ideal time − 1.
	JCT float64 `json:"jct"`
	// Slowdown is the mean of [Request.BoundedSlowdown], less 1.
	Slowdown float64 `json:"slowdown"`
	// Tardiness is the mean of [Request.Tardiness] / mean ideal time.
	Tardiness float64 `json:"tardiness"`
	// Energy is what the busy GPUs drew / the sum of [Request.IdealEnergy] − 1.
	Energy float64 `json:"energy"`
}

// DefaultObjective returns the usual weights: deadlines, and [DefaultJCTWeight] for JCT.
func DefaultObjective() Objective { return Objective{Deadlines: 1, JCT: DefaultJCTWeight} }

// Cost returns the weighted sum of the terms.
func (o Objective) Cost(terms Objective) float64 {
	return o.Deadlines*terms.Deadlines + o.JCT*terms.JCT + o.Slowdown*terms.Slowdown + o.Tardiness*terms.Tardiness + o.Energy*terms.Energy
}

// Validate refuses a weight that is out of range, and weights that are all zero. The message names the flag.
func (o Objective) Validate() error {
	if o == (Objective{}) {
		return errors.New("deadline-weight: all the weights of the cost are 0, so every schedule would be as good as any other")
	}
	const most = 1e6
	return cmp.Or(
		inRange("deadline-weight", o.Deadlines, 0, most), inRange("jct-weight", o.JCT, 0, most), inRange("slowdown-weight", o.Slowdown, 0, most),
		inRange("tardiness-weight", o.Tardiness, 0, most), inRange("energy-weight", o.Energy, 0, most))
}

// BoundedSlowdown returns the job's JCT / ideal time if it ends at that time. The ideal
// time counts as at least [SlowdownBound], and the ratio as at least 1.
func (r *Request) BoundedSlowdown(end float64) float64 {
	return boundedSlowdown(end-r.Submit, r.whole())
}

func boundedSlowdown(jct, ideal float64) float64 { return max(jct/max(ideal, SlowdownBound), 1) }

// whole is the ideal time of all the job's work, with what it did before any stop.
func (r *Request) whole() float64 { return r.Progress.Done + r.Ideal }

// Tardiness returns the seconds by which the job is late if it ends at that time, or 0.
func (r *Request) Tardiness(end float64) float64 {
	if r.Late(end) {
		return end - r.Due
	}
	return 0
}

// IdealEnergy returns the joules that the job takes alone, on the GPU type that needs fewest for it.
func (r *Request) IdealEnergy() float64 { return r.thrift * r.Ideal }

// leastWatts returns [Request.thrift].
func (r *Request) leastWatts() float64 {
	least := math.Inf(1)
	for t := range r.times {
		least = min(least, r.cluster.Watts(t)*r.RunTime(t))
	}
	return least * r.use(r.GPUs) / r.Ideal
}

// The methods below are for policies that follow the objective. Each is in jobs, as
// [Candidate.AddedCost] is, and is 0 unless its terms have weights. A job's run is nil if it waits.

// Surcharge returns what slowdown and tardiness add if a job ends at one time, and not at an earlier.
// The job's own part counts less the wider its estimate is. The rest is for the jobs that it holds up.
func (s *State) Surcharge(r *Request, run *Run, earlier, end float64) float64 {
	o := &s.rules
	if o.SlowdownWeight == 0 && o.TardinessWeight == 0 || !finite(end) {
		return 0
	}
	trust := float64(count(!r.Guessed()))
	if run == nil {
		low, high := r.Spread()
		trust = low / high
	}
	length, _ := s.length(r, run)
	own := o.SlowdownWeight*(boundedSlowdown(end-r.Submit, length)-boundedSlowdown(earlier-r.Submit, length)) +
		o.TardinessWeight*(r.Tardiness(end)-r.Tardiness(earlier))/s.MeanIdeal()
	others := DefaultJCTWeight * (o.SlowdownWeight + o.TardinessWeight) * (end - earlier) / s.MeanIdeal()
	return s.Weight(r) * (trust*own + others)
}

// Haste returns what slowdown and tardiness add for each mean ideal time that a job is kept
// waiting. Tardiness counts in part before the deadline is lost.
func (s *State) Haste(r *Request, run *Run) float64 {
	o := &s.rules
	if o.SlowdownWeight == 0 && o.TardinessWeight == 0 {
		return 0
	}
	length, left := s.length(r, run)
	spare := max(r.Due-s.Now()-left, 0) / s.MeanIdeal()
	return s.Weight(r) * (o.SlowdownWeight*s.MeanIdeal()/max(length, SlowdownBound) + o.TardinessWeight/(1+spare))
}

// length returns about the ideal time of a whole job, and that which is left. The time for which it
// has held GPUs stands for its work so far, which a snapshot need not give.
func (s *State) length(r *Request, run *Run) (whole, left float64) {
	if run == nil {
		return r.Progress.Held + r.Ideal, r.Ideal
	}
	return r.Progress.Held + s.Now() - run.Start + s.Left(run), s.Left(run)
}

// Waste returns what energy adds if so many GPU-seconds of a type go into so many seconds of a job's ideal time.
func (s *State) Waste(r *Request, t int, gpuSeconds, work float64) float64 {
	if s.rules.EnergyWeight == 0 || !finite(gpuSeconds) {
		return 0
	}
	return s.rules.EnergyWeight * (s.Cluster().Watts(t)*gpuSeconds - r.thrift*work) / s.meanEnergy()
}

// meanEnergy is about the ideal energy of a typical job.
func (s *State) meanEnergy() float64 {
	least := math.Inf(1)
	for t := range s.Cluster().Types() {
		least = min(least, s.Cluster().Watts(t)/max(s.Worth(t), 1e-9))
	}
	return least * (s.past.Typical.GPUTime + 1e-9)
}

// Indifferent reports whether the cost is sure to be zero for every schedule, since the
// jobs give no term with a weight anything to tell apart.
func (g *Gym) Indifferent() bool {
	e, o := g.episode, g.state.rules.Objective()
	if e == nil || o.JCT > 0 || o.Slowdown > 0 {
		return false
	}
	for _, r := range e.jobs {
		if o.Deadlines+o.Tardiness > 0 && finite(r.Due) || o.Energy > 0 && (e.options.Failures != nil || r.energyVaries()) {
			return false
		}
	}
	return true
}

// energyVaries reports whether a policy has any say in the energy that a job takes.
func (r *Request) energyVaries() bool {
	if r.Sliced || r.fractional() || r.Mixed || len(r.sizes) > 1 || r.Restart.Allowed() && *r.Restart > 0 {
		return true
	}
	for _, p := range r.beside {
		if p.speed > 0 {
			return true
		}
	}
	for t, times := range r.times {
		spread := times.best
		if r.GPUs > r.unit() && len(r.cluster.types[t].nodes) > 1 {
			spread = times.spread
		}
		for _, seconds := range [...]float64{times.best, spread} {
			const rounding = 1e-9
			if finite(seconds) && math.Abs(r.cluster.Watts(t)*seconds*float64(r.GPUs)/r.IdealEnergy()-1) > rounding {
				return true
			}
		}
	}
	return false
}
