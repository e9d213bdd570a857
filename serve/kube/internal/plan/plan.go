// Package plan translates between Kubernetes' objects and Roost's. It describes
// a cluster as a snapshot, and turns the decisions on that into a placement for
// each pod. It decides nothing, and does no I/O.
package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/serve/internal/round"
	"github.com/roost/roost/serve/kube/internal/inventory"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// A Planner describes a cluster round after round. What it remembers between
// them only refines its descriptions: a new one never books a GPU twice.
type Planner struct {
	Profile *profile.Profile
	// UsualDuration is the first guess at the run time of a job that does not give its work.
	UsualDuration time.Duration
	// Shadow says that Roost places no pod, so that every one counts as a job.
	Shadow bool

	roomSince map[types.UID]time.Time // for each unmanaged pod that is pending
	submits   map[string]float64      // of running gangs, whose oldest pod may end first
}

// A Cluster is what a round starts from.
type Cluster struct {
	Now    time.Time
	Nodes  []inventory.Node
	Pods   []*workload.Pod
	Claims workload.Claims
	// Queued picks the live pods to decide on. They hold nothing, even if they are bound.
	Queued func(*workload.Pod) bool
	// Stalled gives the reason for each job that must sit this round out.
	Stalled map[string]string
}

// A View is a cluster as Roost sees it, with the pods that need a change but no decision.
type View struct {
	round.Observation
	// Unfinished are, job by job, the gated pods of earlier decisions that stand.
	Unfinished [][]*workload.Pod
	// Abandoned are the pods to leave to kube-scheduler: released ones that do not
	// bind, gated ones that ask for no GPU, ungated ones that are owed a claim, and
	// those of a gang that Roost cannot describe.
	Abandoned []*workload.Pod

	books *books
	queue map[string]*queuedJob // by name
}

// Observe describes the cluster.
func (p *Planner) Observe(c Cluster) (*View, error) {
	// 1. Sort the pods by what a round does with them.
	b := p.newBooks(c.Now, c.Nodes)
	v := &View{books: b, queue: map[string]*queuedJob{}}
	pods := classify(c, v)

	// 2. Book those that are on a node, or on their way to one.
	b.assignCards(pods.placed)
	b.blockOrphans(c.Claims, slices.Concat(append(pods.queued, pods.placed)...))

	// 3. Describe them as running jobs. What the others hold, or are about to get
	// from kube-scheduler, comes off their nodes.
	b.asked = b.askedFor(pods.queued)
	var err error
	b.drained, err = b.newCluster(b.describeNodes(func(n *node) workload.Resources { return n.drained }))
	if err != nil {
		return nil, err
	}
	b.describeRunning(pods.placed)
	b.keepRoom(pods.unmanaged)
	v.Snapshot = env.Snapshot{Now: workload.Seconds(c.Now), Nodes: b.describeNodes((*node).forJobs), Running: b.running}
	b.cluster, err = b.newCluster(v.Snapshot.Nodes)
	if err != nil {
		return nil, err
	}

	// 4. Describe the queued pods as jobs that may start, or say why they may not.
	v.describeQueue(&pods, c.Stalled)
	return v, nil
}
