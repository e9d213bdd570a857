package env

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/env/internal/index"
)

// Jobs share GPUs in three ways: as a pair, in fractions, or in time slices. This
// file has how fast each then runs; admission.go has who may join whom.

// MaxTenants is how many fractions or time slices may start on one GPU. It is about twice the
// clients that NVIDIA's MPS takes, and what is said of a GPU's tenants grows with their square.
const MaxTenants = 100

// A pairing is how two jobs slow each other on one GPU type. Each stretch is
// the inverse of a relative speed, and is kept so that no search divides.
// All are zero if they cannot share.
type pairing struct {
	speed, stretch               float64
	partnerSpeed, partnerStretch float64
}

// times returns how long the job and its partner take if they share from now
// on, given their times alone. The one that is left speeds up at once.
func (p *pairing) times(alone, partnerAlone float64) (own, partner float64) {
	together := shorter(alone*p.stretch, partnerAlone*p.partnerStretch)
	return alone + together*(1-p.speed), partnerAlone + together*(1-p.partnerSpeed)
}

// shorter and longer are min and max for times that are not negative. Such floats are in the
// order of their bits, which takes neither a branch nor the built-ins' care for NaN.
func shorter(a, b float64) float64 {
	return math.Float64frombits(min(math.Float64bits(a), math.Float64bits(b)))
}
func longer(a, b float64) float64 {
	return math.Float64frombits(max(math.Float64bits(a), math.Float64bits(b)))
}

// timesAfter is times for jobs that each do no work for a pause at first. Meanwhile
// they slow each other as usual.
func (p *pairing) timesAfter(pause, alone, partnerPause, partnerAlone float64) (own, partner float64) {
	if pause == 0 && partnerPause == 0 {
		return p.times(alone, partnerAlone)
	}
	together := min(pause+alone*p.stretch, partnerPause+partnerAlone*p.partnerStretch)
	return pause + alone + max(together-pause, 0)*(1-p.speed), partnerPause + partnerAlone + max(together-partnerPause, 0)*(1-p.partnerSpeed)
}

// pairing requires that both jobs can pair, and are of one size.
func (r *Request) pairing(partner *Request, t int) *pairing {
	return &r.beside[partner.column(t)]
}

func (r *Request) column(t int) int { return r.class*len(r.times) + t }

// PairSpeeds returns the speeds of two jobs that share GPUs of a type, each
// relative to its speed alone, or zeros if the profile forbids the pair.
// Whether their memory fits depends on the node; see [State.Check].
func (r *Request) PairSpeeds(partner *Request, t int) (own, other float64) {
	if r.beside == nil || partner.beside == nil || r.GPUs != partner.GPUs {
		return 0, 0
	}
	p := r.pairing(partner, t)
	return p.speed, p.partnerSpeed
}

// Partner returns the other job of a running pair, or nil.
func (s *State) Partner(run *Run) *Run {
	for other := range s.Tenants(run.first) {
		if other != run && !run.Job.Sliced && !run.Job.fractional() {
			return other
		}
	}
	return nil
}

// setSpeeds sets the speed and expected end of head and the tenants after it.
func (u *running) setSpeeds(head *Run) {
	switch {
	case head.next == none || head.Job.fractional():
		for run := range u.from(head.slot) {
			run.work.SetSpeed(u.now, 1)
			run.End = u.now + run.work.Pause(u.now) + run.work.Remaining(u.now)
		}
	case head.Job.Sliced:
		u.setSliceSpeeds(head)
	default:
		u.setPairSpeeds(head, &u.runs[head.next])
	}
}

// setSliceSpeeds allows for the slices of a job that ends going to those that are
// left. A job ends after the whole of each that ends before it, and after the
// slices that the others take until then. A restart counts as the work that its slices could do.
func (u *running) setSliceSpeeds(head *Run) {
	all := 0.0
	u.listed = u.listed[:0]
	for run := range u.from(head.slot) {
		u.listed, all = append(u.listed, run), all+run.Share
	}
	needs := func(r *Run) float64 { return r.work.Remaining(u.now) + r.work.Pause(u.now)*r.Share/all }
	rounds := func(r *Run) float64 { return needs(r) / r.Share }
	slices.SortFunc(u.listed, func(a, b *Run) int { return cmp.Compare(rounds(a), rounds(b)) })
	shares, work := 0.0, 0.0
	for _, run := range slices.Backward(u.listed) {
		run.End = u.now + rounds(run)*shares
		shares += run.Share
	}
	for _, run := range u.listed {
		run.work.SetSpeed(u.now, run.Share/shares)
		work += needs(run)
		run.End += work
	}
}

func (u *running) setPairSpeeds(a, b *Run) {
	p := &pairing{0.5, 2, 0.5, 2} // for a pair in a snapshot that Roost would not have made
	if speed, _ := a.Job.PairSpeeds(b.Job, a.Type); speed > 0 {
		p = a.Job.pairing(b.Job, a.Type)
	}
	a.work.SetSpeed(u.now, p.speed)
	b.work.SetSpeed(u.now, p.partnerSpeed)
	timeA, timeB := p.timesAfter(a.work.Pause(u.now), a.work.Remaining(u.now), b.work.Pause(u.now), b.work.Remaining(u.now))
	a.End, b.End = u.now+timeA, u.now+timeB
}

// The groups of running.hosts. Pairs use their gang size, so these are below zero.
const (
	fractionHosts = -1
	sliceHosts    = -2
)

// hostGroup returns the group of running.hosts in which the job may find room, or 0.
func (r *Request) hostGroup() int32 {
	switch {
	case r.fractional():
		return fractionHosts
	case r.Sliced:
		return sliceHosts
	case r.beside != nil:
		return int32(r.GPUs)
	}
	return 0
}

// hostEntry returns the tenants' entry in running.hosts, if they have one. Its
// value is the fraction left, the number of slices, or a lone job's end.
func (u *running) hostEntry(head *Run) (e index.Entry[int32], hosts bool) {
	e = index.Entry[int32]{Group: head.Job.hostGroup(), Tie: int32(head.first), Ref: head.slot}
	switch e.Group {
	case fractionHosts:
		o := u.occupancy(head)
		e.Value = roundFraction(1 - o.fraction)
		return e, e.Value > 0 && o.tenants < MaxTenants
	case sliceHosts:
		e.Value = float64(u.occupancy(head).tenants)
		return e, e.Value < MaxTenants
	}
	e.Value = head.End
	return e, e.Group != 0 && head.next == none && head.GPUs == head.Job.GPUs
}

// roundFraction makes sums of fractions independent of their order, and lets
// ten tenths fill a GPU.
func roundFraction(x float64) float64 { return float64(int64(x*1e9+0.5)) / 1e9 }

// An occupancy sums up the tenants of a GPU.
type occupancy struct {
	tenants      int
	fraction     float64
	memory, peak float64
}

func (u *running) occupancy(head *Run) (o occupancy) {
	for run := range u.from(head.slot) {
		o.tenants++
		o.fraction += run.Job.Fraction
		o.memory += run.Job.resident()
		if run.Job.Sliced {
			o.peak = max(o.peak, run.Job.PeakMemory)
		}
	}
	return o
}

// resident is the memory that other tenants must always leave to the job. One
// that is not sliced may be at its peak at any time.
func (r *Request) resident() float64 {
	if r.Sliced {
		return r.Memory
	}
	return r.Memory + r.PeakMemory
}
