package plan

import (
	"maps"
	"math"

	"github.com/roost/roost/serve/kube/internal/inventory"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// A room is what kube-scheduler would find on a node. Rooms foresee what it would do with pods
// that were left to it, one by one and on GPUs of any type.
type room struct {
	node *inventory.Node
	gpus int
	left workload.Resources
}

type rooms []room

// The priorities below which pods are taken to give way.
const (
	nobody    = math.MinInt32
	everybody = math.MaxInt32 + 1
)

// roomsWithout returns those of some nodes once the pods below a priority have gone.
func roomsWithout(nodes []*node, below int64) rooms {
	// A pod without GPUs gives way to a higher priority, but does not end like a job.
	return roomsBeside(nodes, func(pod *workload.Pod) bool {
		return int64(pod.Priority()) >= below || pod.GPUs == 0 && below == everybody
	})
}

// roomsBeside returns those of some nodes once all but the pods that remain have gone.
func roomsBeside(nodes []*node, remains func(*workload.Pod) bool) (all rooms) {
	for _, n := range nodes {
		r := room{node: n.Node, gpus: -n.Missing, left: workload.Amounts(n.Status.Allocatable)}
		for _, card := range n.Cards {
			if !card.Lost {
				r.gpus++
			}
		}
		for _, pod := range n.residents {
			if remains(pod) {
				r.gpus -= pod.GPUs
				charge(r.left, pod)
			}
		}
		all = append(all, r)
	}
	return all
}

// take gives each pod a room, unless one finds none.
func (all rooms) take(pods []*workload.Pod) bool {
	changed := all.after(pods)
	for i, r := range changed {
		all[i] = r
	}
	return changed != nil
}

// fit reports whether each pod would find a room.
func (all rooms) fit(pods []*workload.Pod) bool { return all.after(pods) != nil }

// after returns, by index, what the pods would leave of the rooms that they get; nil if one gets none.
func (all rooms) after(pods []*workload.Pod) map[int]room {
	changed, from := map[int]room{}, 0
	pods = largestFirst(pods)
	for p, pod := range pods {
		if p > 0 && (pod.Shape != pods[p-1].Shape || pod.GPUs != pods[p-1].GPUs) {
			from = 0 // a like pod can go on from where the last one found room
		}
		for ; from < len(all); from++ {
			r, used := changed[from]
			if !used {
				r = all[from]
			}
			if pod.GPUs <= r.gpus && lacking(r.left, pod) == "" && pod.Barred(r.node) == "" {
				r.gpus, r.left = r.gpus-pod.GPUs, maps.Clone(r.left)
				charge(r.left, pod)
				changed[from] = r
				break
			}
		}
		if from == len(all) {
			return nil
		}
	}
	return changed
}
