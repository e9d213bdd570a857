package workload

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The annotations in which Roost keeps its decision about a pod. They are its
// books: a new leader needs nothing else.
const (
	keyNode    = "roost/node"
	keyCards   = "roost/gpus"
	keyDecided = "roost/decided-at"
)

// PlacementKeys lists the annotations of a [Placement].
func PlacementKeys() []string { return []string{keyNode, keyCards, keyDecided} }

// A Placement is where Roost has sent a pod.
type Placement struct {
	Node string
	// Cards are the IDs of the GPUs.
	Cards []string
	// Decided is the same for the pods of one decision about a gang.
	Decided time.Time
}

// Annotations returns the placement as it is kept on the pod.
func (p Placement) Annotations() map[string]string {
	return map[string]string{keyNode: p.Node, keyCards: strings.Join(p.Cards, ","), keyDecided: p.Decided.UTC().Format(time.RFC3339Nano)}
}

// PlacementOf returns the placement that a pod carries, if it has one.
func PlacementOf(pod *corev1.Pod) (p Placement, found bool) {
	node, cards := pod.Annotations[keyNode], pod.Annotations[keyCards]
	decided, err := time.Parse(time.RFC3339Nano, pod.Annotations[keyDecided])
	if node == "" || cards == "" || err != nil {
		return Placement{}, false
	}
	return Placement{node, strings.Split(cards, ","), decided}, true
}
