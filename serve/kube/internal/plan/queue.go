package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/roost/roost/serve/kube/internal/workload"
)

const (
	// decisionLife is how long a decision that has released no pod yet stays good.
	// It is longer than a change of leader takes.
	decisionLife = 30 * time.Second
	// bindPatience is how long GPUs are kept for a released pod that does not bind. That
	// allows for several of kube-scheduler's retries, which are at most 10 s apart.
	bindPatience = time.Minute
	// ownerPatience is how long a pod waits for its Job to be seen, which a watch of its own reports.
	ownerPatience = 10 * time.Second
)

// A census sorts the live pods by what a round does with them.
type census struct {
	placed    []*workload.Pod // on a node, or sent to one
	leaving   []*workload.Pod // on a node, and told to stop
	unmanaged []*workload.Pod // pending, and not Roost's to hold; in kube-scheduler's order
	unbound   []*workload.Pod // released in vain, and given up in this round
	queued    []queued
	// others are the pods of each job that are past the queue, by its name. Ended ones count too.
	others map[string][]*workload.Pod
	lowest lowest
}

// lowest has the least priority of any live pod, and of those with GPUs.
type lowest struct{ ofAll, withGPUs int }

func (l *lowest) note(pod *workload.Pod) {
	l.ofAll = min(l.ofAll, pod.Priority())
	if pod.GPUs > 0 {
		l.withGPUs = min(l.withGPUs, pod.Priority())
	}
}

// classify sorts the pods, and notes in the view those that need only a change.
func (p *Planner) classify(c *Cluster, v *View) census {
	pods := census{others: map[string][]*workload.Pod{}, lowest: lowest{math.MaxInt, math.MaxInt}}
	var waiting []*workload.Pod
	latest := latestBinding(c.Pods)
	for _, pod := range c.Pods {
		live := workload.Live(pod.Pod)
		if live {
			pods.lowest.note(pod)
		}
		switch {
		case live && !p.Shadow && leaves(pod, c.Now):
			pods.leaving = append(pods.leaving, pod)
			continue
		case live && pod.Spec.NodeName == "" && unsettled(pod, c.Now):
			continue
		case live && pod.GPUs > 0 && c.Queued(pod) && p.Schedulers.Excuse(pod.Pod) == "":
			waiting = append(waiting, pod)
			continue
		case pod.Gang.Name != "" && (pod.GPUs > 0 || pod.Gang.CountsAll) && !workload.Gated(pod.Pod):
			pods.others[pod.JobName()] = append(pods.others[pod.JobName()], pod)
		}
		switch placement, placed := workload.PlacementOf(pod.Pod); {
		case !live:
		case pod.Spec.NodeName != "":
			pods.placed = append(pods.placed, pod)
		case workload.Gated(pod.Pod):
			v.abandon(pod, cmp.Or(p.Schedulers.Excuse(pod.Pod), "it asks for no GPU"))
		case placed && failedToBind(pod, placement.Decided, latest, c.Now):
			v.abandon(pod, "it did not bind after its release, so its GPUs are no longer kept for it")
			pods.unbound = append(pods.unbound, pod)
		case pod.LacksClaim && !placed:
			v.abandon(pod, "someone else removed its gate, so it has a claim for any GPU")
			pods.unmanaged = append(pods.unmanaged, pod)
		case placed:
			pods.placed = append(pods.placed, pod)
		case pod.GPUs > 0 && len(pod.Spec.SchedulingGates) == 0:
			pods.unmanaged = append(pods.unmanaged, pod)
		}
	}
	slices.SortFunc(pods.unmanaged, func(a, b *workload.Pod) int { return cmp.Or(b.Priority()-a.Priority(), workload.ByAge(a, b)) })
	for _, group := range workload.ByJob(waiting) {
		decided := pods.decided(group, c.Now)
		if len(decided) > 0 {
			v.Unfinished, pods.placed = append(v.Unfinished, decided), append(pods.placed, decided...)
		} else {
			pods.queued = append(pods.queued, pods.muster(group, c.Now)...)
		}
	}
	return pods
}

// unsettled reports whether a waiting pod cannot be described yet, since an object that it names is still to be seen.
func unsettled(pod *workload.Pod, now time.Time) bool {
	if _, placed := workload.PlacementOf(pod.Pod); placed || !workload.Gated(pod.Pod) {
		return false
	}
	return pod.GPUs == 0 && pod.AwaitsClaim || pod.LacksOwner() && now.Sub(pod.CreationTimestamp.Time) < ownerPatience
}

// A binding is when a released pod got its node, and when that was decided.
type binding struct{ at, decided time.Time }

func latestBinding(pods []*workload.Pod) (latest binding) {
	for _, pod := range pods {
		if pod.Spec.NodeName == "" || pod.Started().Before(latest.at) {
			continue
		}
		if placement, placed := workload.PlacementOf(pod.Pod); placed {
			latest = binding{pod.Started(), placement.Decided}
		}
	}
	return latest
}

// failedToBind reports whether a released pod has had its time to bind. It need not be unschedulable: one that lacks a
// claim or a PodGroup is never even tried. The time does not run while kube-scheduler works through earlier releases.
func failedToBind(pod *workload.Pod, decided time.Time, latest binding, now time.Time) bool {
	inLine := !workload.Unschedulable(pod.Pod) && !latest.decided.After(decided) && now.Sub(latest.at) <= bindPatience
	return !inLine && now.Sub(decided) > bindPatience
}

// decided returns the gated pods of a job that an earlier decision has placed, if that decision stands: it has
// released a pod already, or it is recent and has placed them all.
func (pods *census) decided(group []*workload.Pod, now time.Time) (same []*workload.Pod) {
	i := slices.IndexFunc(group, func(pod *workload.Pod) bool { _, placed := workload.PlacementOf(pod.Pod); return placed })
	if i < 0 || !workload.Gated(group[i].Pod) {
		return nil
	}
	first, _ := workload.PlacementOf(group[i].Pod)
	agrees := func(pod *workload.Pod) bool {
		placement, _ := workload.PlacementOf(pod.Pod)
		return placement.Decided.Equal(first.Decided)
	}
	same = slices.DeleteFunc(slices.Clone(group), func(pod *workload.Pod) bool { return !agrees(pod) })
	whole := func(q queued) bool { return q.reason == "" && slices.Equal(q.pods, same) }
	if slices.ContainsFunc(pods.others[group[0].JobName()], agrees) || now.Sub(first.Decided) < decisionLife && slices.ContainsFunc(pods.muster(group, now), whole) {
		return same
	}
	return nil
}
