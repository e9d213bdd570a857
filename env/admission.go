package env

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// admission answers one question: may this job start on these GPUs now, and if
// not, why? Placement, candidates, the guard and the reason for a wait all ask it.
// A new rule about nodes goes in roomAt, and one about sharing in checkJoin.
type admission struct{ *running }

// The refusals. Each completes "the job cannot start, as …".
var (
	errNoRoom    = errors.New("nothing that it can use has room")
	errOtherKind = errors.New("the GPUs are busy with a job that cannot share them with this one")
	errFull      = errors.New("the GPUs have no room for another job")
	errMemory    = errors.New("the jobs' memory does not fit together")
	errNodeBars  = errors.New("the job may not use the node, or does not fit in its GPUs' memory")
	errReserved  = errors.New("the node is reserved for a job that has waited too long")
	errKept      = errors.New("the free GPUs are kept for a job that goes first")
	errTooLarge  = errors.New("too many of the GPUs that it can use are unavailable")
	errEndless   = errors.New("jobs that never end hold too much of the nodes that it can use")
	errOffline   = errors.New("a GPU is unavailable")
)

// ErrQuota is the refusal of a job that would take its account past its quota.
var ErrQuota = errors.New("its account's quota has too few GPUs left")

// room returns the most GPUs that the job may take on a node, if they are idle,
// and the rule that allows no more. It would run for runTime.
func (a admission) room(r *Request, node int, runTime float64) (gpus int, bound error) {
	return a.roomAt(r, node, runTime, math.Inf(-1))
}

// roomAt is room once the jobs that are expected to end by some time have ended. With
// +Inf, that is whatever leaves the node.
func (a admission) roomAt(r *Request, node int, runTime, at float64) (gpus int, bound error) {
	switch {
	case a.line.Reserved(node) && !a.backfills(r, node, runTime):
		return 0, errReserved
	case !r.Accepts(node):
		return 0, errNodeBars
	case r.needs == nil:
		return math.MaxInt, nil
	}
	return a.resourceRoom(r, node, at)
}

// backfills reports whether a job is likely to be gone before a node's reservation
// begins. One that is late only delays it: the gym kills nothing.
func (a admission) backfills(r *Request, node int, runTime float64) bool {
	_, high := r.Spread()
	return !r.Endless && a.line.Lends(node, a.now+r.pause+high*runTime-Tolerance)
}

// backfillTime is the run time that counts against a reservation. It is +Inf for a
// spread whose speed depends on the very nodes that are being chosen.
func (r *Request) backfillTime(t, gpus int, spread bool) float64 {
	switch {
	case !spread:
		return r.RunTimeAs(t, gpus, 1)
	case r.Mixed || r.Gradients > 0:
		return math.Inf(1)
	}
	return r.RunTimeAs(t, gpus, 2)
}

// takes reports whether the job may take so many GPUs of a node, if they are idle.
func (a admission) takes(r *Request, node, gpus int, runTime float64) bool {
	room, _ := a.room(r, node, runTime)
	return room >= gpus
}

// check says why a job cannot start on sorted GPUs, or returns nil.
func (a admission) check(r *Request, gpus []GPU) error {
	if err := r.checkShape(gpus); err != nil {
		return err
	}
	head, err := a.host(gpus)
	if err != nil {
		return err
	}
	if head != nil {
		return a.checkJoin(r, head, gpus)
	}
	return a.checkNodes(r, gpus)
}

// checkNodes says why the job cannot use sorted GPUs, whatever runs on them.
func (a admission) checkNodes(r *Request, gpus []GPU) error {
	if !a.standings.allows(r, len(gpus)) {
		return ErrQuota
	}
	runTime := math.Inf(1) // a partner would delay the job that a reservation waits for
	if a.line.Head(int(gpus[0])) == none {
		t, nodes, _ := a.cluster.span(gpus)
		runTime = r.backfillTime(t, len(gpus), nodes > 1)
	}
	taken, last := 0, none
	for _, g := range gpus {
		node := a.cluster.NodeOf(g)
		if node != last {
			taken, last = 0, node
		}
		taken++
		switch room, bound := a.room(r, node, runTime); {
		case a.keeper(int(g)) != nil:
			return errKept
		case a.line.Closed(int(g)):
			return errOffline
		case room < taken:
			return bound
		}
	}
	return nil
}

// checkList checks GPUs as a list, and leaves them sorted in running.checked.
func (a admission) checkList(r *Request, on []GPU) error {
	a.checked = reuse(a.checked, on)
	gpus := a.checked
	slices.Sort(gpus)
	if least, most := r.Sizes(); len(gpus) < least || len(gpus) > most {
		return fmt.Errorf("it does not run on %d GPUs", len(gpus))
	}
	if gpus[0] < 0 || int(gpus[len(gpus)-1]) >= a.cluster.GPUs() {
		return errors.New("the cluster has no such GPU")
	}
	for i := 1; i < len(gpus); i++ {
		if gpus[i] == gpus[i-1] {
			return errors.New("a GPU is named twice")
		}
	}
	return nil
}

func (r *Request) checkShape(gpus []GPU) error {
	c := r.cluster
	if _, _, mixed := c.span(gpus); mixed && !r.Mixed {
		return errors.New("its GPUs must be of one type")
	}
	if !c.inPods(gpus, r.PodGPUs) {
		return fmt.Errorf("it takes a multiple of %d GPUs on each node", r.PodGPUs)
	}
	if r.pods != nil && !c.dealt(r.pods, gpus) {
		return errors.New("its GPUs on each node must be those of whole pods, the largest dealt first")
	}
	if !finite(r.RunTimeOn(gpus)) {
		return errors.New("it cannot run on these GPUs")
	}
	return nil
}

// inPods reports whether each node has a multiple of pod of the sorted GPUs.
func (c *Cluster) inPods(gpus []GPU, pod int) bool {
	for i := 0; pod > 1 && i < len(gpus); i += pod {
		if pod > len(gpus)-i || c.NodeOf(gpus[i]) != c.NodeOf(gpus[i+pod-1]) {
			return false
		}
	}
	return true
}

// host returns the first tenant of the GPUs, or nil if all are free. Anything
// between the two is an error.
func (a admission) host(gpus []GPU) (*Run, error) {
	slot := a.line.Head(int(gpus[0]))
	for _, g := range gpus {
		if a.line.Head(int(g)) != slot || slot != none && a.runs[slot].GPUs != len(gpus) {
			return nil, errors.New("its GPUs overlap another job's only in part")
		}
	}
	if slot == none {
		return nil, nil
	}
	return &a.runs[slot], nil
}

// headroom is the share of a GPU's memory that tenants may fill together. The
// rest allows for their contexts, and for fragments that no allocator can use.
const headroom = 0.9

// joins reports whether a job may become a tenant beside head, the first one.
func (a admission) joins(r *Request, head *Run) bool {
	a.trying = a.appendGPUs(a.trying[:0], head)
	return (r.GPUs == 1 || r.checkShape(a.trying) == nil) && a.checkJoin(r, head, a.trying) == nil
}

// checkJoin says why a job cannot become a tenant of head's GPUs.
func (a admission) checkJoin(r *Request, head *Run, gpus []GPU) error {
	memory := r.resident() + head.Job.resident()
	switch group := r.hostGroup(); {
	case group == 0 || group != head.Job.hostGroup() || head.GPUs != r.GPUs:
		return errOtherKind
	case group == fractionHosts || group == sliceHosts:
		o := a.occupancy(head)
		if o.tenants >= MaxTenants || group == fractionHosts && roundFraction(o.fraction+r.Fraction) > 1 {
			return errFull
		}
		memory = r.Memory + o.memory + max(r.PeakMemory, o.peak) // slices never overlap, so one peak counts
	case head.next != none:
		return errFull
	default:
		if speed, _ := r.PairSpeeds(head.Job, head.Type); speed == 0 {
			return errOtherKind
		}
	}
	if err := a.checkNodes(r, gpus); err != nil {
		return err
	}
	for _, g := range gpus {
		if node := a.cluster.NodeOf(g); a.cluster.TypeOf(node) != head.Type {
			return errOtherKind
		} else if memory > headroom*a.cluster.memory(node) {
			return errMemory
		}
	}
	return nil
}

// FitsBeside reports whether the memory of two jobs fits together on a node's
// GPUs, with headroom.
func (r *Request) FitsBeside(partner *Request, node int) bool {
	return r.resident()+partner.resident() <= headroom*r.cluster.memory(node)
}

// refusal says why a job that has no candidate cannot start: it tries the job on
// GPUs that have no tenant, and returns what the check says of those.
func (a admission) refusal(r *Request) error {
	size := r.sizes[0]
	if !a.standings.allows(r, size) {
		return a.standings.refusal(r)
	}
	if a.tooLarge(r) {
		return a.whyTooLarge(r)
	}
	for t := range a.cluster.types {
		if !finite(r.RunTime(t)) || len(a.kept) == 0 && a.line.IdleGPUs(t) < size {
			continue
		}
		gang := a.trying[:0]
		for _, node := range r.nodesOf(t) {
			if len(gang) == size {
				break
			}
			if (a.line.IdleOn(node) > 0 || len(a.kept) > 0) && r.Accepts(node) {
				gang = a.appendVacant(gang, node, size-len(gang), r.unit())
			}
		}
		a.trying = gang
		if len(gang) < size {
			continue
		}
		if err := a.checkNodes(r, gang); err != nil {
			return err
		}
	}
	return errNoRoom
}

// appendVacant appends up to n GPUs of a node, in whole pods, that are idle or kept.
func (a admission) appendVacant(gang []GPU, node, n, pod int) []GPU {
	before := len(gang)
	for g := a.cluster.layout.FirstGPU[node]; g < a.cluster.layout.FirstGPU[node+1]; g++ {
		if a.line.Idle(g) || a.keeper(g) != nil {
			gang = append(gang, GPU(g))
		}
	}
	return gang[:before+min(len(gang)-before, n)/pod*pod]
}

// Refusal says why one of the [State.Pending] jobs cannot start now, in the words
// of the check that refuses it. It returns nil if the job can.
func (s *State) Refusal(r *Request) error {
	if len(s.shortlist.startsOf(s, r)) > 0 {
		return nil
	}
	return admission{&s.running}.refusal(r)
}
