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

	trial, cheapest, needless []holder
	sites                     []site // by node
	seen                      []bool // by node or by slot
}

// A pool is the part of a type that is searched.
type pool struct {
	nodes    []int
	holders  []holder // once sorted, the least loss for each GPU first
	cheapest float64  // that least loss
	lowest   rank     // of any holder
	sorted   bool
}

// A site is one node of a pool.
type site struct {
	holders []holder // those of the pool that have GPUs here, in its order
	room    int      // the most GPUs that the job of the search at hand may take here
	vacant  int      // GPUs, in that
}

// A holder is the tenants of one gang's GPUs, all of which may be stopped.
type holder struct {
	slot  int32 // of the first
	first GPU
	gpus  int
	node  int // or none, if it spans several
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
	rank       rank    // the highest that may be stopped for it
}

// survey lists who may be stopped now, and what each would lose.
func (l *shortlist) survey() {
	l.pools, l.movable = slices.Grow(l.pools[:0], len(l.cluster.types))[:len(l.cluster.types)], l.movable[:0]
	l.sites = slices.Grow(l.sites[:0], len(l.cluster.nodes))[:len(l.cluster.nodes)]
	for t := range l.pools {
		p := &l.pools[t]
		p.nodes, p.holders, p.sorted = l.searched(p.nodes[:0], t), p.holders[:0], false
		l.seen = append(l.seen[:0], make([]bool, len(l.runs))...)
		for _, node := range p.nodes {
			for g := l.cluster.layout.FirstGPU[node]; g < l.cluster.layout.FirstGPU[node+1]; g++ {
				if slot := l.line.Head(g); slot != none && !l.seen[slot] && l.runs[slot].Type == t {
					l.seen[slot] = true
					p.holders = l.appendHolder(p.holders, &l.runs[slot])
				}
			}
		}
		p.cheapest, p.lowest = math.Inf(1), math.MaxInt64
		for _, h := range p.holders {
			p.cheapest, p.lowest = min(p.cheapest, h.loss/float64(h.gpus)), min(p.lowest, h.rank)
		}
	}
}

// sort orders a pool's holders and hands them to its sites. Most decisions stop nothing, and never need that.
func (l *shortlist) sort(p *pool) {
	p.sorted = true
	slices.SortFunc(p.holders, func(a, b holder) int {
		return cmp.Or(cmp.Compare(a.loss*float64(b.gpus), b.loss*float64(a.gpus)), int(a.first-b.first))
	})
	for _, node := range p.nodes {
		l.sites[node].holders = l.sites[node].holders[:0]
	}
	for _, h := range p.holders {
		for _, node := range p.nodes {
			if node == h.node || h.node == none && l.holds(h.slot, node) > 0 {
				l.sites[node].holders = append(l.sites[node].holders, h)
			}
		}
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
	for _, run := range l.tenantsByName(head.slot) {
		if run.safeUntil > l.now {
			all = false
			continue
		}
		curve := l.curve(run.Job, run)
		l.movable = append(l.movable, tenant{run, curve})
		h.loss, h.rank = h.loss+curve.At(run.Pace()), max(h.rank, l.standings.standing(run.Job))
	}
	if !all {
		return holders
	}
	h.loss, h.node = roundValue(h.loss), l.cluster.NodeOf(h.first)
	if l.holds(h.slot, h.node) < h.gpus {
		h.node = none
	}
	return append(holders, h)
}

// tenantsByName returns a gang's in an order that a snapshot keeps. The slice is valid until the next call.
func (u *running) tenantsByName(head int32) []*Run {
	u.listed = u.listed[:0]
	for run := range u.from(head) {
		u.listed = append(u.listed, run)
	}
	if len(u.listed) > 1 {
		slices.SortFunc(u.listed, func(a, b *Run) int { return cmp.Compare(a.Job.Name, b.Job.Name) })
	}
	return u.listed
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
	missing := w.gpus - l.line.IdleGPUs(w.kind)
	if w.mover != nil && w.mover.Type == w.kind {
		missing -= w.mover.GPUs
	}
	if missing <= 0 {
		return 0
	}
	return float64(missing) * l.pools[w.kind].cheapest
}

// clear finds the stops, perhaps none, that grant a wish at the least loss, and leaves
// them in chosen and the GPUs in gang.
func (l *shortlist) clear(w *wish) (loss float64, found bool) {
	p := &l.pools[w.kind]
	if !p.sorted {
		l.sort(p)
	}
	loss, nodes := math.Inf(1), p.nodes
	if w.spread {
		loss = l.cover(w, nodes, p.holders, loss)
	}
	for i := 0; !w.spread && i < len(p.nodes) && loss > 0; i++ {
		if less := l.cover(w, p.nodes[i:i+1], l.sites[p.nodes[i]].holders, loss); less < loss {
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
		site := &l.sites[node]
		site.room, site.vacant = l.roomIfCleared(w, node), l.line.IdleOn(node)
		if w.mover != nil && l.alone(w.mover) {
			site.vacant += l.holds(w.mover.slot, node)
		}
		have += w.usable(site)
	}
	defer func() {
		for _, node := range nodes {
			l.sites[node].room = 0
		}
	}()
	if have >= w.gpus {
		l.cheapest = l.cheapest[:0]
		return 0
	}
	loss := 0.0
	l.trial = l.trial[:0]
	for _, h := range holders {
		if h.rank > w.rank || loss+h.loss >= bound || w.mover != nil && h.first == w.mover.first {
			continue
		}
		more := l.vacate(w, h, 1)
		if have+more < w.gpus {
			have, loss, l.trial = have+more, loss+h.loss, append(l.trial, h)
			continue
		}
		bound, l.cheapest = l.spare(w, have+more, h)
	}
	return bound
}

// spare completes the trial with a last holder, leaves out those that this makes
// needless, and returns the rest with their loss. It puts vacant back as it was before the last.
func (l *shortlist) spare(w *wish, have int, last holder) (loss float64, needed []holder) {
	needed, loss = append(l.cheapest[:0], last), last.loss
	l.needless = l.needless[:0]
	for _, h := range slices.Backward(l.trial) {
		if fewer := l.vacate(w, h, -1); have+fewer >= w.gpus {
			have, l.needless = have+fewer, append(l.needless, h)
		} else {
			l.vacate(w, h, 1)
			needed, loss = append(needed, h), loss+h.loss
		}
	}
	for _, h := range l.needless {
		l.vacate(w, h, 1)
	}
	l.vacate(w, last, -1)
	return loss, needed
}

// vacate counts a holder's GPUs as vacant, or with sign -1 no longer, and returns the
// change in those that the job can use.
func (l *shortlist) vacate(w *wish, h holder, sign int) (change int) {
	if h.node != none && l.availability.lacking == 0 {
		return w.add(&l.sites[h.node], sign*h.gpus)
	}
	for g := range l.line.Gang(int(h.first)) {
		if site := &l.sites[l.cluster.NodeOf(GPU(g))]; site.room > 0 && !l.line.Closed(g) {
			change += w.add(site, sign)
		}
	}
	return change
}

func (w *wish) add(s *site, vacant int) (change int) {
	before := w.usable(s)
	s.vacant += vacant
	return w.usable(s) - before
}

// usable returns how many of a node's vacant GPUs the job can take.
func (w *wish) usable(s *site) int {
	if w.spread {
		return w.job.portion(min(s.vacant, s.room), w.gpus)
	}
	return min(s.vacant, s.room)
}

func (l *shortlist) roomIfCleared(w *wish, node int) int {
	room, _ := l.roomAt(w.job, node, w.runTime, math.Inf(1))
	return room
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
		usable := w.usable(&site{room: l.roomIfCleared(w, node), vacant: len(l.gang) - before})
		l.gang = l.gang[:min(before+usable, w.gpus)]
	}
	slices.Sort(l.gang)
}
