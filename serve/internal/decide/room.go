package decide

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/env"
)

// A room says whether a waiting job has any legal start. Candidates cannot, as
// they cover only part of a long queue. It sorts running jobs into groups that
// are alike as partners, so the work for one job does not grow with the cluster.
type room struct {
	state *env.State
	hosts map[sharing][][]host // each group has the least loaded first
}

// Only jobs that agree in all of these can share.
type sharing struct {
	gpus             int
	sliced, fraction bool
}

type host struct {
	run  *env.Run
	gpus []env.GPU
	load float64 // the tenants' fractions, or else their memory
}

// hostsTried is how many of a group may refuse a job before all count as doing so.
const hostsTried = 2

func sharingOf(r *env.Request, gpus int) sharing {
	return sharing{gpus, r.Sliced, r.Fraction > 0 && r.Fraction < 1}
}

func (k sharing) pairs() bool { return !k.sliced && !k.fraction }

func (m *room) fits(r *env.Request) bool {
	s, pooled := m.state, 0
	least, _ := r.Sizes()
	for t := range s.Cluster().Types() {
		if s.Place(r, t, least) != nil || least != r.GPUs && s.Place(r, t, r.GPUs) != nil {
			return true
		}
		if !math.IsInf(r.RunTime(t), 1) {
			pooled += s.Free(t)
		}
	}
	return r.Mixed && pooled >= least || m.joins(r)
}

func (m *room) joins(r *env.Request) bool {
	if m.hosts == nil {
		m.groupHosts()
	}
	kind := sharingOf(r, r.GPUs)
	for _, group := range m.hosts[kind] {
		first := group[0].run
		if speed, _ := r.PairSpeeds(first.Job, first.Type); kind.pairs() && speed == 0 || math.IsInf(r.RunTime(first.Type), 1) {
			continue
		}
		for i, tried := 0, 0; i < len(group) && tried < hostsTried; i++ {
			if on := group[i].gpus; r.Accepts(m.state.Cluster().NodeOf(on[0])) {
				if tried++; m.state.Check(env.Action{Kind: env.Start, Job: r, On: on}) == nil {
					return true
				}
			}
		}
	}
	return false
}

func (m *room) groupHosts() {
	type likeness struct {
		sharing
		gpuType int
		model   string
	}
	s, closed := m.state, closedGPUs(m.state)
	groups := map[likeness][]host{}
	var gpus []env.GPU
	for run := range s.Running() {
		from := len(gpus)
		gpus = s.AppendGPUs(gpus, run)
		h, like := host{run: run, gpus: gpus[from:]}, likeness{sharing: sharingOf(run.Job, run.GPUs), gpuType: run.Type}
		tenants := 0
		for tenant := range s.Tenants(h.gpus[0]) {
			if tenants++; like.fraction {
				h.load += tenant.Job.Fraction
			} else {
				h.load += tenant.Job.Memory
			}
		}
		neverPairs := tenants > 1 || run.Job.Exclusive || len(run.Job.RunTimes) > 0 || run.GPUs != run.Job.GPUs
		if like.pairs() && neverPairs || slices.ContainsFunc(h.gpus, func(g env.GPU) bool { return closed[g] }) {
			continue
		}
		if like.pairs() && s.Cluster().Profile().Knows(run.Job.Model) {
			like.model = run.Job.Model
		}
		groups[like] = append(groups[like], h)
	}
	m.hosts = map[sharing][][]host{}
	for like, group := range groups {
		slices.SortStableFunc(group, func(a, b host) int { return cmp.Compare(a.load, b.load) })
		m.hosts[like.sharing] = append(m.hosts[like.sharing], group)
	}
}

// closedGPUs marks those that are unavailable or reserved.
func closedGPUs(s *env.State) []bool {
	closed, first := make([]bool, s.Cluster().GPUs()), 0
	_, nodes := s.Reservation()
	for index, node := range s.Cluster().Nodes() {
		own, reserved := closed[first:first+node.GPUs], slices.Contains(nodes, index)
		for g := range own {
			own[g] = reserved
		}
		for _, g := range node.Unavailable {
			own[g] = true
		}
		first += node.GPUs
	}
	return closed
}

// roomAt returns the type on which a job is expected to fit first, of those
// that have no room now, and when. The time is zero if there is no telling.
func roomAt(s *env.State, r *env.Request) (gpuType int, at float64) {
	least, _ := r.Sizes()
	for t := range s.Cluster().Types() {
		if math.IsInf(r.RunTime(t), 1) || s.Cluster().TypeGPUs(t) < least {
			continue
		}
		if free := s.FreeAt(t, least); free > s.Now() && (at == 0 || free < at) {
			gpuType, at = t, free
		}
	}
	return gpuType, at
}
