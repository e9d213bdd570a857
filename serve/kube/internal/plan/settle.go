package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/kube/internal/workload"
)

const crampedReason = "the nodes with GPUs for it have too little CPU, memory or another resource left"

// settle decides on the jobs of one priority. When CPU or memory refuses
// a start, the policy is asked again about the jobs that are left, of
// which there are fewer each time.
func (b *books) settle(class []*candidate, decide Decide) (verdicts []Verdict, err error) {
	b.drainForOverdue(class)
	for {
		var pending []env.Job
		offered := map[string]*candidate{}
		for _, c := range class {
			if job, can := b.offer(c); can {
				pending, offered[job.Name] = append(pending, job), c
			} else {
				verdicts = append(verdicts, blocked(c.Job, crampedReason, false))
			}
		}
		if len(pending) == 0 {
			return verdicts, nil
		}
		snapshot := b.snapshot(pending)
		snapshot.History = b.history
		answer, err := decide(snapshot)
		if err != nil {
			return nil, err
		}
		b.learn(answer)
		starts, refused := b.take(answer, offered)
		verdicts = append(verdicts, starts...)
		if refused == nil {
			for _, d := range answer.Decisions[len(starts):] {
				verdicts = append(verdicts, Verdict{Decision: d, Job: offered[d.Job].Job})
			}
			b.keepFromLower(answer.State, offered)
			return verdicts, nil
		}
		if len(starts) == 0 { // nothing has changed, so the policy would choose the same again
			verdicts = append(verdicts, blocked(refused.Job, crampedReason, false))
			delete(offered, refused.Name)
		}
		class = slices.DeleteFunc(slices.Clone(class), func(c *candidate) bool { return offered[c.Name] == nil })
	}
}

// learn keeps the answer's history, and the GPUs that node reports ruled out.
func (b *books) learn(answer *api.Answer) {
	b.history = answer.History
	for i, judged := range answer.State.Cluster().Nodes() {
		seat{b.nodes[i], judged.Unavailable}.block()
	}
}

// take books the answer's starts in their order, and drops them from offered. One
// that its nodes cannot hold moves to others of the same GPU type. take also
// returns the first that fits nowhere.
func (b *books) take(answer *api.Answer, offered map[string]*candidate) (starts []Verdict, refused *candidate) {
	movedTo := map[string]bool{} // GPUs that the policy took for free
	for _, d := range answer.Decisions {
		if d.Action != api.Start {
			break
		}
		c := offered[d.Job]
		seats := b.seatsOn(c, d.On)
		if seats == nil || slices.ContainsFunc(d.On, func(gpu string) bool { return movedTo[gpu] }) {
			seats = b.elsewhere(c, d, answer.State)
			d.Reason += "; it was moved within that GPU type, for want of CPU or memory"
			for _, s := range seats {
				for _, gpu := range s.gpuNames() {
					movedTo[gpu] = true
				}
			}
		}
		if seats == nil {
			refused = cmp.Or(refused, c)
			continue
		}
		starts = append(starts, b.start(c, d, seats))
		delete(offered, d.Job)
	}
	return starts, refused
}

// elsewhere seats a job on idle GPUs of the type that the policy chose, or returns nil.
func (b *books) elsewhere(c *candidate, d api.Decision, state *env.State) []seat {
	chosen, err := b.cluster.ParseGPUs(d.On)
	if err != nil || len(d.Partners) > 0 {
		return nil
	}
	_, reserved := state.Reservation()
	return b.spread(c, slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool {
		return slices.Contains(reserved, n.index) || b.cluster.TypeOf(n.index) != b.cluster.TypeOf(b.cluster.NodeOf(chosen[0]))
	}))
}

// start books a job's pods on their seats.
func (b *books) start(c *candidate, d api.Decision, seats []seat) Verdict {
	v := Verdict{Decision: d, Job: c.Job}
	v.On = nil
	for i, s := range seats {
		charge(s.node.free, c.Pods[i])
		b.seat(c.Pods[i], s.node, s.cards)
		placement := workload.Placement{Node: s.node.Name, Decided: b.now}
		for _, card := range s.cards {
			placement.Cards = append(placement.Cards, s.node.Cards[card].ID)
		}
		v.On, v.Seats = append(v.On, s.gpuNames()...), append(v.Seats, Seat{placement, s.node.Stack})
	}
	if !b.run(c.Job) {
		for _, s := range seats {
			s.block()
		}
	}
	return v
}

// keepFromLower blocks what jobs of a lower priority may not take from those
// that wait: the nodes that the starvation guard holds, and the GPUs on which
// one could start now at its best speed.
func (b *books) keepFromLower(state *env.State, waiting map[string]*candidate) {
	_, reserved := state.Reservation()
	for _, i := range reserved {
		b.nodes[i].close()
	}
	staged := state.Clone()
	for _, r := range state.Pending() {
		runTimes, best := map[int]float64{}, math.Inf(1)
		for _, n := range waiting[r.Name].nodes {
			t := b.cluster.TypeOf(n.index)
			runTimes[t], best = r.RunTime(t), min(best, r.RunTime(t))
		}
		for _, t := range slices.Sorted(maps.Keys(runTimes)) {
			on := slices.Clone(staged.Place(r, t, r.GPUs))
			if runTimes[t] > best || on == nil || staged.Apply(env.Action{Kind: env.Start, Job: r, On: on}) != nil {
				continue
			}
			for _, g := range on {
				n := b.nodes[b.cluster.NodeOf(g)]
				n.blocked[int(g)-n.firstGPU] = true
			}
			break
		}
	}
}
