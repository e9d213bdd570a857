package dispatch

import (
	"math"
	"slices"

	"github.com/roost/roost/env"
)

// A Placement is a set of GPUs of one type, in rising order, and when all are free.
type Placement struct {
	GPUs  []env.GPU
	Type  int
	Ready float64
}

// placement takes the GPUs for its own.
func (k *Bookings) placement(gpus []env.GPU, t int) Placement {
	b := Placement{GPUs: gpus, Type: t}
	slices.Sort(gpus)
	for _, g := range gpus {
		b.Ready = max(b.Ready, k.free[g])
	}
	return b
}

// A piece is a placement that is yet to be sorted.
type piece struct {
	ready float64
	first int // of its GPUs, among all that were carved
}

// Carve divides the GPUs into placements of one size: within Nodes as far as that
// goes, and then across them. Those that are ready first come first. The list is valid
// until the next call.
func (k *Bookings) Carve(size int) []Placement {
	carved, rest := make([]env.GPU, 0, len(k.usable)), []env.GPU(nil)
	placements, later := k.placements[:0], k.later[:0]
	add := func(first int) {
		placements = append(placements, k.placement(carved[first:first+size:first+size], k.TypeOf(carved[first])))
	}
	cut := func(gpus []env.GPU) []env.GPU {
		for ; len(gpus) >= size; gpus = gpus[size:] {
			carved = append(carved, gpus[:size]...)
			if ready := k.free[gpus[size-1]]; ready > 0 {
				later = append(later, piece{ready, len(carved) - size})
			} else {
				add(len(carved) - size)
			}
		}
		return gpus
	}
	for _, nodes := range k.nodes {
		rest = rest[:0]
		for _, n := range nodes {
			rest = append(rest, cut(n.GPUs)...)
		}
		k.sort(rest)
		cut(rest)
	}
	slices.SortFunc(later, func(a, b piece) int { return rising(a.ready, b.ready, a.first-b.first) })
	for _, p := range later {
		add(p.first)
	}
	k.placements, k.later = placements, later
	return placements
}

// Earliest returns the placement of a type in which a job would end first, and that
// end, which is +Inf if the type cannot hold the job.
func (k *Bookings) Earliest(r *env.Request, t int) (best Placement, end float64) {
	end = math.Inf(1)
	if gpus := k.onOneNode(r, t); gpus != nil {
		best = k.placement(gpus, t)
		end = best.Ready + r.RunTimeAs(t, r.GPUs, 1)
		if best.Ready == 0 && !math.IsInf(end, 1) {
			return best, end
		}
	}
	if gpus := k.spread(r, t); gpus != nil {
		if b := k.placement(gpus, t); b.Ready+r.RunTimeOn(b.GPUs) < end {
			return b, b.Ready + r.RunTimeOn(b.GPUs)
		}
	}
	return best, end
}

// Ready returns when a type first has room for a job on one node, and when on several.
// Each is +Inf if it never has, and so is the second if the job would spread slowly.
func (k *Bookings) Ready(r *env.Request, t int) (packed, spread float64) {
	ready := func(gpus []env.GPU) float64 {
		b := k.placement(gpus, t)
		if gpus == nil || math.IsInf(r.RunTimeOn(b.GPUs), 1) || SpreadsSlowly(r, t, b.GPUs) {
			return math.Inf(1)
		}
		return b.Ready
	}
	return ready(k.onOneNode(r, t)), ready(k.spread(r, t))
}

// onOneNode picks the node that has room first, and of several the fullest.
func (k *Bookings) onOneNode(r *env.Request, t int) (best []env.GPU) {
	soonest, fewest := math.Inf(1), 0
	for _, n := range k.nodes[t] {
		if len(n.GPUs) < r.GPUs {
			continue
		}
		ready, room := k.free[n.GPUs[r.GPUs-1]], r.GPUs
		if ready > soonest || !r.Accepts(n.Index) {
			continue
		}
		for room < len(n.GPUs) && k.free[n.GPUs[room]] <= ready {
			room++
		}
		if ready < soonest || room < fewest {
			best, soonest, fewest = n.GPUs[:r.GPUs], ready, room
		}
	}
	return slices.Clone(best)
}

// spread picks the pods that come free first, on two nodes or more.
func (k *Bookings) spread(r *env.Request, t int) []env.GPU {
	unit := max(r.PodGPUs, 1)
	if r.GPUs == unit {
		return nil
	}
	want := r.GPUs / unit
	pods := make([][]env.GPU, 0, want+1) // the first so far, in order
	for _, n := range k.nodes[t] {
		for end := unit; end <= min(len(n.GPUs), r.GPUs-unit); end += unit {
			at := len(pods)
			for at > 0 && k.free[pods[at-1][unit-1]] > k.free[n.GPUs[end-1]] {
				at--
			}
			if at == want || !r.Accepts(n.Index) {
				break
			}
			pods = slices.Insert(pods[:min(len(pods), want-1)], at, n.GPUs[end-unit:end])
		}
	}
	if len(pods) < want {
		return nil
	}
	return slices.Concat(pods...)
}

// Gap returns GPUs on one node that stay idle for long enough to run the job
// now, before whatever is booked on them.
func (k *Bookings) Gap(r *env.Request, t int) (b Placement, found bool) {
	runTime := r.RunTimeAs(t, r.GPUs, 1)
	var gpus []env.GPU
	for _, n := range k.open[t] {
		gpus = gpus[:0]
		for _, g := range n.GPUs {
			if k.idle[g] > runTime {
				gpus = append(gpus, g)
			}
		}
		if len(gpus) >= r.GPUs && r.Accepts(n.Index) {
			b = k.placement(gpus[:r.GPUs], t)
			b.Ready = 0
			return b, true
		}
	}
	return Placement{}, false
}
