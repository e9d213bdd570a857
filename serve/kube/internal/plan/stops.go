package plan

import (
	"maps"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// stopPatience is how long a stopped Job's old pod may outstay its grace period, and its new
// pods take to appear, before the rounds stop counting on that. Either takes seconds if all is well.
const stopPatience = time.Minute

// An absentee is a stopped job that may have no pods for a moment. Its old ones stand in
// for the new, so that it keeps its place in the queue.
type absentee struct {
	pods []*workload.Pod
	seen time.Time // when it was stopped, or last had a pod that was leaving
}

// leaves reports whether a live pod is on its way out for a stop.
func leaves(pod *workload.Pod, now time.Time) bool {
	if pod.Spec.NodeName == "" || !workload.Returns(pod.Owner) {
		return false
	}
	if pod.DeletionTimestamp == nil {
		return workload.Suspended(pod.Owner)
	}
	return now.Sub(pod.DeletionTimestamp.Time) < stopPatience
}

// queueStopped puts each stopped job in the queue whose new pods are not all there yet.
func (p *Planner) queueStopped(c *Cluster, pods *census) {
	if p.absent == nil {
		p.absent = map[string]absentee{}
	}
	for _, group := range workload.ByJob(pods.leaving) {
		if old := p.absent[group[0].JobName()]; len(old.pods) > len(group) {
			group = old.pods
		}
		p.absent[group[0].JobName()] = absentee{group, c.Now}
	}
	for _, name := range slices.Sorted(maps.Keys(p.absent)) {
		a := p.absent[name]
		job := c.Stopped[a.pods[0].Owner.UID]
		i := slices.IndexFunc(pods.queued, func(q queued) bool { return q.name == name })
		switch {
		case !workload.Returns(job), c.Now.Sub(a.seen) > stopPatience, slices.ContainsFunc(pods.others[name], stays):
			delete(p.absent, name)
			continue
		case i >= 0 && pods.queued[i].reason == "":
			continue
		case i >= 0:
			pods.queued = slices.Delete(pods.queued, i, i+1)
		}
		standIns := make([]*workload.Pod, len(a.pods))
		for i, pod := range a.pods {
			standIns[i] = new(*pod)
			standIns[i].Owner = job
		}
		pods.queued = append(pods.queued, queued{name: name, pods: standIns, standIn: true})
	}
}

// stays reports whether a pod is live, and has not been told to go.
func stays(pod *workload.Pod) bool { return workload.Live(pod.Pod) && pod.DeletionTimestamp == nil }

// resumable returns the Jobs that Roost has suspended, and whose controller has told all their pods to go.
func resumable(c *Cluster) (jobs []*batchv1.Job) {
	busy := map[types.UID]bool{}
	for _, pod := range c.Pods {
		if pod.Owner != nil && workload.Suspended(pod.Owner) && stays(pod) {
			busy[pod.Owner.UID] = true
		}
	}
	for _, job := range c.Stopped {
		done := workload.Has(job, batchv1.JobSuspended) && !busy[job.UID]
		if workload.Suspended(job) && (done || workload.Finished(job) || !ptr.Deref(job.Spec.Suspend, false)) {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// stopping says which GPUs the leaving pods hold. The books count them as free.
func (b *books) stopping(leaving []*workload.Pod) (jobs []api.Stopping) {
	for _, group := range workload.ByJob(leaving) {
		job := api.Stopping{Job: group[0].JobName()}
		for _, pod := range group {
			n := b.byName[pod.Spec.NodeName]
			if n == nil {
				continue
			}
			cards := n.held(pod.Held)
			if len(cards) == 0 {
				cards = n.sentTo(pod)
			}
			if len(cards) == 0 {
				cards = n.guess(pod.GPUs)
			}
			job.On = append(job.On, holding{n, cards}.gpuNames()...)
		}
		if len(job.On) > 0 {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// A budget is what is left of a PodDisruptionBudget. The job controller does not look at those, so a
// round offers no more pods for a stop than they allow, though it may stop none.
type budget struct {
	selector labels.Selector
	left     int32
}

// budgets are by namespace.
type budgets map[string][]*budget

func newBudgets(all []*policyv1.PodDisruptionBudget, leaving []*workload.Pod) budgets {
	bs := budgets{}
	for _, object := range all {
		selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector)
		if err != nil { // then it selects nothing
			continue
		}
		b := &budget{selector: selector}
		if object.Status.ObservedGeneration == object.Generation {
			b.left = object.Status.DisruptionsAllowed
		}
		b.left -= b.covers(leaving, object.Namespace) // its status may not show them yet
		bs[object.Namespace] = append(bs[object.Namespace], b)
	}
	return bs
}

func (b *budget) covers(pods []*workload.Pod, namespace string) (count int32) {
	for _, pod := range pods {
		if pod.Namespace == namespace && b.selector.Matches(labels.Set(pod.Labels)) {
			count++
		}
	}
	return count
}

// take charges a job's pods to their budgets, unless one has too little left.
func (bs budgets) take(pods []*workload.Pod) bool {
	namespace := pods[0].Namespace
	if slices.ContainsFunc(bs[namespace], func(b *budget) bool { return b.covers(pods, namespace) > max(b.left, 0) }) {
		return false
	}
	for _, b := range bs[namespace] {
		b.left -= b.covers(pods, namespace)
	}
	return true
}

// mayStop reports whether a running job that gives a restart time can be stopped in this round.
func (b *books) mayStop(job *workload.Job) bool {
	unsettled := func(pod *workload.Pod) bool {
		_, placed := workload.PlacementOf(pod.Pod)
		return !placed && !b.Shadow || pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil || pod.Owner == nil || pod.Owner.UID != job.Pods[0].Owner.UID
	}
	// The card of a stopped pod is free only once its claim is, and no other job is to be stopped in its place.
	clearing := b.orphans && len(b.absent) > 0
	owner := job.Pods[0].Owner
	return !clearing && !slices.ContainsFunc(job.Pods, unsettled) && !ptr.Deref(owner.Spec.Suspend, false) && !workload.Finished(owner) &&
		b.stalled[job.Name] == "" && b.budgets.take(job.Pods)
}
