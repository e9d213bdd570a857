package dispatch

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/env"
)

// Bookings are a planner's scratch calendar: when the state expects each GPU to be
// free, and the jobs that the planner has booked after that. Its times are in
// seconds from now. It leaves out GPUs that are unavailable or reserved.
type Bookings struct {
	cluster *env.Cluster
	nodes   [][]Node  // by type
	free    []float64 // by GPU
	idle    []float64 // by GPU, for how long from now nothing uses it
}

// A Node is the usable GPUs of one node, the first to come free first.
type Node struct {
	Index int
	GPUs  []env.GPU
}

// A Placement is a set of GPUs of one type, in rising order, and when all are free.
type Placement struct {
	GPUs  []env.GPU
	Type  int
	Ready float64
}

// NewBookings returns a calendar that holds only the running jobs.
func NewBookings(s *env.State) *Bookings {
	return NewBookingsUntil(s, func(run *env.Run) float64 { return run.End })
}

// NewBookingsUntil is [NewBookings] for a planner with its own view of when each
// running job ends. One that should have ended already is about to.
func NewBookingsUntil(s *env.State, until func(*env.Run) float64) *Bookings {
	c := s.Cluster()
	k := &Bookings{cluster: c, nodes: make([][]Node, c.Types()), free: make([]float64, c.GPUs()), idle: make([]float64, c.GPUs())}
	usable, g := make([]env.GPU, 0, c.GPUs()), env.GPU(0)
	for index, n := range c.Nodes() {
		first := len(usable)
		for end := g + env.GPU(n.GPUs); g < end; g++ {
			switch from := s.FreeFrom(g); {
			case math.IsInf(from, -1):
				usable, k.idle[g] = append(usable, g), math.Inf(1)
			case !math.IsInf(from, 1):
				usable, k.free[g] = append(usable, g), env.Tolerance
				for run := range s.Tenants(g) {
					k.free[g] = max(k.free[g], until(run)-s.Now())
				}
			}
		}
		if gpus := usable[first:]; len(gpus) > 0 {
			k.sort(gpus)
			k.nodes[c.TypeOf(index)] = append(k.nodes[c.TypeOf(index)], Node{index, gpus})
		}
	}
	return k
}

// Nodes returns those of a type that have usable GPUs.
func (k *Bookings) Nodes(t int) []Node { return k.nodes[t] }

// Free returns when a GPU has nothing more booked.
func (k *Bookings) Free(g env.GPU) float64 { return k.free[g] }

func (k *Bookings) sort(gpus []env.GPU) {
	slices.SortStableFunc(gpus, func(a, b env.GPU) int { return cmp.Compare(k.free[a], k.free[b]) })
}

func (k *Bookings) placement(gpus []env.GPU, t int) Placement {
	b := Placement{GPUs: slices.Clone(gpus), Type: t}
	slices.Sort(b.GPUs)
	for _, g := range gpus {
		b.Ready = max(b.Ready, k.free[g])
	}
	return b
}

// Carve divides the GPUs into placements of one size: within Nodes as far as that
// goes, and then across them. Those that are ready first come first.
func (k *Bookings) Carve(size int) []Placement {
	var placements []Placement
	for t, nodes := range k.nodes {
		cut := func(gpus []env.GPU) (rest []env.GPU) {
			for ; len(gpus) >= size; gpus = gpus[size:] {
				placements = append(placements, k.placement(gpus[:size], t))
			}
			return gpus
		}
		var rest []env.GPU
		for _, n := range nodes {
			rest = append(rest, cut(n.GPUs)...)
		}
		k.sort(rest)
		cut(rest)
	}
	slices.SortStableFunc(placements, func(a, b Placement) int { return cmp.Compare(a.Ready, b.Ready) })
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
	return best
}

// spread picks the pods that come free first, on two nodes or more.
func (k *Bookings) spread(r *env.Request, t int) []env.GPU {
	unit := max(r.PodGPUs, 1)
	if r.GPUs == unit {
		return nil
	}
	var pods [][]env.GPU
	for _, n := range k.nodes[t] {
		for end := unit; end <= min(len(n.GPUs), r.GPUs-unit) && r.Accepts(n.Index); end += unit {
			pods = append(pods, n.GPUs[end-unit:end])
		}
	}
	if len(pods)*unit < r.GPUs {
		return nil
	}
	slices.SortStableFunc(pods, func(a, b []env.GPU) int { return cmp.Compare(k.free[a[unit-1]], k.free[b[unit-1]]) })
	return slices.Concat(pods[:r.GPUs/unit]...)
}

// Gap returns GPUs on one node that stay idle for long enough to run the job
// now, before whatever is booked on them.
func (k *Bookings) Gap(r *env.Request, t int) (b Placement, found bool) {
	runTime := r.RunTimeAs(t, r.GPUs, 1)
	var gpus []env.GPU
	for _, n := range k.nodes[t] {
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

// Book takes a placement from when it is ready until end.
func (k *Bookings) Book(b Placement, end float64) {
	for _, g := range b.GPUs {
		k.free[g], k.idle[g] = max(k.free[g], end), min(k.idle[g], b.Ready)
	}
	first, last := k.cluster.NodeOf(b.GPUs[0]), k.cluster.NodeOf(b.GPUs[len(b.GPUs)-1])
	for _, n := range k.nodes[b.Type] {
		if first <= n.Index && n.Index <= last {
			k.sort(n.GPUs)
		}
	}
}

// Idle reports whether some GPU of a type has nothing to do now.
func (k *Bookings) Idle(t int) bool {
	return slices.ContainsFunc(k.nodes[t], func(n Node) bool {
		return slices.ContainsFunc(n.GPUs, func(g env.GPU) bool { return k.idle[g] > 0 })
	})
}
