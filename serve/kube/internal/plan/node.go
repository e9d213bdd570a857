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
	index, firstGPU int // as the cluster numbers nodes and GPUs

	taken   []bool // by card: some pod holds it
	blocked []bool // by card: nothing may start on it, not even as one of a pair
	// free is what is left of CPU, memory and the like, and drained what will be
	// once the GPU pods have ended.
	free, drained workload.Resources
}

func newNode(found *inventory.Node) *node {
	n := &node{Node: found, taken: make([]bool, len(found.Cards)), free: workload.Amounts(found.Status.Allocatable)}
	n.drained = maps.Clone(n.free)
	for _, card := range found.Cards {
		n.blocked = append(n.blocked, card.Lost || !found.Open())
	}
	return n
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

// promised returns the cards to which Roost sent the pod, if they are on this node.
func (n *node) promised(pod *workload.Pod) (cards []int) {
	placement, _ := workload.PlacementOf(pod.Pod)
	if placement.Node != n.Name || len(placement.Cards) != pod.GPUs {
		return nil
	}
	for _, id := range placement.Cards {
		i := n.Index(id)
		if i < 0 || slices.Contains(cards, i) || n.Stack == inventory.DevicePlugin && n.taken[i] {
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

// close lets nothing more start on the node in this round.
func (n *node) close() {
	for i := range n.blocked {
		n.blocked[i] = true
	}
}

func (n *node) shareable() bool {
	return !slices.ContainsFunc(n.Cards, func(card inventory.Card) bool { return !card.Shareable })
}

func (n *node) describe() env.Node {
	described := n.Describe()
	for i, blocked := range n.blocked {
		if blocked {
			described.Unavailable = append(described.Unavailable, i)
		}
	}
	return described
}

// A seat is a pod's place on a node.
type seat struct {
	node  *node
	cards []int
}

// gpuNames spells the cards as a snapshot does.
func (s seat) gpuNames() (names []string) {
	for _, i := range s.cards {
		names = append(names, s.node.Name+":"+strconv.Itoa(i))
	}
	return names
}

func (s seat) block() {
	for _, i := range s.cards {
		s.node.blocked[i] = true
	}
}
