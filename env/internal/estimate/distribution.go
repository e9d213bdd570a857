package estimate

import (
	"cmp"
	"math"
)

// points are the run times that a distribution can give, as multiples of a job's
// scale. They double, as run times span five orders of magnitude, and lie closer
// near 1, where jobs meet their limits and claims.
var points = [...]float64{
	0x1p-16, 0x1p-15, 0x1p-14, 0x1p-13, 0x1p-12, 0x1p-11, 0x1p-10, 0x1p-9, 0x1p-8, 0x1p-7, 0x1p-6, 0x1p-5, 0x1p-4, 0x1p-3,
	0.25, 0.375, 0.5, 0.75, 1, 1.125, 1.5, 2, 4, 8, 16, 32, 64, 128,
}

// A histogram has a weight for each of the points.
type histogram = [len(points)]float64

// rounding is relative. It lets an age that was summed in another order pass the same points.
const rounding = 1e-9

// above returns the first point that a job of some age has yet to pass, or len(points).
func above(age float64) (first int) {
	age *= 1 + rounding
	for first < len(points) && points[first] < age {
		first++
	}
	return first
}

// split shares a run time between the two points around it, keeping its logarithm.
// It returns the lower point and the upper one's share.
func split(x float64) (lower int, share float64) {
	const steps = 1024 // coarse enough that rounding errors in x leave no trace
	lower = min(max(above(x)-1, 0), len(points)-2)
	share = math.Log(x/points[lower]) / math.Log(points[lower+1]/points[lower])
	return lower, math.Round(min(max(share, 0), 1)*steps) / steps
}

// endingAt is one job that ended at x.
func endingAt(x float64) (h histogram) {
	lower, share := split(x)
	h[lower], h[lower+1] = 1-share, share
	return h
}

// endingAfter is one job of a distribution that had not ended at some age.
func endingAfter(age float64, p *histogram) (h histogram) {
	first, mass := above(age), 0.0
	for _, weight := range p[first:] {
		mass += weight
	}
	if mass == 0 { // it has outlived every job like it
		return endingAt(Renew(age, 0))
	}
	for b := first; b < len(h); b++ {
		h[b] = p[b] / mass
	}
	return h
}

// The priors stand until the first few jobs have ended, and so are only rough.
const (
	usualRunTime = 3600 // seconds, for a job with no limit
	usualOfLimit = 0.25 // as a share of its limit
	priorSigma   = 2.0  // of the logarithm: a twentieth of jobs are 25 times the median
	reachesLimit = 0.15 // the share of jobs that run until their limit stops them
)

// prior is what is believed of a job before any other is known. A claim is believed.
func (t *Traits) prior() (p histogram) {
	one, _ := split(1)
	if t.Claim > 0 {
		p[one] = 1
		return p
	}
	// The shift makes Belief.Time come out at the usual time.
	centre, end := math.Log(cmp.Or(t.Guess, usualRunTime)/day)-priorSigma*priorSigma/8, len(points)
	if t.Limit > 0 {
		centre, end = math.Log(usualOfLimit), one
	}
	total := 0.0
	for b := range end {
		z := (math.Log(points[b]) - centre) / priorSigma
		p[b] = math.Exp(-z*z/2) * math.Log(points[min(b+1, len(points)-1)]/points[max(b-1, 0)])
		total += p[b]
	}
	if t.Limit > 0 {
		p[one] = total * reachesLimit / (1 - reachesLimit)
		total += p[one]
	}
	for b := range p {
		p[b] /= total
	}
	return p
}

// posterior updates the distribution of the level above, which counts as borrow
// jobs, with a group's own: those that ended at each point, and those that still run
// and have each point next. It is the Kaplan-Meier estimate under a Dirichlet prior
// (Susarla and Van Ryzin, 1976), so a running job counts for as far as it has come.
func posterior(p, parent *histogram, borrow float64, ended *[len(points)]float32, running *[len(points) + 1]float32) {
	atRisk := 0.0
	for b := len(points) - 1; b >= 0; b-- {
		ends := borrow*parent[b] + float64(ended[b])
		atRisk += ends + float64(running[b+1])
		p[b] = 1
		if atRisk > 0 && b < len(points)-1 {
			p[b] = ends / atRisk
		}
	}
	surviving := 1.0
	for b, hazard := range p {
		p[b] = surviving * hazard
		surviving -= p[b]
	}
}

// A Belief sums up a distribution of run times, as multiples of a job's scale. Its
// figures move in steps, so that it seldom changes.
type Belief struct {
	// Time is the figure to plan by: the fourth power of the mean fourth root. It lies
	// between the median and the mean, which one long job would swing.
	Time float64
	// A job is shorter than Low one time in ten, and longer than High as often.
	Low, High float64
	// PerEnd is the figure to rank by where jobs can be stopped; see perEnd.
	PerEnd float64
}

// roots has the fourth root of each point.
var roots = func() (roots histogram) {
	for b, point := range points {
		roots[b] = math.Sqrt(math.Sqrt(point))
	}
	return roots
}()

// planTime returns Belief.Time for a job that has run for age. It is above that.
func planTime(p *histogram, age float64) float64 {
	first, mass, sum := above(age), 0.0, 0.0
	for b := first; b < len(points); b++ {
		mass, sum = mass+p[b], sum+p[b]*roots[b]
	}
	if mass == 0 { // it has outlived every job like it
		return step(Renew(step(age*(1+rounding)), 0))
	}
	mean := sum / mass
	return max(step(mean*mean*mean*mean), points[first])
}

// believe sums up the distribution for a job that has run for age.
func believe(p *histogram, age, scale float64) Belief {
	time := planTime(p, age)
	belief, first, mass := Belief{time, time, time, time}, above(age), 0.0
	for _, weight := range p[first:] {
		mass += weight
	}
	for b, below := first, 0.0; below < 0.9*mass; b++ {
		if below <= 0.1*mass {
			belief.Low = min(points[b], time)
		}
		belief.High, below = max(points[b], time), below+p[b]
	}
	if mass > 0 {
		belief.PerEnd = perEnd(p, first, mass, scale)
	}
	return belief
}

// step rounds to the nearest of four values in each doubling, which is within an
// eighth: far less than any estimate's error.
func step(x float64) float64 {
	const dropped = 50 // of the 52 bits after the point
	return math.Float64frombits((math.Float64bits(x) + 1<<(dropped-1)) >> dropped << dropped)
}
