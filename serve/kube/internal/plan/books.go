package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/kube/internal/inventory"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// roomPatience is how long room is kept for a pod that Roost does not hold and
// that kube-scheduler has failed to place. kube-scheduler tries again within
// 10 s of room appearing, so after that something else is in the pod's way.
const roomPatience = 15 * time.Second

// books say who holds what. They are drawn up anew for each round from the
// cluster's own objects, so nothing can stay booked for a pod that is gone.
type books struct {
	*Planner
	now     time.Time
	nodes   []*node
	sliced  []*node // those with MIG slices, which are in no snapshot
	byName  map[string]*node
	holds   map[*workload.Pod]holding
	running []env.RunningJob
	tenants map[string][]int // by GPU name, as indexes of running

	stalled    map[string]string        // as in Cluster
	stoppable  map[string]*workload.Job // the running jobs that the policy may stop, by name
	budgets    budgets
	orphans    bool                  // some claim holds a card for no pod
	allowances map[string]*allowance // by the shapes of the pods

	// asked are the resources that nodes are described with.
	asked []corev1.ResourceName
	// cluster is that of the snapshot, and drained the same once every GPU pod has
	// ended. They are nil if no node has GPUs.
	cluster, drained *env.Cluster
}

func (p *Planner) newBooks(c *Cluster) *books {
	b := &books{
		Planner: p, now: c.Now, byName: map[string]*node{}, holds: map[*workload.Pod]holding{}, tenants: map[string][]int{},
		stalled: c.Stalled, stoppable: map[string]*workload.Job{}, allowances: map[string]*allowance{},
	}
	gpus := 0
	for i := range c.Nodes {
		n := newNode(&c.Nodes[i])
		b.byName[n.Name] = n
		if n.Sliced {
			b.sliced = append(b.sliced, n)
			continue
		}
		n.firstGPU, gpus = gpus, gpus+len(n.Cards)
		b.nodes = append(b.nodes, n)
	}
	return b
}

func (b *books) newCluster(nodes []env.Node) (*env.Cluster, error) {
	if len(nodes) == 0 {
		return nil, nil
	}
	return env.NewCluster(nodes, b.Profile)
}

func (b *books) describeNodes(resources func(*node) workload.Resources) (nodes []env.Node) {
	for _, n := range b.nodes {
		nodes = append(nodes, n.describe(b.asked, resources(n)))
	}
	return nodes
}

// askedFor names the resources that a queued pod asks for and some node has, as
// many as a snapshot may hold. The others cannot change a decision.
func (b *books) askedFor(queued []*workload.Pod) (names []corev1.ResourceName) {
	seen := map[corev1.ResourceName]bool{}
	for _, pod := range queued {
		for name := range pod.Requests {
			if !seen[name] && slices.ContainsFunc(b.nodes, func(n *node) bool { return n.drained[name] > 0 }) {
				names = append(names, name)
			}
			seen[name] = true
		}
	}
	slices.Sort(names)
	return names[:min(len(names), api.MaxResources)]
}

// assignCards books the pods that are on a node or on their way to one. Facts come
// before guesses, so that no guess takes a card that is spoken for.
func (b *books) assignCards(pods []*workload.Pod) {
	var unassigned []*workload.Pod
	for _, pod := range pods {
		if n := b.destination(pod); n != nil {
			n.admit(pod)
			if pod.GPUs == 0 || n.Sliced {
				charge(n.drained, pod)
			} else if !b.assign(pod, n, n.held(pod.Held)) {
				unassigned = append(unassigned, pod)
			}
		}
	}
	unassigned = slices.DeleteFunc(unassigned, func(pod *workload.Pod) bool {
		n := b.destination(pod)
		return b.assign(pod, n, n.sentTo(pod))
	})
	for _, pod := range unassigned {
		n := b.destination(pod)
		b.assign(pod, n, n.guess(pod.GPUs))
		if n.Stack != inventory.DevicePlugin {
			b.holds[pod].block() // no partner may join a pod whose card is only a guess
		}
	}
	for _, n := range b.nodes {
		n.withdrawMissing()
	}
}

// destination returns the node that a pod is bound to, or else the one that it was sent to.
func (b *books) destination(pod *workload.Pod) *node {
	if pod.Spec.NodeName != "" {
		return b.byName[pod.Spec.NodeName]
	}
	placement, _ := workload.PlacementOf(pod.Pod)
	return b.byName[placement.Node]
}

func (b *books) assign(pod *workload.Pod, n *node, cards []int) bool {
	if len(cards) > 0 {
		n.hold(cards)
		b.holds[pod] = holding{n, cards}
	}
	return len(cards) > 0
}

// blockOrphans blocks the cards of claims that none of these pods accounts for,
// such as that of a pod which has just ended.
func (b *books) blockOrphans(claims workload.Claims, pods []*workload.Pod) {
	orphans := map[string]int{}
	for _, claim := range claims {
		for _, device := range workload.Allocated(claim) {
			orphans[device]++
		}
	}
	for _, pod := range pods {
		for _, device := range pod.Held {
			orphans[device]--
		}
	}
	for _, n := range b.nodes {
		for i, card := range n.Cards {
			if orphans[card.Device] > 0 {
				n.blocked[i], b.orphans = true, true
			}
		}
	}
}

// keepRoom books GPUs for the pending pods that Roost does not hold, since
// kube-scheduler is about to give them some.
func (b *books) keepRoom(unmanaged, unbound []*workload.Pod) {
	fitSince := map[types.UID]time.Time{}
	for _, pod := range unbound { // these have had their time
		fitSince[pod.UID] = time.Time{}
	}
	for _, pod := range unmanaged {
		fits := func(n *node) bool {
			return n.idleCount() >= pod.GPUs && lacking(n.free, pod) == "" && pod.Barred(n.Node) == ""
		}
		n := b.byName[pod.Status.NominatedNodeName]
		if n != nil && !n.Sliced && !fits(n) && slices.ContainsFunc(n.residents, yields(pod)) {
			idle := n.idle() // it is preempting, and gets these with those of its victims
			holding{n, idle[:min(pod.GPUs, len(idle))]}.block()
			continue
		}
		if n == nil || n.Sliced || !fits(n) {
			i := slices.IndexFunc(b.nodes, fits)
			if i < 0 {
				continue
			}
			n = b.nodes[i]
		}
		since, fitted := b.roomSince[pod.UID]
		if !fitted {
			since = b.now
		}
		fitSince[pod.UID] = since
		if b.now.Sub(since) < roomPatience {
			n.admit(pod)
			b.assign(pod, n, n.idle()[:pod.GPUs])
		}
	}
	b.roomSince = fitSince
}

// yields returns a test for the pods that are leaving a node, and may have been preempted for this one.
func yields(to *workload.Pod) func(*workload.Pod) bool {
	return func(pod *workload.Pod) bool { return pod.DeletionTimestamp != nil && pod.Priority() < to.Priority() }
}
