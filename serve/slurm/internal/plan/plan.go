// Package plan translates between Slurm's records and Roost's. It describes a cluster as a
// snapshot, and turns the decisions on that into changes to jobs. It decides nothing, and does no I/O.
package plan

import (
	"cmp"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/serve/internal/round"
	"github.com/roost/roost/serve/slurm/internal/ctl"
)

// A Planner describes a cluster round after round. What it remembers between them
// only refines its descriptions.
type Planner struct {
	Profile *profile.Profile
	// Shadow says that Slurm starts every job itself.
	Shadow bool

	// These are of the last round, and nil before the first.
	records map[string]*record
	seats   map[string][]seat
}

// A Cluster is what a round starts from.
type Cluster struct {
	// Now counts from 1970, in Slurm's whole seconds.
	Now    int64
	Config ctl.Config
	Site   ctl.Site
	Nodes  []*ctl.Node
	Jobs   []*ctl.Job
}

// A View is a cluster as Roost sees it.
type View struct {
	Cluster
	round.Observation
	// Faults say why nodes were left out.
	Faults []error

	profile *profile.Profile
	shadow  bool
	nodes   []*node // those with GPUs
	byName  map[string]*node
	sets    map[string]*nodeSet
	// waiting are the records in the queue, oldest first, and records all, by the names of their jobs.
	waiting []*record
	records map[string]*record
	// seats are the GPUs that jobs have, and before those that they had.
	seats, before map[string][]seat
}

// Observe describes the cluster.
func (p *Planner) Observe(c Cluster) (*View, error) {
	// 1. Read the nodes, and sort the records by what a round does with them.
	v := &View{
		Cluster: c, profile: p.Profile, shadow: p.Shadow, before: p.seats,
		byName: map[string]*node{}, sets: map[string]*nodeSet{}, records: map[string]*record{}, seats: map[string][]seat{},
	}
	v.Placed = map[string][]string{}
	v.readNodes()
	running, ended := v.readRecords()

	// 2. Book the jobs that have GPUs, then those that are leaving them, then those on their way to some.
	var fresh []*record
	for _, r := range running {
		// Slurm starts most jobs before a round sees them wait. So that the two choices can be
		// compared, shadow mode puts such a job back in the queue for one round.
		if p.Shadow && p.justStarted(r) && r.foreign == nil && v.putBack(r) {
			fresh = append(fresh, r)
		} else {
			v.bookRunning(r)
		}
	}
	for _, n := range v.nodes {
		n.blockUnexplained()
	}
	for _, r := range ended {
		if p.records != nil {
			v.bookEnded(r, p.records[r.names[0]])
		}
	}
	for _, r := range v.waiting {
		v.bookWaiting(r)
	}

	// 3. Describe the nodes, and the waiting jobs as ones that may start, or say why they may not.
	v.Snapshot.Now = float64(c.Now)
	for _, n := range v.nodes {
		v.Snapshot.Nodes = append(v.Snapshot.Nodes, n.describe())
	}
	if err := v.describeQueue(fresh); err != nil {
		return nil, err
	}
	p.records, p.seats = v.records, v.seats
	return v, nil
}

func (p *Planner) justStarted(r *record) bool {
	before := p.records[r.names[0]]
	return p.records != nil && (before == nil || before.Waits())
}

func (v *View) readNodes() {
	for _, source := range v.Nodes {
		n, err := newNode(source)
		if err != nil {
			v.Faults = append(v.Faults, err)
		}
		if n != nil && v.byName[n.Name] == nil {
			v.nodes, v.byName[n.Name] = append(v.nodes, n), n
		}
	}
}

// readRecords keeps those that have to do with GPUs or with Roost.
func (v *View) readRecords() (running, ended []*record) {
	for _, job := range v.Jobs {
		if job.PerJob+job.PerNode+job.PerSocket+job.PerTask == "" && len(job.GRES) == 0 && readMark(job) == nil {
			continue
		}
		r := v.newRecord(job)
		if v.records[r.names[0]] != nil {
			continue
		}
		r.names = r.names[:min(len(r.names), mostTasks)]
		for _, name := range r.names {
			v.records[name] = r
		}
		switch {
		case job.Waits():
			v.waiting = append(v.waiting, r)
		case job.Runs():
			running = append(running, r)
		case job.Nodes != "":
			ended = append(ended, r)
		}
	}
	slices.SortStableFunc(v.waiting, func(a, b *record) int {
		return cmp.Or(cmp.Compare(a.spec.Submit, b.spec.Submit), cmp.Compare(cmp.Or(a.Array, a.ID), cmp.Or(b.Array, b.ID)), cmp.Compare(a.firstTask(), b.firstTask()))
	})
	return running, ended
}

// mostTasks is how many waiting tasks of one array a round lists. The rest wait behind them.
const mostTasks = 10_000

func (r *record) firstTask() int {
	if len(r.Tasks) > 0 {
		return r.Tasks[0]
	}
	return int(r.Task)
}

func (v *View) block(job env.Job, reason string) {
	if job.GPUs > 0 {
		v.Blocked = append(v.Blocked, round.Blocked{Job: job, Reason: reason})
	}
}
