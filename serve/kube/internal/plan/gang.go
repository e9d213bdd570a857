package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// To env, all of a job's pods need the same beside their GPUs. So each pod of an uneven gang
// counts as needing the most that any does, which may be more than the cluster has. Large and
// small pods are then put in groups that share a node, which are more alike.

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
	pods, largestNode := largestFirst(job.Pods), 0
	for t := range cluster.Types() {
		largestNode = max(largestNode, cluster.NodeSize(t))
	}
	for size := 1; size <= min(len(pods), largestNode); size++ {
		job.Group(deal(pods, (len(pods)+size-1)/size))
		if _, err := cluster.Ideal(b.describe(job)); err == nil {
			return nil
		}
	}
	job.Ungroup()
	return err
}

// largestFirst sorts pods by the sum of their shares in all that they ask for together.
func largestFirst(pods []*workload.Pod) []*workload.Pod {
	if len(pods) == 1 {
		return pods
	}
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
