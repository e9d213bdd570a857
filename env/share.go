package env

import "errors"

// headroom is the share of a GPU's memory that tenants may fill together.
const headroom = 0.9

// The groups of pool.hosts. Pairs use their gang size.
const (
	fractionHosts = -1
	sliceHosts    = -2
)

// hostGroup returns the group of pool.hosts in which the job may find room, or 0.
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

// hostEntry returns the tenants' entry in pool.hosts, if they have one. Its
// value is the fraction left, the number of slices, or a lone job's end.
func (s *State) hostEntry(first GPU) (e entry, hosts bool) {
	slot := s.gpus[first].run
	head := &s.runs[slot]
	e = entry{group: head.Job.hostGroup(), tie: int32(first), ref: slot}
	switch e.group {
	case fractionHosts:
		e.value = roundFraction(1 - s.occupancy(first).fraction)
		return e, e.value > 0
	case sliceHosts:
		e.value = float64(s.occupancy(first).tenants)
		return e, true
	}
	e.value = head.End
	return e, e.group != 0 && head.next == none && head.GPUs == head.Job.GPUs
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

func (s *State) occupancy(g GPU) (o occupancy) {
	for run := range s.Tenants(g) {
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
// that does not take turns may be at its peak at any time.
func (r *Request) resident() float64 {
	if r.Sliced {
		return r.Memory
	}
	return r.Memory + r.PeakMemory
}

var (
	errOtherKind = errors.New("the GPUs are busy with a job that cannot share them with this one")
	errFull      = errors.New("the GPUs have no room for another job")
	errMemory    = errors.New("the jobs' memory does not fit together")
	errNodeBars  = errors.New("the job may not use the node, or does not fit in its GPUs' memory")
	errReserved  = errors.New("the node is reserved for a job that has waited too long")
	errOffline   = errors.New("a GPU is unavailable")
)

// checkJoin says why a job cannot become a tenant beside head, the first one.
func (s *State) checkJoin(r *Request, head *Run) error {
	memory := r.resident() + head.Job.resident()
	switch group := r.hostGroup(); {
	case group == 0 || group != head.Job.hostGroup() || head.GPUs != r.GPUs:
		return errOtherKind
	case group == fractionHosts || group == sliceHosts:
		o := s.occupancy(head.first)
		if group == fractionHosts && roundFraction(o.fraction+r.Fraction) > 1 {
			return errFull
		}
		memory = r.Memory + o.memory + max(r.PeakMemory, o.peak) // turns never overlap, so one peak counts
	case head.next != none:
		return errFull
	default:
		if speed, _ := r.PairSpeeds(head.Job, head.Type); speed == 0 {
			return errOtherKind
		}
	}
	for g := head.first; g != none; g = s.gpus[g].next {
		node := s.cluster.NodeOf(g)
		if err := s.checkGPU(r, g); err != nil {
			return err
		} else if s.cluster.typeOf[node] != head.Type {
			return errOtherKind
		} else if memory > headroom*s.cluster.memory(node) {
			return errMemory
		}
	}
	return nil
}

// checkGPU says why the job cannot use a GPU, whatever runs there.
func (s *State) checkGPU(r *Request, g GPU) error {
	switch node := s.cluster.NodeOf(g); {
	case s.gpus[g].unavailable:
		return errOffline
	case s.nodes[node].reserved:
		return errReserved
	case !r.Accepts(node):
		return errNodeBars
	}
	return nil
}

// FitsBeside reports whether the memory of two jobs fits together on a node's
// GPUs, with headroom.
func (r *Request) FitsBeside(partner *Request, node int) bool {
	return r.resident()+partner.resident() <= headroom*r.cluster.memory(node)
}
