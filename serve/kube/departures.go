package kube

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/core"
	"github.com/roost/roost/serve/kube/internal/inventory"
	"github.com/roost/roost/serve/kube/internal/plan"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// departures says how the jobs of the last round left, if this one lacks them.
// Only one whose pods all succeeded has ended; any other was withdrawn.
func (c *controller) departures(cluster *plan.Cluster, snapshot *env.Snapshot) map[string]core.Departure {
	left, withdrawn := map[string]core.Departure{}, core.Departure{At: snapshot.Now, Withdrawn: true}
	for _, name := range jobNames(&c.recorded) {
		left[name] = withdrawn
	}
	for _, name := range jobNames(snapshot) {
		delete(left, name)
	}
	// A new leader's log may hold jobs from before its first round.
	first := c.recorded.Now == 0
	pods := slices.DeleteFunc(slices.Clone(cluster.Pods), func(pod *workload.Pod) bool {
		_, gone := left[pod.JobName()]
		return !gone && !first || pod.Spec.NodeName == "" || workload.Live(pod.Pod)
	})
	for _, group := range workload.ByJob(pods) {
		name := group[0].JobName()
		left[name] = withdrawn
		if !slices.ContainsFunc(group, func(pod *workload.Pod) bool { return pod.Status.Phase != corev1.PodSucceeded }) {
			left[name] = c.ended(cluster, group)
		}
	}
	return left
}

func jobNames(snapshot *env.Snapshot) (names []string) {
	for i := range snapshot.Running {
		names = append(names, snapshot.Running[i].Name)
	}
	for i := range snapshot.Pending {
		names = append(names, snapshot.Pending[i].Name)
	}
	return names
}

// ended gives the trace a job's true run time, in place of its estimate.
func (c *controller) ended(cluster *plan.Cluster, pods []*workload.Pod) core.Departure {
	var end time.Time
	for _, pod := range pods {
		for _, container := range pod.Status.ContainerStatuses {
			if state := container.State.Terminated; state != nil && state.FinishedAt.After(end) {
				end = state.FinishedAt.Time
			}
		}
	}
	if end.IsZero() {
		end = cluster.Now
	}
	departure := core.Departure{At: workload.Seconds(end)}
	job := workload.NewJob(pods, c.planner.Profile, c.planner.UsualDuration).Job
	i := slices.IndexFunc(cluster.Nodes, func(n inventory.Node) bool { return n.Name == pods[0].Spec.NodeName })
	if i >= 0 && job.GPUs > 0 {
		job.Steps, job.Duration, job.MeasuredOn = 0, max(end.Sub(pods[0].Started()).Seconds(), 1), cluster.Nodes[i].Type
		departure.Job = &job
	}
	return departure
}
