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
	queued
	ready bool // its pods are all there, and only Roost holds them
	apart bool // env cannot describe its gang, which would fit pod by pod
}

// describeQueue adds each waiting job to the snapshot, or to the blocked ones.
func (v *View) describeQueue(pods *census) {
	b := v.books
	taken := make(map[string]bool, len(b.running))
	for i := range b.running {
		taken[b.running[i].Name] = true
	}
	v.Placed = map[string][]string{}
	for _, q := range pods.queued {
		job := &queuedJob{Job: workload.NewJob(q.pods, b.Profile, b.UsualDuration), queued: q}
		job.Name = q.name
		if why := b.stalled[q.pods[0].JobName()]; why != "" && !q.standIn {
			job.reason, job.stuck = why, true
		}
		if taken[job.Name] { // the rest of a gang that runs already
			job.Name += "/" + q.pods[0].Name
		}
		job.ready = job.reason == ""
		if job.ready {
			b.constrain(job)
		}
		v.queue[job.Name], taken[job.Name] = job, true
		v.addWaiting(job.Job, job.reason)
		if q.standIn {
			b.sightings[job.Name].pods = nil
		}
		for _, pod := range q.pods {
			if pod.Spec.NodeName != "" && b.Shadow {
				v.Placed[job.Name] = append(v.Placed[job.Name], pod.Spec.NodeName)
			}
		}
	}
	for _, group := range workload.ByJob(pods.unmanaged) {
		if !taken[group[0].JobName()] {
			v.addWaiting(workload.NewJob(group, b.Profile, b.UsualDuration), "it is left to its own scheduler")
		}
	}
}

// addWaiting adds a job that may start, or else is blocked for a reason.
func (v *View) addWaiting(job *workload.Job, reason string) {
	v.books.sight(job, false)
	described := v.books.describe(job)
	if reason == "" {
		v.Snapshot.Pending = append(v.Snapshot.Pending, described)
		return
	}
	described.Nodes = nil
	v.Blocked = append(v.Blocked, round.Blocked{Job: described, Reason: reason})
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
// so that those nodes could hold it. If they could not, it gives the job a reason.
func (b *books) constrain(job *queuedJob) {
	allowed := b.allowed(job.Pods)
	job.Nodes, job.Exclusive = allowed.nodes, job.Exclusive || allowed.exclusive
	err := fmt.Errorf("none of the %d GPU nodes can take it", len(b.nodes))
	if len(job.Nodes) > 0 {
		if len(allowed.causes) == 0 {
			job.Nodes = nil
		}
		if b.group(job.Job, b.cluster) == nil {
			b.rejoin(job)
			return
		}
		err = b.group(job.Job, b.drained)
	}
	switch {
	case err == nil:
		job.reason = "other pods leave too little CPU, memory or another resource for it"
	case len(job.Pods) > 1 && roomsWithout(b.nodes, everybody).fit(job.Pods):
		job.reason, job.apart = "its gang fits only pod by pod, so it is left to kube-scheduler once all have room", true
	default:
		job.reason, job.stuck = "it does not fit the cluster: "+err.Error()+listCauses(allowed.causes), true
		if job.Pods[0].Gang.Guessed {
			job.handOver = oversized
		}
	}
}

// rejoin has the missing pods of a running gang go first, to the gang's GPU type if that could hold them.
func (b *books) rejoin(job *queuedJob) {
	if len(job.rejoins) == 0 {
		return
	}
	job.GoesFirst = true
	allowed := job.Nodes
	job.Nodes = b.besideItsGang(job)
	if _, err := b.cluster.Ideal(b.describe(job.Job)); err != nil || len(job.Nodes) == 0 {
		job.Nodes = allowed
	}
	if n := b.holds[job.rejoins[0]].node; n != nil {
		job.Types = []string{n.Type}
		if _, err := b.cluster.Ideal(b.describe(job.Job)); err != nil {
			job.Types = nil
		}
	}
}

// besideItsGang returns the nodes that could take a missing pod while the rest of its gang stay. They
// cannot end without it, whatever their estimate says, so the guard must not wait for their GPUs.
func (b *books) besideItsGang(job *queuedJob) (nodes []string) {
	gang := job.Pods[0].JobName()
	remains := func(pod *workload.Pod) bool { return pod.Gang.Name != "" && pod.JobName() == gang }
	for _, name := range b.allowed(job.Pods).nodes {
		room := roomsBeside([]*node{b.byName[name]}, remains)
		if slices.ContainsFunc(job.Pods, func(pod *workload.Pod) bool { return room.fit([]*workload.Pod{pod}) }) {
			nodes = append(nodes, name)
		}
	}
	return nodes
}

// An allowance is the nodes that some pods may all use, once the GPU pods there have ended.
type allowance struct {
	nodes     []string
	causes    map[string]int // of the other nodes
	exclusive bool           // some of them cannot share a card
}

// allowed looks at the nodes once for all pods of the same shape, as a burst's are.
func (b *books) allowed(pods []*workload.Pod) *allowance {
	byShape := map[string]*workload.Pod{}
	for _, pod := range pods {
		byShape[pod.Shape] = pod
	}
	shapes := slices.Sorted(maps.Keys(byShape))
	key := strings.Join(shapes, "")
	if a := b.allowances[key]; a != nil {
		return a
	}
	a := &allowance{causes: map[string]int{}}
	for _, n := range b.nodes {
		cause := ""
		for i := 0; i < len(shapes) && cause == ""; i++ {
			cause = barred(n, byShape[shapes[i]])
		}
		if cause != "" {
			a.causes[cause]++
		} else {
			a.nodes, a.exclusive = append(a.nodes, n.Name), a.exclusive || !n.shareable()
		}
	}
	b.allowances[key] = a
	return a
}

// barred says what keeps a pod off a node once its GPU pods have ended, or returns "".
func barred(n *node, pod *workload.Pod) string {
	if cause := pod.Barred(n.Node); cause != "" {
		return cause
	}
	if name := lacking(n.drained, pod); name != "" {
		return "too little " + string(name)
	}
	return ""
}

func listCauses(causes map[string]int) string {
	var parts []string
	for _, cause := range slices.Sorted(maps.Keys(causes)) {
		parts = append(parts, fmt.Sprintf("%s: %d", cause, causes[cause]))
	}
	if len(parts) == 0 {
		return ""
	}
	return " (nodes ruled out by cause: " + strings.Join(parts, ", ") + ")"
}
