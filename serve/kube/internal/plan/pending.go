package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/round"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// A queuedJob waits for a decision.
type queuedJob struct {
	*workload.Job
	stuck bool // as in Verdict
}

// describeQueue adds each queued job to the snapshot, or to the blocked ones.
func (v *View) describeQueue(pods *census, stalled map[string]string) {
	b := v.books
	running := make(map[string]bool, len(b.running))
	for i := range b.running {
		running[b.running[i].Name] = true
	}
	v.Placed = map[string][]string{}
	for _, group := range pods.queued {
		job := workload.NewJob(group, b.Profile, b.UsualDuration)
		reason, stuck := pods.unready(group)
		if why := stalled[job.Name]; why != "" {
			reason, stuck = why, true
		}
		if running[job.Name] { // the rest of a gang that runs already
			job.Name += "/" + group[0].Name
		}
		if reason == "" {
			reason, stuck = b.constrain(job)
		}
		if reason == UnevenGang {
			v.Abandoned = append(v.Abandoned, group...)
		}
		v.queue[job.Name] = &queuedJob{job, stuck}
		if reason == "" {
			v.Snapshot.Pending = append(v.Snapshot.Pending, b.describe(job))
		} else {
			blocked := round.Blocked{Job: b.describe(job), Reason: reason}
			blocked.Job.Nodes = nil
			v.Blocked = append(v.Blocked, blocked)
		}
		for _, pod := range group {
			if pod.Spec.NodeName != "" {
				v.Placed[job.Name] = append(v.Placed[job.Name], pod.Spec.NodeName)
			}
		}
	}
}

// describe returns a queued job with only the resources that nodes are described with.
func (b *books) describe(job *workload.Job) env.Job {
	described := job.Job
	described.Resources = make(map[string]float64, len(b.asked))
	for _, name := range b.asked {
		if amount := job.Resources[string(name)]; amount > 0 {
			described.Resources[string(name)] = amount
		}
	}
	return described
}

// constrain gives a job the nodes that Kubernetes allows it, and groups its pods
// so that those nodes could hold it. If they could not, it says why.
func (b *books) constrain(job *workload.Job) (reason string, stuck bool) {
	causes := map[string]int{}
	for _, n := range b.nodes {
		if cause := barred(n, job.Pods...); cause != "" {
			causes[cause]++
			continue
		}
		job.Nodes, job.Exclusive = append(job.Nodes, n.Name), job.Exclusive || !n.shareable()
	}
	err := fmt.Errorf("none of the %d GPU nodes can take it", len(b.nodes))
	if len(job.Nodes) > 0 {
		if len(causes) == 0 {
			job.Nodes = nil
		}
		if b.group(job, b.cluster) == nil {
			return "", false
		}
		err = b.group(job, b.drained)
	}
	switch {
	case err == nil:
		return "pods that Roost does not manage leave too little CPU, memory or another resource for it", false
	case uneven(job.Pods) && b.packs(job):
		return UnevenGang, true
	}
	return "it does not fit the cluster: " + err.Error() + tally(causes), true
}

// barred says what keeps any of the pods off a node once its GPU pods have ended, or returns "".
func barred(n *node, pods ...*workload.Pod) string {
	for _, pod := range pods {
		if cause := pod.Barred(n.Node); cause != "" {
			return cause
		}
		if name := lacking(n.drained, pod); name != "" {
			return "too little " + string(name)
		}
	}
	return ""
}

func tally(causes map[string]int) string {
	var parts []string
	for _, cause := range slices.Sorted(maps.Keys(causes)) {
		parts = append(parts, fmt.Sprintf("%s: %d", cause, causes[cause]))
	}
	if len(parts) == 0 {
		return ""
	}
	return " (nodes ruled out by cause: " + strings.Join(parts, ", ") + ")"
}
