package plan

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/roost/roost/serve/kube/internal/workload"
)

const (
	// decisionLife is how long a decision that has released no pod yet stays good.
	// It is longer than a change of leader takes.
	decisionLife = 30 * time.Second
	// bindPatience is how long GPUs are kept for a released pod for which
	// kube-scheduler finds no node. That allows for several of its retries, which
	// are at most 10 s apart.
	bindPatience = time.Minute
	// absentPatience is how long they are kept for one that names another
	// scheduler, which may not exist. One that does exist has restarted by then.
	absentPatience = 10 * time.Minute
)

// A census sorts the live pods by what a round does with them.
type census struct {
	placed    []*workload.Pod // on a node, or sent to one
	unmanaged []*workload.Pod // pending, and not Roost's to hold
	queued    [][]*workload.Pod
	// others are the GPU pods that are past the queue, by job name. Ended ones count too.
	others map[string][]*workload.Pod
}

// classify sorts the pods, and notes in the view those that need only a change.
func classify(c Cluster, v *View) census {
	pods := census{others: map[string][]*workload.Pod{}}
	var queued []*workload.Pod
	for _, pod := range c.Pods {
		if workload.Live(pod.Pod) && c.Queued(pod) {
			queued = append(queued, pod)
			continue
		}
		if pod.GPUs > 0 && !workload.Gated(pod.Pod) {
			pods.others[pod.JobName()] = append(pods.others[pod.JobName()], pod)
		}
		switch placement, placed := workload.PlacementOf(pod.Pod); {
		case !workload.Live(pod.Pod):
		case pod.Spec.NodeName != "":
			pods.placed = append(pods.placed, pod)
		case workload.Gated(pod.Pod), placed && failedToBind(pod, c.Now.Sub(placement.Decided)):
			v.Abandoned = append(v.Abandoned, pod)
		case pod.LacksClaim && !placed: // someone else has removed its gate
			v.Abandoned, pods.unmanaged = append(v.Abandoned, pod), append(pods.unmanaged, pod)
		case placed:
			pods.placed = append(pods.placed, pod)
		case pod.GPUs > 0 && len(pod.Spec.SchedulingGates) == 0:
			pods.unmanaged = append(pods.unmanaged, pod)
		}
	}
	for _, group := range workload.ByJob(queued) {
		decided := pods.decided(group, c.Now)
		if len(decided) > 0 {
			v.Unfinished, pods.placed = append(v.Unfinished, decided), append(pods.placed, decided...)
		} else {
			pods.queued = append(pods.queued, group)
		}
	}
	return pods
}

// failedToBind reports whether a released pod has had its time to bind.
func failedToBind(pod *workload.Pod, waited time.Duration) bool {
	if workload.Unschedulable(pod.Pod) {
		return waited > bindPatience
	}
	return waited > absentPatience && pod.Spec.SchedulerName != "" && pod.Spec.SchedulerName != corev1.DefaultSchedulerName
}

// decided returns the gated pods of a job that an earlier decision has placed,
// if that decision stands: it has released a pod already, or it is recent and
// has placed them all.
func (pods *census) decided(group []*workload.Pod, now time.Time) []*workload.Pod {
	first, placed := workload.PlacementOf(group[0].Pod)
	if !placed || !workload.Gated(group[0].Pod) {
		return nil
	}
	differs := func(pod *workload.Pod) bool {
		placement, _ := workload.PlacementOf(pod.Pod)
		return !placement.Decided.Equal(first.Decided)
	}
	same := slices.DeleteFunc(slices.Clone(group), differs)
	begun := slices.ContainsFunc(pods.others[group[0].JobName()], func(pod *workload.Pod) bool { return !differs(pod) })
	missing, _ := pods.unready(group)
	if begun || len(same) == len(group) && now.Sub(first.Decided) < decisionLife && missing == "" {
		return same
	}
	return nil
}

// unready says why queued pods cannot be offered to the policy yet, or returns "".
func (pods *census) unready(group []*workload.Pod) (reason string, stuck bool) {
	size := 1
	for _, pod := range group {
		asked, err := pod.GangSize()
		if err != nil {
			return "its gang cannot be counted: " + err.Error(), true
		}
		size = max(size, asked)
		if i := slices.IndexFunc(pod.Spec.SchedulingGates, func(g corev1.PodSchedulingGate) bool { return g.Name != workload.Gate }); i >= 0 {
			return fmt.Sprintf("another controller holds pod %s with the gate %s", pod.Name, pod.Spec.SchedulingGates[i].Name), false
		}
	}
	if present := len(group) + pods.started(group[0], size); present < size {
		return fmt.Sprintf("its gang has %d of %d pods", present, size), false
	}
	return "", false
}

// started counts a gang's pods that are past the queue, so that one which
// replaces a failed pod need not wait for a whole gang. If none is live, the
// ones that succeeded were of an earlier run, unless they share the queued pod's
// controller and are short of a whole gang.
func (pods *census) started(queued *workload.Pod, size int) int {
	live, succeeded, siblings := 0, 0, 0
	controller := metav1.GetControllerOf(queued)
	for _, pod := range pods.others[queued.JobName()] {
		if workload.Live(pod.Pod) && pod.DeletionTimestamp == nil {
			live++
		} else if pod.Status.Phase == corev1.PodSucceeded {
			succeeded++
			if own := metav1.GetControllerOf(pod); own != nil && controller != nil && own.UID == controller.UID {
				siblings++
			}
		}
	}
	if live == 0 {
		return siblings % size
	}
	return live + succeeded
}
