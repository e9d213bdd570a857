package kube

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/roost/roost/serve/internal/core"
	"github.com/roost/roost/serve/kube/internal/inventory"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// Departures reports the jobs whose pods all succeeded. No other has ended.
func (b *backend) Departures(jobs []string) map[string]core.Departure {
	gone := make(map[string]bool, len(jobs))
	for _, name := range jobs {
		gone[name] = true
	}
	pods := slices.DeleteFunc(slices.Clone(b.cluster.Pods), func(pod *workload.Pod) bool {
		return !gone[pod.JobName()] || pod.Spec.NodeName == "" || workload.Live(pod.Pod)
	})
	left := map[string]core.Departure{}
	for _, group := range workload.ByJob(pods) {
		if !slices.ContainsFunc(group, func(pod *workload.Pod) bool { return pod.Status.Phase != corev1.PodSucceeded }) {
			left[group[0].JobName()] = b.ended(group)
		}
	}
	return left
}

// ended gives the trace a job's true start and run time, in place of its estimate.
func (b *backend) ended(pods []*workload.Pod) core.Departure {
	var end time.Time
	for _, pod := range pods {
		for _, container := range pod.Status.ContainerStatuses {
			if state := container.State.Terminated; state != nil && state.FinishedAt.After(end) {
				end = state.FinishedAt.Time
			}
		}
	}
	if end.IsZero() {
		end = b.cluster.Now
	}
	departure := core.Departure{At: workload.Seconds(end)}
	job := workload.NewJob(pods, b.planner.Profile, b.planner.UsualDuration).Job
	i := slices.IndexFunc(b.cluster.Nodes, func(n inventory.Node) bool { return n.Name == pods[0].Spec.NodeName })
	if i >= 0 && job.GPUs > 0 {
		job.Steps, job.Duration, job.MeasuredOn = 0, max(end.Sub(pods[0].Started()).Seconds(), 1), b.cluster.Nodes[i].Type
		job.WorkUnknown, job.Start, job.Outcome = false, new(workload.Seconds(pods[0].Started())), "completed"
		departure.Job = &job
	}
	return departure
}
