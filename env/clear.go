package env

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/internal/value"
)

// nodesCleared bounds the nodes of a type on which jobs are weighed for a stop. That is all
// of most pools. In a larger one they are those whose jobs have longest to run.
const nodesCleared = 64

// clearing finds the jobs whose stops make room for another at the least loss of value.
type clearing struct {
	pools   []pool   // by type
	movable []tenant // the jobs on those nodes that may be stopped now

	chosen []holder // the last result: these are stopped,
	gang   []GPU    // and the job gets these

	trial, cheapest []holder
	vacant          []int  // by node, in the search at hand
	seen            []bool // by node or by slot
}

// A pool is the part of a type that is searched.
type pool struct {
	nodes   []int
	holders []holder // the least loss for each GPU first
	byNode  []holder // those on one of the nodes, for each in turn, in the same order
	ends    []int    // by entry of nodes, where its part of byNode ends
}

// A holder is the tenants of one gang's GPUs, all of which may be stopped.
type holder struct {
	slot  int32 // of the first
	first GPU
	gpus  int
	loss  float64
	rank  rank // the highest of them
}

type tenant struct {
	run   *Run
	curve value.Curve
}

// A wish is for GPUs of one type, on one node or spread over several.
type wish struct {
	job        *Request
	mover      *Run // the job's run, if it has one
	kind, gpus int
	spread     bool
	runTime    float64 // as it counts against a reservation
}

// survey lists who may be stopped now, and what each would lose.
func (l *shortlist) survey() {
	l.pools, l.movable = slices.Grow(l.pools[:0], len(l.cluster.types))[:len(l.cluster.types)], l.movable[:0]
	l.vacant = append(l.vacant[:0], make([]int, len(l.cluster.nodes))...)
	for t := range l.pools {
		p := &l.pools[t]
		p.nodes, p.holders, p.byNode, p.ends = l.searched(p.nodes[:0], t), p.holders[:0], p.byNode[:0], p.ends[:0]
		l.seen = append(l.seen[:0], make([]bool, len(l.runs))...)
		for _, node := range p.nodes {
			for g := l.cluster.layout.FirstGPU[node]; g < l.cluster.layout.FirstGPU[node+1]; g++ {
				if slot := l.line.Head(g); slot != none && !l.seen[slot] && l.runs[slot].Type == t {
					l.seen[slot] = true
					p.holders = l.appendHolder(p.holders, &l.runs[slot])
				}
			}
		}
		slices.SortFunc(p.holders, func(a, b holder) int {
			return cmp.Or(cmp.Compare(a.loss*float64(b.gpus), b.loss*float64(a.gpus)), int(a.first-b.first))
		})
	}
}

func (l *shortlist) searched(nodes []int, t int) []int {
	if all := l.cluster.types[t].nodes; len(all) <= nodesCleared {
		return append(nodes, all...)
	}
	l.seen = append(l.seen[:0], make([]bool, len(l.cluster.nodes))...)
	add := func(node int) {
		if !l.seen[node] && l.cluster.TypeOf(node) == t {
			l.seen[node], nodes = true, append(nodes, node)
		}
	}
	open := l.line.Open(t, 1)
	for _, e := range open[max(len(open)-nodesCleared/4, 0):] { // the emptiest need fewest stops
		add(int(e.Ref))
	}
	for _, e := range slices.Backward(l.line.Ends(t)) {
		if len(nodes) >= nodesCleared {
			break
		}
		if run := &l.runs[e.Ref]; run.safeUntil <= l.now {
			add(l.cluster.NodeOf(run.first))
		}
	}
	return nodes
}

func (l *shortlist) appendHolder(holders []holder, head *Run) []holder {
	h, all := holder{slot: head.slot, first: head.first, gpus: head.GPUs, rank: math.MinInt64}, true
	for run := range l.from(head.slot) {
		if run.safeUntil > l.now {
			all = false
			continue
		}
		curve := l.curve(run.Job, l.s.Left(run))
		l.movable = append(l.movable, tenant{run, curve})
		h.loss, h.rank = h.loss+curve.At(run.Pace()), max(h.rank, l.standings.standing(run.Job))
	}
	if !all {
		return holders
	}
	h.loss = roundValue(h.loss)
	return append(holders, h)
}

// on returns the holders that have GPUs on the pool's i-th node.
func (l *shortlist) on(p *pool, i int) []holder {
	for len(p.ends) <= i { // worked out when first needed, as most decisions stop nothing
		node := p.nodes[len(p.ends)]
		for _, h := range p.holders {
			if l.holds(h.slot, node) > 0 {
				p.byNode = append(p.byNode, h)
			}
		}
		p.ends = append(p.ends, len(p.byNode))
	}
	if i == 0 {
		return p.byNode[:p.ends[0]]
	}
	return p.byNode[p.ends[i-1]:p.ends[i]]
}

// holds returns how many of a node's GPUs the gang in a slot holds.
func (l *shortlist) holds(slot int32, node int) (gpus int) {
	run := &l.runs[slot]
	if run.GPUs == 1 || int(run.first) >= l.cluster.layout.FirstGPU[node+1] {
		return count(l.cluster.NodeOf(run.first) == node)
	}
	for g := l.cluster.layout.FirstGPU[node]; g < l.cluster.layout.FirstGPU[node+1]; g++ {
		gpus += count(l.line.Head(g) == slot)
	}
	return gpus
}

// leastLoss is a quick bound from below on what clear would return.
func (l *shortlist) leastLoss(w *wish) float64 {
	missing, holders := w.gpus-l.line.IdleGPUs(w.kind), l.pools[w.kind].holders
	if w.mover != nil && w.mover.Type == w.kind {
		missing -= w.mover.GPUs
	}
	switch {
	case missing <= 0:
		return 0
	case len(holders) == 0:
		return math.Inf(1)
	}
	return float64(missing) * holders[0].loss / float64(holders[0].gpus)
}

// clear finds the stops, perhaps none, that grant a wish at the least loss, and leaves
// them in chosen and the GPUs in gang.
func (l *shortlist) clear(w *wish) (loss float64, found bool) {
	p := &l.pools[w.kind]
	loss, nodes := math.Inf(1), p.nodes
	if w.spread {
		loss = l.cover(w, nodes, p.holders, loss)
	}
	for i := 0; !w.spread && i < len(p.nodes) && loss > 0; i++ {
		if less := l.cover(w, p.nodes[i:i+1], l.on(p, i), loss); less < loss {
			loss, nodes = less, p.nodes[i:i+1]
		}
	}
	if !finite(loss) {
		return 0, false
	}
	l.chosen = reuse(l.chosen, l.cheapest)
	l.fill(w, nodes)
	return loss, true
}

// cover looks on some nodes for stops that lose less than a bound, leaves them in cheapest,
// and returns their loss or the bound. It takes holders in order while they are too few,
// and tries each that would be enough as the last. That is within twice the least loss
// (Güntzer and Jungnickel, 2000).
func (l *shortlist) cover(w *wish, nodes []int, holders []holder, bound float64) float64 {
	have := 0
	for _, node := range nodes {
		l.vacant[node] = l.line.IdleOn(node)
		if w.mover != nil && l.alone(w.mover) {
			l.vacant[node] += l.holds(w.mover.slot, node)
		}
		have += l.usable(w, node)
	}
	if have >= w.gpus {
		l.cheapest = l.cheapest[:0]
		return 0
	}
	rank, loss := l.standings.standing(w.job), 0.0
	l.trial = l.trial[:0]
	for _, h := range holders {
		if h.rank > rank || loss+h.loss >= bound || w.mover != nil && h.first == w.mover.first {
			continue
		}
		more := l.vacate(w, nodes, h, 1)
		if have+more < w.gpus {
			have, loss, l.trial = have+more, loss+h.loss, append(l.trial, h)
			continue
		}
		bound, l.cheapest = l.spare(w, nodes, have+more, h)
	}
	return bound
}

// spare completes the trial with a last holder, leaves out those that this makes
// needless, and returns the rest with their loss. It puts vacant back as it was before the last.
func (l *shortlist) spare(w *wish, nodes []int, have int, last holder) (loss float64, needed []holder) {
	needed, loss = append(l.cheapest[:0], last), last.loss
	l.chosen = l.chosen[:0] // for now, the needless
	for _, h := range slices.Backward(l.trial) {
		if fewer := l.vacate(w, nodes, h, -1); have+fewer >= w.gpus {
			have, l.chosen = have+fewer, append(l.chosen, h)
		} else {
			l.vacate(w, nodes, h, 1)
			needed, loss = append(needed, h), loss+h.loss
		}
	}
	for _, h := range l.chosen {
		l.vacate(w, nodes, h, 1)
	}
	l.vacate(w, nodes, last, -1)
	return loss, needed
}

// vacate counts a holder's GPUs on some nodes as vacant, or with sign -1 no longer, and
// returns the change in those that the job can use.
func (l *shortlist) vacate(w *wish, nodes []int, h holder, sign int) (change int) {
	for g := range l.line.Gang(int(h.first)) {
		if node := l.cluster.NodeOf(GPU(g)); !l.line.Closed(g) && slices.Contains(nodes, node) {
			change -= l.usable(w, node)
			l.vacant[node] += sign
			change += l.usable(w, node)
		}
	}
	return change
}

// usable returns how many of a node's vacant GPUs the job can take.
func (l *shortlist) usable(w *wish, node int) int {
	switch {
	case l.vacant[node] == 0 || l.bars(w.job, node, w.runTime) != nil:
		return 0
	case w.spread:
		return w.job.portion(l.vacant[node], w.gpus)
	}
	return l.vacant[node]
}

func (u *running) alone(run *Run) bool {
	return u.line.Head(int(run.first)) == run.slot && run.next == none
}

// fill lists in gang the GPUs that the job takes once the chosen have gone.
func (l *shortlist) fill(w *wish, nodes []int) {
	l.seen = append(l.seen[:0], make([]bool, len(l.runs))...)
	for _, h := range l.chosen {
		l.seen[h.slot] = true
	}
	if w.mover != nil && l.alone(w.mover) {
		l.seen[w.mover.slot] = true
	}
	l.gang = l.gang[:0]
	for _, node := range nodes {
		before := len(l.gang)
		for g := l.cluster.layout.FirstGPU[node]; g < l.cluster.layout.FirstGPU[node+1]; g++ {
			if slot := l.line.Head(g); !l.line.Closed(g) && (slot == none || l.seen[slot]) {
				l.gang = append(l.gang, GPU(g))
			}
		}
		l.vacant[node] = len(l.gang) - before
		l.gang = l.gang[:min(before+l.usable(w, node), w.gpus)]
	}
	slices.Sort(l.gang)
}
