package plan

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/kube/internal/inventory"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// A node is one machine's page in the books.
type node struct {
	*inventory.Node
	firstGPU int // as the cluster numbers them

	residents []*workload.Pod // those on it, or on their way
	taken     []bool          // by card: some pod holds it
	blocked   []bool          // by card: nothing may start on it, not even as one of a pair
	// free is what is left of CPU, memory and the like, and drained what will be
	// once the GPU pods have ended.
	free, drained workload.Resources
	// described is what the snapshot's running jobs are said to hold of them.
	described workload.Resources
}

func newNode(found *inventory.Node) *node {
	n := &node{Node: found, taken: make([]bool, len(found.Cards)), free: workload.Amounts(found.Status.Allocatable)}
	n.drained, n.described = maps.Clone(n.free), workload.Resources{}
	for _, card := range found.Cards {
		n.blocked = append(n.blocked, card.Lost || !found.Open())
	}
	return n
}

// admit books all that a pod needs but its cards.
func (n *node) admit(pod *workload.Pod) {
	n.residents = append(n.residents, pod)
	charge(n.free, pod)
}

// charge takes a pod's requests from what is left.
func charge(left workload.Resources, pod *workload.Pod) {
	for name, amount := range pod.Requests {
		left[name] -= amount
	}
}

// lacking names a resource of which too little is left for the pod, or returns "".
func lacking(left workload.Resources, pod *workload.Pod) (first corev1.ResourceName) {
	for name, amount := range pod.Requests {
		if amount > 0 && amount > left[name] && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

// idle returns the cards that a pod could have to itself.
func (n *node) idle() (cards []int) {
	for i := range n.Cards {
		if !n.taken[i] && !n.blocked[i] {
			cards = append(cards, i)
		}
	}
	return cards
}

func (n *node) idleCount() (count int) {
	for i := range n.Cards {
		if !n.taken[i] && !n.blocked[i] {
			count++
		}
	}
	return count
}

// hold marks the cards as taken.
func (n *node) hold(cards []int) {
	for _, i := range cards {
		n.taken[i] = true
	}
}

// held returns the cards that the stack says it has given the pod.
func (n *node) held(names []string) (cards []int) {
	for i, card := range n.Cards {
		if card.Among(names) {
			cards = append(cards, i)
		}
	}
	return cards
}

// sentTo returns the cards to which Roost sent the pod, if they are on this node.
func (n *node) sentTo(pod *workload.Pod) (cards []int) {
	placement, _ := workload.PlacementOf(pod.Pod)
	if placement.Node != n.Name || len(placement.Cards) != pod.GPUs {
		return nil
	}
	for _, id := range placement.Cards {
		i := n.Index(id)
		if i < 0 || slices.Contains(cards, i) || n.taken[i] && !pod.Shares {
			return nil
		}
		cards = append(cards, i)
	}
	return cards
}

// guess returns as many untaken cards as there are for a pod whose own are
// unknown. Blocked ones come last, so that the count of idle cards falls.
func (n *node) guess(gpus int) []int {
	cards := n.idle()
	for i := range n.Cards {
		if !n.taken[i] && n.blocked[i] {
			cards = append(cards, i)
		}
	}
	return cards[:min(gpus, len(cards))]
}

// withdrawMissing blocks as many cards as the node has lost, untaken ones first.
func (n *node) withdrawMissing() {
	missing := n.Missing
	for _, taken := range []bool{false, true} {
		for i := len(n.Cards) - 1; i >= 0 && missing > 0; i-- {
			if n.taken[i] == taken {
				n.blocked[i], missing = true, missing-1
			}
		}
	}
}

func (n *node) shareable() bool {
	return !slices.ContainsFunc(n.Cards, func(card inventory.Card) bool { return !card.Shareable })
}

// forJobs returns what the node has for a snapshot's running and waiting jobs together.
func (n *node) forJobs() workload.Resources {
	all := maps.Clone(n.free)
	for name, amount := range n.described {
		all[name] += amount
	}
	return all
}

// describe returns the node with the named ones of these resources.
func (n *node) describe(names []corev1.ResourceName, resources workload.Resources) env.Node {
	described, listed := n.Describe(), make(workload.Resources, len(names))
	for _, name := range names {
		listed[name] = max(resources[name], 0)
	}
	described.Resources = listed.Units()
	for i, blocked := range n.blocked {
		if blocked {
			described.Unavailable = append(described.Unavailable, i)
		}
	}
	return described
}

// A holding is a pod's cards on a node.
type holding struct {
	node  *node
	cards []int
}

// gpuNames spells the cards as a snapshot does.
func (h holding) gpuNames() (names []string) {
	for _, i := range h.cards {
		names = append(names, h.node.Name+":"+strconv.Itoa(i))
	}
	return names
}

func (h holding) block() {
	for _, i := range h.cards {
		h.node.blocked[i] = true
	}
}
