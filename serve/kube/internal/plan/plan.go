// Package plan translates between Kubernetes' objects and Roost's. It describes
// a cluster as a snapshot, and turns the decisions on that into a placement for
// each pod. It decides nothing, and does no I/O.
package plan

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	policyv1 "k8s.io/api/policy/v1"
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
	// Shadow says that Roost places no pod and stops no job.
	Shadow     bool
	Schedulers workload.Schedulers
	// Quotas are the most GPUs that some namespaces may hold.
	Quotas map[string]int

	roomSince map[types.UID]time.Time // for each unmanaged pod that is pending
	sightings map[string]*sighting    // by job
	absent    map[string]absentee     // likewise
	before    time.Time               // of the last round
}

// A Cluster is what a round starts from.
type Cluster struct {
	Now    time.Time
	Nodes  []inventory.Node
	Pods   []*workload.Pod
	Claims workload.Claims
	// Gone are the pods that were deleted within [Memory], as they last were.
	Gone map[types.UID]*workload.Pod
	// Stopped are the Jobs that Roost has ever stopped.
	Stopped map[types.UID]*batchv1.Job
	Budgets []*policyv1.PodDisruptionBudget
	// Queued picks, of the live GPU pods that Roost takes, those to decide on.
	// They hold nothing, even if they are bound.
	Queued func(*workload.Pod) bool
	// Stalled gives the reason for each job that must sit this round out.
	Stalled map[string]string
}

// A View is a cluster as Roost sees it, with the pods that need a change but no decision.
type View struct {
	round.Observation
	// Unfinished are, job by job, the gated pods of earlier decisions that stand.
	Unfinished [][]*workload.Pod
	// Abandoned are the pods to leave to kube-scheduler without a decision.
	Abandoned []Abandoned
	// Resumable are the Jobs whose stop has taken effect.
	Resumable []*batchv1.Job

	cluster *Cluster
	books   *books
	queue   map[string]*queuedJob // by name
	// These are as in the census.
	unmanaged []*workload.Pod
	lowest    lowest
}

// An Abandoned pod comes with the reason.
type Abandoned struct {
	Pod *workload.Pod
	Why string
}

func (v *View) abandon(pod *workload.Pod, why string) {
	v.Abandoned = append(v.Abandoned, Abandoned{pod, why})
}

// Observe describes the cluster.
func (p *Planner) Observe(c Cluster) (*View, error) {
	// 1. Sort the pods by what a round does with them.
	p.forget(c.Now)
	defer func() { p.before = c.Now }()
	b := p.newBooks(&c)
	v := &View{cluster: &c, books: b, queue: map[string]*queuedJob{}, Resumable: resumable(&c)}
	b.disband(c.Pods)
	pods := p.classify(&c, v)
	p.queueStopped(&c, &pods)
	v.unmanaged, v.lowest, b.budgets = pods.unmanaged, pods.lowest, newBudgets(c.Budgets, pods.leaving)

	// 2. Book those that are on a node, or on their way to one.
	var waiting []*workload.Pod
	for _, q := range pods.queued {
		waiting = append(waiting, q.pods...)
	}
	b.assignCards(pods.placed)
	b.blockOrphans(c.Claims, slices.Concat(waiting, pods.placed, pods.leaving))
	v.Stopping = b.stopping(pods.leaving)
	b.keepRoom(pods.unmanaged, pods.unbound)

	// 3. Describe them as running jobs. What pods without GPUs hold comes off their nodes.
	b.asked = b.askedFor(waiting)
	var err error
	b.drained, err = b.newCluster(b.describeNodes(func(n *node) workload.Resources { return n.drained }))
	if err != nil {
		return nil, err
	}
	b.describeRunning(slices.Concat(pods.placed, pods.unmanaged), pods.others)
	v.Snapshot = env.Snapshot{Now: workload.Seconds(c.Now), Nodes: b.describeNodes((*node).forJobs), Running: b.running}
	b.cluster, err = b.newCluster(v.Snapshot.Nodes)
	if err != nil {
		return nil, err
	}

	// 4. Describe the waiting pods as jobs that may start, or say why they may not.
	v.describeQueue(&pods)
	return v, nil
}
