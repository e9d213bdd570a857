package preempt

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/agent/internal/dispatch"
	"github.com/roost/roost/env"
)

// clear finds GPUs of a type for a job, and the weakest jobs that must be stopped to
// free them. It returns nil if the jobs that are weaker than the claim are not enough.
func (p *plan) clear(s *env.State, r *env.Request, t int) (on []env.GPU, victims []*job) {
	var space *space
	for _, v := range p.holders[t] {
		if v.hold <= p.done {
			break
		}
		if v.settled || v.on == nil || !mayStop(s, v.request, r) {
			continue
		}
		if space == nil {
			space = newSpace(s, r, t)
		}
		space.count(v, 1)
		victims = append(victims, v)
		if space.fits() {
			victims = space.needed(victims)
			return space.take(victims), victims
		}
	}
	return nil, nil
}

// mayStop reports whether priorities and fair share let a job be stopped for another.
func mayStop(s *env.State, victim, r *env.Request) bool {
	if s.Rules().FairShare == nil {
		return victim.Priority <= r.Priority
	}
	return s.Check(env.Action{Kind: env.Stop, Job: r, Stops: []*env.Request{victim}}) == nil
}

// A space is the GPUs of one type that a job could have after some stops.
type space struct {
	s              *env.State
	r              *env.Request
	room           []int // by node
	total          int   // of the portions of those
	packs, spreads bool  // whether the job runs on one node, and well enough on several
}

func newSpace(s *env.State, r *env.Request, t int) *space {
	c := s.Cluster()
	sp := &space{s: s, r: r, room: make([]int, len(c.Nodes()))}
	sp.packs, sp.spreads = !math.IsInf(r.RunTimeAs(t, r.GPUs, 1), 1), dispatch.SpreadsWell(r, t)
	for node := range sp.room {
		if c.TypeOf(node) == t && r.Accepts(node) {
			sp.add(node, s.FreeOn(node))
		}
	}
	return sp
}

// usable returns a GPU's node, and whether the job may have the GPU.
func (sp *space) usable(g env.GPU) (node int, ok bool) {
	node = sp.s.Cluster().NodeOf(g)
	return node, sp.r.Accepts(node) && !closed(sp.s, g)
}

// count adds a victim's GPUs, or with sign -1 takes them back.
func (sp *space) count(v *job, sign int) {
	for _, g := range v.on {
		if node, ok := sp.usable(g); ok {
			sp.add(node, sign)
		}
	}
}

func (sp *space) add(node, gpus int) {
	sp.total += sp.portion(sp.room[node]+gpus) - sp.portion(sp.room[node])
	sp.room[node] += gpus
}

// portion returns how many of so many GPUs of one node the job can take.
func (sp *space) portion(room int) int {
	gpus, pod := sp.r.GPUs, max(sp.r.PodGPUs, 1)
	switch {
	case sp.packs && room >= gpus:
		return gpus
	case sp.spreads:
		return min(room, gpus-pod) / pod * pod
	}
	return 0
}

func (sp *space) fits() bool { return sp.total >= sp.r.GPUs }

// needed spares each victim that the job can do without, the strongest first.
func (sp *space) needed(victims []*job) (needed []*job) {
	for _, v := range slices.Backward(victims) {
		sp.count(v, -1)
		if !sp.fits() {
			sp.count(v, 1)
			needed = append(needed, v)
		}
	}
	return needed
}

// take returns the job's GPUs, on as few nodes as it can.
func (sp *space) take(victims []*job) (on []env.GPU) {
	var nodes []int
	for node, room := range sp.room {
		if sp.portion(room) > 0 {
			nodes = append(nodes, node)
		}
	}
	slices.SortStableFunc(nodes, func(a, b int) int { return cmp.Compare(sp.room[b], sp.room[a]) })
	for _, node := range nodes {
		want := min(len(on)+sp.portion(sp.room[node]), sp.r.GPUs)
		for _, v := range victims {
			for _, g := range v.on {
				if at, ok := sp.usable(g); ok && at == node && len(on) < want {
					on = append(on, g)
				}
			}
		}
		on = sp.s.AppendFree(on, node, want-len(on))
	}
	slices.Sort(on)
	return on
}
