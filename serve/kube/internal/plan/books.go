package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/kube/internal/inventory"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// strayPatience is how long room is kept for a pod that Roost does not hold and
// that kube-scheduler has failed to place. kube-scheduler tries again within
// 10 s of room appearing, so after that something else is in the pod's way.
const strayPatience = 15 * time.Second

// renewal is the new estimate of a job that has outlived the last, as a share
// of its time so far. It is the gym's figure.
const renewal = 0.35

// books say who holds what. They are drawn up anew for each round from the
// cluster's own objects, so nothing can stay booked for a pod that is gone.
type books struct {
	*Planner
	now     time.Time
	nodes   []*node
	byName  map[string]*node
	cluster *env.Cluster // nil if no node has GPUs
	seats   map[*workload.Pod]seat
	running []env.RunningJob
	tenants map[string][]int // by GPU name, as indexes of running
}

func (p *Planner) newBooks(now time.Time, found []inventory.Node) (b *books, err error) {
	b = &books{Planner: p, now: now, byName: map[string]*node{}, seats: map[*workload.Pod]seat{}, tenants: map[string][]int{}}
	gpus := 0
	for i := range found {
		n := newNode(&found[i])
		n.index, n.firstGPU, gpus = i, gpus, gpus+len(n.Cards)
		b.nodes, b.byName[n.Name] = append(b.nodes, n), n
	}
	if len(found) > 0 {
		b.cluster, err = env.NewCluster(b.snapshot(nil).Nodes, p.Profile)
	}
	return b, err
}

func (b *books) snapshot(pending []env.Job) env.Snapshot {
	snapshot := env.Snapshot{Now: workload.Seconds(b.now), Running: slices.Clone(b.running), Pending: pending}
	for _, n := range b.nodes {
		snapshot.Nodes = append(snapshot.Nodes, n.describe())
	}
	return snapshot
}

// seatPods books the pods that are on a node or on their way to one. Facts come
// before guesses, so that no guess takes a card that is spoken for.
func (b *books) seatPods(pods []*workload.Pod) {
	var unseated []*workload.Pod
	for _, pod := range pods {
		if n := b.destination(pod); n != nil {
			charge(n.free, pod)
			if pod.GPUs == 0 {
				charge(n.drained, pod)
			} else if !b.seat(pod, n, n.held(pod.Held)) {
				unseated = append(unseated, pod)
			}
		}
	}
	unseated = slices.DeleteFunc(unseated, func(pod *workload.Pod) bool {
		n := b.destination(pod)
		return b.seat(pod, n, n.promised(pod))
	})
	for _, pod := range unseated {
		n := b.destination(pod)
		b.seat(pod, n, n.guess(pod.GPUs))
		if n.Stack != inventory.DevicePlugin {
			b.seats[pod].block() // no partner may join a pod whose card is only a guess
		}
	}
	for _, n := range b.nodes {
		n.withdrawMissing()
	}
}

// destination returns the node that a pod is bound to, or else the one that it was sent to.
func (b *books) destination(pod *workload.Pod) *node {
	if pod.Spec.NodeName != "" {
		return b.byName[pod.Spec.NodeName]
	}
	placement, _ := workload.PlacementOf(pod.Pod)
	return b.byName[placement.Node]
}

func (b *books) seat(pod *workload.Pod, n *node, cards []int) bool {
	if len(cards) > 0 {
		n.hold(cards)
		b.seats[pod] = seat{n, cards}
	}
	return len(cards) > 0
}

// blockOrphans blocks the cards of claims that none of these pods accounts for,
// such as that of a pod which has just ended.
func (b *books) blockOrphans(claims workload.Claims, pods []*workload.Pod) {
	orphans := map[string]int{}
	for _, claim := range claims {
		for _, device := range workload.Allocated(claim) {
			orphans[device]++
		}
	}
	for _, pod := range pods {
		for _, device := range pod.Held {
			orphans[device]--
		}
	}
	for _, n := range b.nodes {
		for i, card := range n.Cards {
			n.blocked[i] = n.blocked[i] || orphans[card.Device] > 0
		}
	}
}

// keepRoom blocks GPUs for the pending pods that Roost does not hold, since
// kube-scheduler is about to give them some.
func (b *books) keepRoom(strays []*workload.Pod) {
	fitSince := map[types.UID]time.Time{}
	for _, pod := range strays {
		i := slices.IndexFunc(b.nodes, func(n *node) bool {
			return len(n.idle()) >= pod.GPUs && lacking(n.free, pod) == "" && pod.Barred(n.Node) == ""
		})
		if i < 0 {
			continue
		}
		since, fitted := b.strays[pod.UID]
		if !fitted {
			since = b.now
		}
		fitSince[pod.UID] = since
		if n := b.nodes[i]; b.now.Sub(since) < strayPatience {
			charge(n.free, pod)
			seat{n, n.idle()[:pod.GPUs]}.block()
		}
	}
	b.strays = fitSince
}

// describeRunning turns seated pods into running jobs. The GPUs of those that
// policies cannot be told about are blocked instead.
func (b *books) describeRunning(pods []*workload.Pod) {
	seated := slices.DeleteFunc(slices.Clone(pods), func(pod *workload.Pod) bool { return b.seats[pod].node == nil })
	submits := map[string]float64{}
	for _, group := range workload.ByJob(seated) {
		job := workload.NewJob(group, b.Profile, b.UsualDuration)
		if size, _ := group[0].GangSize(); size > 1 {
			job.Submit = cmp.Or(b.submits[job.Name], job.Submit)
			submits[job.Name] = job.Submit
		}
		_, placed := workload.PlacementOf(group[0].Pod)
		if known := placed || job.Stated || b.Shadow; known && b.run(job) {
			continue
		}
		for _, pod := range group {
			b.seats[pod].block()
		}
	}
	b.submits = submits
}

// run adds a job whose pods are seated to the running ones, unless a snapshot could not hold it.
func (b *books) run(job *workload.Job) bool {
	running := env.RunningJob{Job: job.Job}
	var nodes []env.Node
	started := b.now
	for _, pod := range job.Pods {
		s := b.seats[pod]
		running.On = append(running.On, s.gpuNames()...)
		running.Exclusive = running.Exclusive || !s.node.shareable()
		if !slices.ContainsFunc(nodes, func(n env.Node) bool { return n.Name == s.node.Name }) {
			nodes = append(nodes, s.node.Describe())
		}
		if pod.Spec.NodeName != "" && pod.Started().Before(started) {
			started = pod.Started()
		}
	}
	// The size of its pods decides for which type a duration is stated, so it stays if it can.
	if len(running.On) != job.GPUs {
		running.GPUs, running.PodGPUs = len(running.On), 0
	}
	total := b.cluster.RunTime(running.Job, nodes[0].Type)
	running.Steps, running.MeasuredOn = 0, nodes[0].Type
	running.Duration = remaining(total, b.now.Sub(started).Seconds())

	// The job is tried on its own nodes, beside whatever shares its GPUs.
	trial := env.Snapshot{Nodes: nodes, Running: []env.RunningJob{running}}
	var partners []int
	for _, gpu := range running.On {
		partners = append(partners, b.tenants[gpu]...)
	}
	for _, i := range slices.Compact(slices.Sorted(slices.Values(partners))) {
		trial.Running = append(trial.Running, b.running[i])
	}
	if _, err := env.Restore(trial, b.Profile, env.Rules{}); err != nil {
		return false
	}
	for _, gpu := range running.On {
		b.tenants[gpu] = append(b.tenants[gpu], len(b.running))
	}
	b.running = append(b.running, running)
	return true
}

// remaining returns the seconds left of a job, renewing an estimate that it has outlived.
func remaining(estimate, elapsed float64) float64 {
	if elapsed >= estimate {
		estimate *= math.Pow(1+renewal, math.Floor(math.Log(elapsed/estimate)/math.Log1p(renewal))+1)
	}
	return max(estimate-elapsed, 1)
}
