package dispatch

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/env"
)

// A Timeline says when each GPU comes free, given the running jobs and those
// booked since. Its times are in seconds from now. It leaves out GPUs that are
// unavailable or reserved.
type Timeline struct {
	cluster *env.Cluster
	nodes   [][]node  // by type
	free    []float64 // by GPU
	idle    []float64 // by GPU, for how long from now nothing uses it
}

type node struct {
	index int
	gpus  []env.GPU // the first to come free first
}

// A Berth is a set of GPUs of one type, in rising order, and when all are free.
type Berth struct {
	GPUs  []env.GPU
	Type  int
	Ready float64
}

// NewTimeline returns the timeline of the running jobs.
func NewTimeline(s *env.State) *Timeline {
	c := s.Cluster()
	l := &Timeline{cluster: c, nodes: make([][]node, c.Types()), free: make([]float64, c.GPUs()), idle: make([]float64, c.GPUs())}
	_, reserved := s.Reservation()
	usable, g := make([]env.GPU, 0, c.GPUs()), env.GPU(0)
	for index, n := range c.Nodes() {
		first, held := len(usable), slices.Contains(reserved, index)
		for i := range n.GPUs {
			l.idle[g] = math.Inf(1)
			for run := range s.Tenants(g) {
				l.free[g], l.idle[g] = max(l.free[g], run.End-s.Now(), env.Tolerance), 0
			}
			if !held && !slices.Contains(n.Unavailable, i) {
				usable = append(usable, g)
			}
			g++
		}
		if gpus := usable[first:]; len(gpus) > 0 {
			l.sort(gpus)
			l.nodes[c.TypeOf(index)] = append(l.nodes[c.TypeOf(index)], node{index, gpus})
		}
	}
	return l
}

func (l *Timeline) sort(gpus []env.GPU) {
	slices.SortStableFunc(gpus, func(a, b env.GPU) int { return cmp.Compare(l.free[a], l.free[b]) })
}

func (l *Timeline) berth(gpus []env.GPU, t int) Berth {
	b := Berth{GPUs: slices.Clone(gpus), Type: t}
	slices.Sort(b.GPUs)
	for _, g := range gpus {
		b.Ready = max(b.Ready, l.free[g])
	}
	return b
}

// Carve divides the GPUs into berths of one size: within nodes as far as that
// goes, and then across them. Those that are ready first come first.
func (l *Timeline) Carve(size int) []Berth {
	var berths []Berth
	for t, nodes := range l.nodes {
		cut := func(gpus []env.GPU) (rest []env.GPU) {
			for ; len(gpus) >= size; gpus = gpus[size:] {
				berths = append(berths, l.berth(gpus[:size], t))
			}
			return gpus
		}
		var rest []env.GPU
		for _, n := range nodes {
			rest = append(rest, cut(n.gpus)...)
		}
		l.sort(rest)
		cut(rest)
	}
	slices.SortStableFunc(berths, func(a, b Berth) int { return cmp.Compare(a.Ready, b.Ready) })
	return berths
}

// Earliest returns the berth of a type in which a job would end first, and that
// end, which is +Inf if the type cannot hold the job.
func (l *Timeline) Earliest(r *env.Request, t int) (best Berth, end float64) {
	end = math.Inf(1)
	if gpus := l.onOneNode(r, t); gpus != nil {
		best = l.berth(gpus, t)
		if end = best.Ready + r.RunTimeAs(t, r.GPUs, 1); best.Ready == 0 && !math.IsInf(end, 1) {
			return best, end
		}
	}
	if gpus := l.spread(r, t); gpus != nil {
		if b := l.berth(gpus, t); b.Ready+r.RunTimeOn(b.GPUs) < end {
			return b, b.Ready + r.RunTimeOn(b.GPUs)
		}
	}
	return best, end
}

// onOneNode picks the node that has room first, and of several the fullest.
func (l *Timeline) onOneNode(r *env.Request, t int) (best []env.GPU) {
	soonest, fewest := math.Inf(1), 0
	for _, n := range l.nodes[t] {
		if len(n.gpus) < r.GPUs {
			continue
		}
		ready, room := l.free[n.gpus[r.GPUs-1]], r.GPUs
		if ready > soonest || !r.Accepts(n.index) {
			continue
		}
		for room < len(n.gpus) && l.free[n.gpus[room]] <= ready {
			room++
		}
		if ready < soonest || room < fewest {
			best, soonest, fewest = n.gpus[:r.GPUs], ready, room
		}
	}
	return best
}

// spread picks the pods that come free first, on two nodes or more.
func (l *Timeline) spread(r *env.Request, t int) []env.GPU {
	unit := max(r.PodGPUs, 1)
	if r.GPUs == unit {
		return nil
	}
	var pods [][]env.GPU
	for _, n := range l.nodes[t] {
		for end := unit; end <= min(len(n.gpus), r.GPUs-unit) && r.Accepts(n.index); end += unit {
			pods = append(pods, n.gpus[end-unit:end])
		}
	}
	if len(pods)*unit < r.GPUs {
		return nil
	}
	slices.SortStableFunc(pods, func(a, b []env.GPU) int { return cmp.Compare(l.free[a[unit-1]], l.free[b[unit-1]]) })
	return slices.Concat(pods[:r.GPUs/unit]...)
}

// Gap returns GPUs on one node that stay idle for long enough to run the job
// now, before whatever is booked on them.
func (l *Timeline) Gap(r *env.Request, t int) (b Berth, found bool) {
	runTime := r.RunTimeAs(t, r.GPUs, 1)
	var gpus []env.GPU
	for _, n := range l.nodes[t] {
		gpus = gpus[:0]
		for _, g := range n.gpus {
			if l.idle[g] > runTime {
				gpus = append(gpus, g)
			}
		}
		if len(gpus) >= r.GPUs && r.Accepts(n.index) {
			b = l.berth(gpus[:r.GPUs], t)
			b.Ready = 0
			return b, true
		}
	}
	return Berth{}, false
}

// Book takes a berth from when it is ready until end.
func (l *Timeline) Book(b Berth, end float64) {
	for _, g := range b.GPUs {
		l.free[g], l.idle[g] = max(l.free[g], end), min(l.idle[g], b.Ready)
	}
	first, last := l.cluster.NodeOf(b.GPUs[0]), l.cluster.NodeOf(b.GPUs[len(b.GPUs)-1])
	for _, n := range l.nodes[b.Type] {
		if first <= n.index && n.index <= last {
			l.sort(n.gpus)
		}
	}
}

// Idle reports whether some GPU of a type has nothing to do now.
func (l *Timeline) Idle(t int) bool {
	return slices.ContainsFunc(l.nodes[t], func(n node) bool {
		return slices.ContainsFunc(n.gpus, func(g env.GPU) bool { return l.idle[g] > 0 })
	})
}
