package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// To env, all of a job's pods are alike. So each pod of an uneven gang counts as
// its largest, which may be more than the cluster has. Large and small pods are
// then put in groups that share a node, which are more alike.

// UnevenGang is why a gang that fits in no such groups is left to kube-scheduler.
const UnevenGang = "its gang fits only if each of its unequal pods is placed by itself, which Roost cannot do"

// uneven reports whether the pods differ in what they ask for.
func uneven(pods []*workload.Pod) bool {
	return slices.ContainsFunc(pods, func(pod *workload.Pod) bool {
		return pod.GPUs != pods[0].GPUs || !maps.Equal(pod.Requests, pods[0].Requests)
	})
}

// group puts the job's pods in the smallest groups in which the cluster could
// hold it. If there are none it leaves each pod alone, and returns env's reason.
func (b *books) group(job *workload.Job, cluster *env.Cluster) error {
	_, err := cluster.Ideal(b.describe(job))
	if err == nil || !uneven(job.Pods) {
		return err
	}
	alone, pods, largestNode := job.Groups, largestFirst(job.Pods), 0
	for t := range cluster.Types() {
		largestNode = max(largestNode, cluster.NodeSize(t))
	}
	for size := 2; size <= min(len(pods), largestNode); size++ {
		job.Group(deal(pods, (len(pods)+size-1)/size))
		if _, err := cluster.Ideal(b.describe(job)); err == nil {
			return nil
		}
	}
	job.Group(alone)
	return err
}

// largestFirst sorts pods by the sum of their shares in all that they ask for together.
func largestFirst(pods []*workload.Pod) []*workload.Pod {
	gpus, total := workload.Sum(pods)
	names, sizes := slices.Sorted(maps.Keys(total)), make(map[*workload.Pod]float64, len(pods))
	for _, pod := range pods {
		sizes[pod] = float64(pod.GPUs) / float64(gpus)
		for _, name := range names {
			sizes[pod] += float64(pod.Requests[name]) / float64(max(total[name], 1))
		}
	}
	return slices.SortedStableFunc(slices.Values(pods), func(a, b *workload.Pod) int { return cmp.Compare(sizes[b], sizes[a]) })
}

// deal hands out sorted pods back and forth, so that the largest get the smallest beside them.
func deal(pods []*workload.Pod, count int) [][]*workload.Pod {
	groups := make([][]*workload.Pod, count)
	for i, pod := range pods {
		turn := i % (2 * count)
		group := min(turn, 2*count-1-turn)
		groups[group] = append(groups[group], pod)
	}
	return groups
}

// packs reports whether kube-scheduler could find each of the job's pods a node
// of one GPU type, once the GPU pods there have ended.
func (b *books) packs(job *workload.Job) bool {
	pods, left := largestFirst(job.Pods), map[string][]*workload.Pod{} // by GPU type
	for _, n := range b.nodes {
		if _, seen := left[n.Type]; !seen {
			left[n.Type] = pods
		}
		var rest []*workload.Pod
		gpus, resources := len(n.Cards), maps.Clone(n.drained)
		for _, pod := range left[n.Type] {
			if pod.GPUs > gpus || lacking(resources, pod) != "" || pod.Barred(n.Node) != "" {
				rest = append(rest, pod)
				continue
			}
			gpus -= pod.GPUs
			charge(resources, pod)
		}
		if len(rest) == 0 {
			return true
		}
		left[n.Type] = rest
	}
	return false
}
