package backfill

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/agent/internal/dispatch"
	"github.com/roost/roost/env"
)

// A reservation keeps room for a job on one GPU type, from a time on. It names no
// GPUs: any may be taken for longer, while enough others are left.
type reservation struct {
	s       *env.State
	job     *env.Request
	gpuType int
	begins  float64 // in seconds from now

	packs, spreads bool  // whether the job may start on one node, and on several
	free           []int // by node: the GPUs that it could have when the reservation begins
	nodes, inPods  int   // of those: the nodes that would hold it, and the GPUs that a spread could use

	roomiest []int // by type, the most GPUs that a job could take on one node now

	spare []int     // the nodes of which some GPU is free now and may be taken, fullest first
	gang  []env.GPU // memory to reuse
}

// limitEnd returns when a running job must end by its limit, or else by its estimate.
func limitEnd(run *env.Run) float64 {
	if run.Job.Limited() {
		return run.Start + run.Job.Limit
	}
	return run.End
}

// longest returns for how long a job may hold some GPUs by its limit, or else by its estimate.
func longest(r *env.Request, gpus []env.GPU) float64 {
	if r.Limited() {
		return r.Limit
	}
	return r.Pause() + r.RunTimeOn(gpus)
}

// reserve returns the earliest reservation for a job that cannot start now, or nil
// if no end would make room for it.
func reserve(s *env.State, bookings *dispatch.Bookings, r *env.Request) *reservation {
	bookings.ResetUntil(s, limitEnd)
	v := &reservation{s: s, job: r, begins: math.Inf(1)}
	for t := range s.Cluster().Types() {
		packed, spread := bookings.Ready(r, t)
		if at := min(packed, spread); at < v.begins || at == v.begins && r.RunTime(t) < r.RunTime(v.gpuType) {
			v.gpuType, v.begins, v.packs, v.spreads = t, at, !math.IsInf(packed, 1), !math.IsInf(spread, 1)
		}
	}
	if math.IsInf(v.begins, 1) {
		return nil
	}
	if v.begins == 0 { // it has its GPUs but lacks, say, CPU, which only an end can bring
		v.begins = nextEnd(s)
	}
	v.count(bookings)
	v.roomiest = roomiest(s)
	return v
}

func roomiest(s *env.State) []int {
	c := s.Cluster()
	most := make([]int, c.Types())
	guarded, _ := s.Reservation()
	for node := range c.Nodes() {
		t := c.TypeOf(node)
		most[t] = max(most[t], s.FreeOn(node))
		if guarded != nil { // the guard may lend GPUs that do not count as free
			most[t] = c.NodeSize(t)
		}
	}
	return most
}

// nextEnd returns the seconds until the first running job must end.
func nextEnd(s *env.State) float64 {
	first := math.Inf(1)
	for run := range s.Running() {
		first = min(first, limitEnd(run))
	}
	return max(first-s.Now(), env.Tolerance)
}

// count works out what is free when the reservation begins, and what is spare now.
func (v *reservation) count(bookings *dispatch.Bookings) {
	v.free = make([]int, len(v.s.Cluster().Nodes()))
	nodes := bookings.Nodes(v.gpuType)
	for _, n := range nodes {
		for _, g := range n.GPUs {
			if bookings.Free(g) <= v.begins {
				v.add(n.Index, 1)
			}
		}
	}
	for _, n := range nodes {
		if v.s.FreeOn(n.Index) > 0 && v.spares(n.Index, 1) {
			v.spare = append(v.spare, n.Index)
		}
	}
	slices.SortStableFunc(v.spare, func(a, b int) int { return cmp.Compare(v.s.FreeOn(a), v.s.FreeOn(b)) })
}

// add changes how many of a node's GPUs are free when the reservation begins.
func (v *reservation) add(node, gpus int) {
	if !v.job.Accepts(node) {
		return
	}
	size, pod := v.job.GPUs, max(v.job.PodGPUs, 1)
	tally := func(sign int) {
		free := v.free[node]
		v.nodes += sign * min(free/size, 1)
		v.inPods += sign * (min(free, size-pod) / pod * pod)
	}
	tally(-1)
	v.free[node] += gpus
	tally(1)
}

// holds reports whether the job still has room when the reservation begins.
func (v *reservation) holds() bool {
	return v.packs && v.nodes > 0 || v.spreads && v.inPods >= v.job.GPUs
}

// spares reports whether the job can do without so many of a node's GPUs.
func (v *reservation) spares(node, gpus int) bool {
	v.add(node, -gpus)
	defer v.add(node, gpus)
	return v.holds()
}

// place is [env.State.Place] for a job that must not delay the reservation.
func (v *reservation) place(r *env.Request, t, size int) []env.GPU {
	if size > v.roomiest[t] && r.Gradients == 0 && !dispatch.SpreadsWell(r, t) {
		return nil // spares gathering GPUs that the job would refuse
	}
	gpus := v.s.Place(r, t, size)
	if gpus == nil || t != v.gpuType || longest(r, gpus) <= v.begins {
		return gpus
	}
	for _, node := range v.spare {
		if v.s.FreeOn(node) >= size && r.Accepts(node) && v.spares(node, size) {
			v.gang = v.s.AppendFree(v.gang[:0], node, size)
			if v.admitted(r) {
				return v.gang
			}
		}
	}
	v.spread(r, size)
	if len(v.gang) == size && v.admitted(r) {
		return v.gang
	}
	return nil
}

// spread puts up to size spare GPUs in v.gang, from the emptiest nodes, so as to span few.
func (v *reservation) spread(r *env.Request, size int) {
	pod := max(r.PodGPUs, 1)
	v.gang = v.gang[:0]
	for _, node := range slices.Backward(v.spare) {
		gpus := min(v.s.FreeOn(node), size-len(v.gang), size-pod) / pod * pod
		for gpus > 0 && (!r.Accepts(node) || !v.spares(node, gpus)) {
			gpus -= pod
		}
		v.add(node, -gpus)
		v.gang = v.s.AppendFree(v.gang, node, gpus)
	}
	for _, g := range v.gang {
		v.add(v.s.Cluster().NodeOf(g), 1)
	}
	slices.Sort(v.gang)
}

func (v *reservation) admitted(r *env.Request) bool {
	return v.s.Check(env.Action{Kind: env.Start, Job: r, On: v.gang}) == nil
}
