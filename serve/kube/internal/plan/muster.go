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
	// gatherTime is how long after its newest pod a gang of unknown size counts as whole.
	// A controller creates its pods a few milliseconds apart.
	gatherTime = 5 * time.Second
	// gangPatience is how long after its newest pod a framework's gang waits for the rest, which
	// a ResourceQuota may refuse until the first have run.
	gangPatience = 5 * time.Minute
)

// queued pods are to be one job.
type queued struct {
	name string
	pods []*workload.Pod
	// rejoins are the running pods of their gang, which waits for these.
	rejoins []*workload.Pod
	// standIn says that the pods are a stopped job's old ones.
	standIn bool

	// reason says why they cannot be offered to the policy yet, if they cannot.
	reason   string
	stuck    bool   // as in Verdict
	handOver string // likewise
}

// A tally counts a gang's pods that are past the queue.
type tally struct {
	running []*workload.Pod // those with GPUs
	present int
}

// muster makes jobs of a gang's waiting pods, or of a lone one. The pods that the gang
// needs make one, and each beyond those follows by itself.
func (pods *census) muster(group []*workload.Pod, now time.Time) []queued {
	q, gang := queued{name: group[0].JobName(), pods: group}, group[0].Gang
	if gang.Name == "" && gang.Fault == nil {
		q.reason = hindrance(group)
		return []queued{q}
	}
	size := 0
	for _, pod := range group {
		size = max(size, pod.Gang.Size)
		if pod.Gang.Fault != nil {
			q.reason, q.stuck = "its gang cannot be counted: "+pod.Gang.Fault.Error(), true
			return []queued{q}
		}
	}
	past := pods.count(group[0], max(size, 1))
	missing, quiet := size-past.present, now.Sub(group[len(group)-1].CreationTimestamp.Time)
	if missing > 0 || size == 0 {
		q.rejoins = past.running
	}
	var extra []*workload.Pod
	switch {
	case size == 0 && quiet < gatherTime:
		q.reason = "nothing gives the size of its gang, so more pods may come"
	case len(group) < missing:
		q.reason = fmt.Sprintf("its gang has %d of %d pods", len(group)+past.present, size)
		if !gang.Declared && quiet > gangPatience && hindrance(group) == "" {
			q.handOver = incomplete
		}
	case size > 0 && !gang.Declared:
		q.pods, extra = group[:max(missing, 1)], group[max(missing, 1):]
	}
	if held := hindrance(q.pods); held != "" {
		q.reason = held
	}
	jobs := []queued{q}
	for _, pod := range extra {
		follower := queued{name: q.name + "/" + pod.Name, pods: []*workload.Pod{pod}}
		follower.reason = hindrance(follower.pods)
		if missing > 0 {
			follower.reason = "the pods that its gang needs go first"
		}
		jobs = append(jobs, follower)
	}
	return jobs
}

// hindrance says what other than Roost keeps one of the pods from binding, or returns "".
func hindrance(pods []*workload.Pod) string {
	for _, pod := range pods {
		if i := slices.IndexFunc(pod.Spec.SchedulingGates, func(g corev1.PodSchedulingGate) bool { return g.Name != workload.Gate }); i >= 0 {
			return fmt.Sprintf("another controller holds pod %s with the gate %s", pod.Name, pod.Spec.SchedulingGates[i].Name)
		}
		if pod.MissingClaim != "" {
			return fmt.Sprintf("pod %s names the claim %s, which does not exist", pod.Name, pod.MissingClaim)
		}
	}
	return ""
}

// count finds a gang's pods that are past the queue, so that one which replaces a failed
// pod need not wait for a whole gang. If none is live, the ones that succeeded were of an earlier
// run, unless they share the queued pod's controller and are short of a whole gang.
func (pods *census) count(queued *workload.Pod, size int) (t tally) {
	succeeded, siblings := 0, 0
	controller := metav1.GetControllerOfNoCopy(queued)
	for _, pod := range pods.others[queued.JobName()] {
		switch {
		case stays(pod):
			t.present++
			if pod.GPUs > 0 {
				t.running = append(t.running, pod)
			}
		case pod.Status.Phase == corev1.PodSucceeded && pod.DeletionTimestamp == nil:
			succeeded++
			if own := metav1.GetControllerOfNoCopy(pod); own != nil && controller != nil && own.UID == controller.UID {
				siblings++
			}
		}
	}
	if t.present == 0 {
		succeeded = siblings % size
	}
	t.present += succeeded
	return t
}

// disband makes lone pods of each guessed gang that no GPU type could hold, and of each likely sweep that its quota could not.
func (b *books) disband(pods []*workload.Pod) {
	byType, most := map[string]int{}, 0
	for _, n := range b.nodes {
		byType[n.Type] += len(n.Cards)
		most = max(most, byType[n.Type])
	}
	for _, pod := range pods {
		gpus := pod.Gang.Size * pod.GPUs
		quota, limited := b.Quotas[pod.Namespace]
		if pod.Gang.Guessed && most > 0 && gpus > most || pod.MayBeSweep() && limited && gpus > quota {
			pod.Gang = workload.Gang{}
		}
	}
}
