package plan

import (
	"maps"
	"slices"
	"strconv"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/slurmtext"
	"github.com/roost/roost/serve/internal/api"
)

// A seat is a job's GPUs on one node.
type seat struct {
	node string
	gpus []int
}

func gpuNames(seats []seat) (names []string) {
	for _, s := range seats {
		for _, index := range s.gpus {
			names = append(names, s.node+":"+strconv.Itoa(index))
		}
	}
	return names
}

// find returns free GPUs for a job on the nodes that it has or is sent to, or nil if there are too few.
// They are those that Slurm names, where it does.
func (v *View) find(r *record, nodes []string) (seats []seat) {
	for i, name := range nodes {
		count, preferred := r.spec.GPUs/len(nodes), []int(nil)
		if len(r.GRES) == len(nodes) {
			count, preferred = readDemand(r.GRES[i]).count, indexes(r.GRES[i])
		}
		// Slurm picks the devices. If they seemed to change, a job that can be stopped would seem to have moved.
		before := v.before[r.names[0]]
		if j := slices.IndexFunc(before, func(s seat) bool { return s.node == name }); j >= 0 && (r.spec.Restart.Allowed() || preferred == nil) {
			preferred = before[j].gpus
		}
		if count == 0 {
			continue
		}
		n := v.byName[name]
		if n == nil || n.pick(count, preferred) == nil {
			return nil
		}
		seats = append(seats, seat{name, n.pick(count, preferred)})
	}
	return seats
}

func (v *View) findOwn(r *record) []seat {
	nodes, _ := slurmtext.Hosts(r.Nodes)
	return v.find(r, nodes)
}

// perGPU is what the job needs of a node with each GPU. Nothing is known of a foreign one.
func (r *record) perGPU() amounts {
	if r.spec.PodGPUs == 0 {
		return amounts{}
	}
	return amounts{}.plus(r.pod, 1/float64(r.spec.PodGPUs))
}

// explain notes that what Slurm has given out on these seats is the job's.
func (v *View) explain(r *record, seats []seat) {
	for _, s := range seats {
		n := v.byName[s.node]
		n.used, n.described = n.used-len(s.gpus), n.described.plus(r.perGPU(), float64(len(s.gpus)))
	}
}

func (v *View) bookRunning(r *record) {
	if seats := v.findOwn(r); v.seat(r, seats, int64(r.Start)) {
		v.explain(r, seats)
	}
}

// putBack counts as free what a running job has, unless it is not what the job asked for.
func (v *View) putBack(r *record) bool {
	seats := v.findOwn(r)
	if !r.fills(seats) {
		return false
	}
	v.explain(r, seats)
	v.seats[r.names[0]] = seats
	for _, s := range seats {
		v.Placed[r.names[0]] = append(v.Placed[r.names[0]], s.node)
	}
	return true
}

// fills reports whether the seats are just the job's pods.
func (r *record) fills(seats []seat) bool {
	return len(seats) > 0 && len(seats)*r.spec.PodGPUs == r.spec.GPUs &&
		!slices.ContainsFunc(seats, func(s seat) bool { return len(s.gpus) != r.spec.PodGPUs })
}

// bookEnded keeps a job that has ended in the snapshot for one more round, where that tells the log more.
// before is its record in the last round, if it had one.
func (v *View) bookEnded(r, before *record) {
	name := r.names[0]
	listed := before == nil || before.Waits() || v.before[name] != nil
	if r.outcome() == "" && listed { // it winds up, and a later round will say how it ended
		r.spec.Restart = nil
		if seats := v.findOwn(r); v.seat(r, seats, int64(r.Start)) {
			v.charge(r, seats)
			v.explain(r, seats)
			return
		}
	}
	if before == nil {
		v.block(r.job(name), "it has started and ended since the last round")
	}
}

// charge takes from the nodes what Slurm counts as free, and the job has or will have.
func (v *View) charge(r *record, seats []seat) {
	for _, s := range seats {
		n := v.byName[s.node]
		n.free = n.free.plus(r.perGPU(), -float64(len(s.gpus)))
	}
}

// bookWaiting finds what is to be done with a waiting job. One that was released has its GPUs from then on.
func (v *View) bookWaiting(r *record) {
	name := r.names[0]
	if r.WindsUp() && r.spec.GPUs > 0 {
		v.seats[name] = slices.DeleteFunc(slices.Clone(v.before[name]), func(s seat) bool {
			return v.byName[s.node] == nil || slices.Max(s.gpus) >= v.byName[s.node].gpus()
		})
		v.Stopping = append(v.Stopping, api.Stopping{Job: name, On: gpuNames(v.seats[name])})
	}
	r.course, r.why = v.course(r)
	if r.course != await {
		return
	}
	seats := v.find(r, r.destination())
	lacksRoom := func(s seat) bool { return !v.byName[s.node].open() || !r.pod.within(v.byName[s.node].free) }
	if !r.fills(seats) || slices.ContainsFunc(seats, lacksRoom) || !v.seat(r, seats, r.mark.released) {
		r.course = hold // another job came first, or the node has closed
		return
	}
	v.charge(r, seats)
	v.explain(r, seats)
}

// destination returns the nodes that a released job is to have.
func (r *record) destination() []string {
	nodes, _ := slurmtext.Hosts(r.Required)
	return nodes
}

// seat adds a running job to the snapshot, unless no snapshot could hold it.
func (v *View) seat(r *record, seats []seat, start int64) bool {
	running := env.RunningJob{Job: r.job(r.names[0]), On: gpuNames(seats)}
	running.Start = new(max(float64(min(start, v.Now)), running.Submit))
	if !r.fills(seats) {
		running.GPUs, running.PodGPUs, running.Types, running.Restart = len(running.On), 0, nil, nil
		running.Resources = r.perGPU().resources()
	}
	if running.Resources[apart] > 0 {
		running.Resources = maps.Clone(running.Resources)
		delete(running.Resources, apart)
	}
	if r.excuse() != "" || !v.shadow && r.optedOut() != "" || r.State.Has("SUSPENDED", "CONFIGURING") || r.Waits() {
		running.Restart = nil
	}
	var nodes []env.Node
	for _, s := range seats {
		n := v.byName[s.node]
		nodes = append(nodes, env.Node{Name: n.Name, Type: n.gpuType, GPUs: n.gpus()})
		running.Mixed = running.Mixed || n.gpuType != nodes[0].Type
	}
	if len(seats) == 0 || !v.accepts(&running, nodes) {
		return false
	}
	if running.Restart.Allowed() {
		running.Nodes = slices.Clone(v.allowed(r))
		for _, s := range seats {
			if !slices.Contains(running.Nodes, s.node) {
				running.Nodes = append(running.Nodes, s.node)
			}
		}
	}
	for _, s := range seats {
		for _, index := range s.gpus {
			v.byName[s.node].taken[index] = true
		}
	}
	v.Snapshot.Running, v.seats[running.Name] = append(v.Snapshot.Running, running), seats
	return true
}

// accepts reports whether a snapshot could hold the job on these nodes; one that it could not would
// fail the whole round. If the profile says that its model cannot run there, it is not that model.
func (v *View) accepts(running *env.RunningJob, nodes []env.Node) bool {
	try := func() bool {
		_, err := env.Restore(env.Snapshot{Now: float64(v.Now), Nodes: nodes, Running: []env.RunningJob{*running}}, v.profile, env.Rules{})
		return err == nil
	}
	if try() {
		return true
	}
	running.Model = ""
	return try()
}
