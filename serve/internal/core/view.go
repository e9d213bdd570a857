package core

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/journal"
	"github.com/roost/roost/serve/internal/parallel"
)

// A view is the cluster as the latest round left it. Events are its changes.
// No decision depends on it.
type view struct {
	summary
	nodes []api.Node
	jobs  map[string]*job // those that wait or run
	busy  map[string]int  // by GPU, how many of those are counted as on it
	round uint64
	// machines and pools are for replays.
	machines machines
	pools    pools
	// switched says that the round does not follow on from the last, as when a
	// replay begins. The jobs that it lacks did not end.
	switched bool
}

type summary struct {
	Now        float64    `json:"now"`
	Time       time.Time  `json:"time,omitzero"` // when Now last moved, on the server's clock
	Totals     api.Totals `json:"totals"`
	Simulation string     `json:"simulation,omitempty"`
	// Epoch counts the times that rounds did not follow on. Every job since Since has been seen.
	Epoch int      `json:"epoch,omitempty"`
	Since *float64 `json:"since,omitempty"`
}

// longestGap is for how many seconds a server may fail to watch its cluster before replays begin
// anew. They lack the jobs that came and went meanwhile, which flatters Roost. It allows for an upgrade.
const longestGap = 15 * 60

// The keys of the table [journal.Cluster].
const (
	summaryKey = "summary"
	nodesKey   = "nodes"
)

func (v *view) load(log *journal.Journal) error {
	v.jobs, v.busy, v.nodes, v.machines = map[string]*job{}, map[string]int{}, []api.Node{}, machines{}
	err := log.Each(journal.Cluster, "", func(key string, value []byte) error {
		if key == nodesKey {
			return json.Unmarshal(value, &v.nodes)
		}
		return json.Unmarshal(value, &v.summary)
	})
	if err := cmp.Or(err, v.machines.load(log), v.pools.load(log)); err != nil {
		return err
	}
	return log.Each(journal.Live, "", func(name string, value []byte) error {
		v.jobs[name] = new(job)
		return json.Unmarshal(value, v.jobs[name])
	})
}

// update brings the view to the end of a round. Jobs leave before others take
// their GPUs, so a client that follows the events never sees a GPU overbooked.
func (v *view) update(e *edit, r *Round, nodes []api.Node) {
	before, s := v.summary, &r.Snapshot
	v.switched = s.Now < v.Now || r.Simulation != v.Simulation
	if v.switched || v.Since == nil || r.Observed && s.Now > v.Now+longestGap {
		v.Since = new(s.Now)
	}
	if s.Now != v.Now || v.Time.IsZero() {
		v.Time = e.time
	}
	v.Now, v.Simulation, v.round = s.Now, r.Simulation, v.round+1
	v.machines.update(e, nodes, v.Now, v.round, v.switched)
	v.updateNodes(e, nodes)

	present := v.seeAll(e, r)
	for _, name := range v.gone(len(present)) {
		how, told := r.Departures[name]
		if !told {
			how = v.untold(v.jobs[name])
		}
		v.leave(e, v.jobs[name], how)
	}
	if v.switched {
		v.Epoch++
	}
	v.pools.trim(e, v.round)

	for _, d := range r.Decisions {
		d.Shadow = r.Shadow
		v.decide(e, &d)
	}
	if r.State != nil {
		v.follow(r.State)
	}
	var unsaved []*job
	for _, j := range present {
		j.Epoch = v.Epoch
		j.publish(e, v.Now)
		if j.unsaved != 0 {
			unsaved = append(unsaved, j)
		}
	}
	saveRepeats(e, unsaved)
	for _, comparison := range r.Comparisons {
		e.emit(api.EventShadow, comparison)
		v.Totals.Compared++
		if comparison.Agrees {
			v.Totals.Agreed++
		}
	}
	v.Totals.Shadow = r.Shadow
	v.count(present)
	if len(e.events) > 0 || v.Totals != before.Totals {
		e.emit(api.EventTotals, v.Totals)
	}
	if v.summary != before {
		e.store(journal.Cluster, summaryKey, v.summary)
	}
}

// follow notes how a state has its jobs running.
func (v *view) follow(s *env.State) {
	runs := slices.AppendSeq(make([]*env.Run, 0, s.Active()), s.Running())
	parallel.For(len(runs), func(i int) {
		if j := v.jobs[runs[i].Job.Name]; j != nil && j.Status == api.Running {
			j.follow(runs[i], v.Now)
		}
	})
}

// repeatsPerRound is how many jobs a round stores only because their wait was decided again. To store
// all of a long queue in every round would cost more than to decide on it. A crash thus sets such a
// queue's reasons back by some rounds, and their times with them.
const repeatsPerRound = 128

// saveRepeats stores the decisions that have gone unsaved for longest.
func saveRepeats(e *edit, unsaved []*job) {
	slices.SortFunc(unsaved, func(a, b *job) int { return cmp.Compare(a.unsaved, b.unsaved) })
	for _, j := range unsaved[:min(repeatsPerRound, len(unsaved))] {
		j.save(e)
	}
}

// saveAll stores every decision that has gone unsaved.
func (v *view) saveAll(e *edit) {
	for _, j := range v.jobs {
		if j.unsaved != 0 {
			j.save(e)
		}
	}
}

func (v *view) updateNodes(e *edit, nodes []api.Node) {
	for i := range nodes {
		nodes[i].Resources = nil // they change with every pod that comes or goes, which would flood the log
		nodes[i].UUIDs = nil
	}
	if slices.EqualFunc(v.nodes, nodes, sameNode) {
		return
	}
	old := make(map[string]api.Node, len(v.nodes))
	for _, node := range v.nodes {
		old[node.Name] = node
	}
	var changes api.NodeChanges
	for _, node := range nodes {
		if !sameNode(old[node.Name], node) {
			changes.Nodes = append(changes.Nodes, node)
		}
		delete(old, node.Name)
	}
	v.nodes, changes.Removed = nodes, slices.Sorted(maps.Keys(old))
	if len(changes.Nodes)+len(changes.Removed) > 0 {
		e.emit(api.EventNodes, changes)
		e.store(journal.Cluster, nodesKey, nodes)
	}
}

func sameNode(a, b api.Node) bool {
	return a.Name == b.Name && a.Type == b.Type && a.GPUs == b.GPUs && a.Memory == b.Memory && a.Bandwidth == b.Bandwidth &&
		a.Zone == b.Zone && a.Rack == b.Rack && slices.Equal(a.Unavailable, b.Unavailable) && maps.Equal(a.Problems, b.Problems)
}

// untold is how a job is taken to have left, where the round does not say.
func (v *view) untold(j *job) Departure {
	return Departure{At: v.Now, Withdrawn: v.switched || j.Status == api.Waiting}
}

// seeAll notes the snapshot's jobs, and returns them. Of several with one name, the first counts.
func (v *view) seeAll(e *edit, r *Round) []*job {
	s := &r.Snapshot
	present := make([]*job, 0, len(s.Running)+len(s.Pending))
	if len(v.jobs) == 0 {
		v.jobs = make(map[string]*job, cap(present))
	}
	e.expect(max(cap(present)-len(v.jobs), 0))
	for i := range s.Running {
		if j := v.see(e, r, &s.Running[i].Job); j != nil {
			j.run(&s.Running[i], v.Now)
			present = append(present, j)
		}
	}
	for i := range s.Pending {
		if j := v.see(e, r, &s.Pending[i]); j != nil {
			j.wait(&s.Pending[i], v.Now)
			present = append(present, j)
		}
	}
	return present
}

// gone returns the sorted names of the jobs that the round lacks, given how many it has.
func (v *view) gone(present int) (names []string) {
	for name, j := range v.jobs {
		if present+len(names) == len(v.jobs) {
			break
		}
		if j.round != v.round {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// see returns nil if the round has had a job of that name already.
func (v *view) see(e *edit, r *Round, spec *env.Job) *job {
	j := v.jobs[spec.Name]
	if j != nil && j.round == v.round {
		return nil
	}
	if j != nil && j.Submit != spec.Submit { // another job has taken the name
		v.leave(e, j, v.untold(j))
		j = nil
	}
	if j == nil {
		j = newJob(spec)
		v.jobs[spec.Name] = j
		if r.Observed {
			j.Pool = unknownPool
		}
	}
	j.round, j.Observed = v.round, r.Observed
	if nodes, told := r.Allowed[spec.Name]; told {
		j.Pool = v.pools.note(e, j.Pool, nodes, v.round)
	}
	if j.Deadline != spec.Deadline {
		j.Deadline, j.Request.Deadline, j.changed = spec.Deadline, spec.Deadline, true
	}
	return j
}

func (v *view) leave(e *edit, j *job, how Departure) {
	j.Status, j.End, j.Slack, j.Cause, j.Reason = api.Withdrawn, how.At, nil, "", ""
	if !how.Withdrawn {
		j.Status, j.Late = api.Ended, j.Deadline != 0 && j.End > j.Deadline+env.Tolerance
		v.Totals.Ended++
		if j.Late {
			v.Totals.Late++
		} else if j.Deadline != 0 {
			v.Totals.Met++
		}
	}
	if how.Job != nil {
		j.Request, j.Measured = *how.Job, givesWork(how.Job)
		if how.Job.Start != nil && j.Stops == 0 {
			j.Start, j.StartKnown = how.Job.Start, true
		}
	} else if !v.switched {
		j.measure(how, v.typeOf(j.node()))
	}
	name := j.Job.Job
	delete(v.jobs, name)
	v.occupy(j, nil)
	e.emit(api.EventEnd, j.row(v.Now))
	e.put(journal.Live, name, nil)
	e.past = append(e.past, j)
}

// typeOf is empty if the node is unknown.
func (v *view) typeOf(node string) string {
	if m := v.machines[node]; m != nil {
		return m.Node.Type
	}
	return ""
}

// copyJobs returns the jobs for use outside the lock. What they point to is replaced, never altered.
func (v *view) copyJobs() map[string]*job {
	jobs := make(map[string]*job, len(v.jobs))
	for name, j := range v.jobs {
		jobs[name] = new(*j)
	}
	return jobs
}

func (v *view) decide(e *edit, d *api.Decision) {
	j := v.jobs[d.Job]
	if j != nil && !j.take(d, v.Now) {
		j.unsaved = cmp.Or(j.unsaved, v.round)
		return
	}
	e.emit(api.EventDecision, d)
	if j != nil && d.Action == api.Stop {
		j.publish(e, v.Now) // before another job takes its GPUs
	}
	e.core.metrics.decisions.WithLabelValues(d.Source, d.Action).Inc()
	if d.Source != env.SourceForced && d.Source != env.SourceGuard {
		v.Totals.Decisions++
	}
	if d.Source == env.SourceFallback {
		v.Totals.Fallbacks++
	}
}

// count sets the totals that describe the present, given all the jobs.
func (v *view) count(jobs []*job) {
	t := &v.Totals
	t.GPUs, t.Running, t.Waiting, t.AtRisk = 0, 0, 0, 0
	for i := range v.nodes {
		t.GPUs += v.nodes[i].GPUs
	}
	for _, j := range jobs {
		if j.Status == api.Waiting {
			t.Waiting++
		} else {
			t.Running++
		}
		if len(j.counted) != len(j.On) || len(j.On) > 0 && &j.counted[0] != &j.On[0] { // its list is replaced, never altered
			v.occupy(j, j.On)
		}
		if j.atRisk(v.Now) {
			t.AtRisk++
		}
	}
	t.Busy = len(v.busy)
	t.Utilisation = float64(t.Busy) / float64(max(t.GPUs, 1))
}

// occupy counts a job as on other GPUs than before.
func (v *view) occupy(j *job, on []string) {
	for _, gpu := range j.counted {
		v.busy[gpu]--
		if v.busy[gpu] == 0 {
			delete(v.busy, gpu)
		}
	}
	for _, gpu := range on {
		v.busy[gpu]++
	}
	j.counted = on
}
