package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// A candidate is a job that some nodes could hold.
type candidate struct {
	*workload.Job
	nodes []*node
}

// admit finds the nodes that could hold a job once their GPU pods have ended.
// The error says why they are not enough.
func (b *books) admit(job *workload.Job) (*candidate, error) {
	c, limited := &candidate{Job: job}, job.Job
	causes := map[string]int{}
	for _, n := range b.nodes {
		if cause := barred(job, n); cause != "" {
			causes[cause]++
			continue
		}
		c.nodes, limited.Nodes = append(c.nodes, n), append(limited.Nodes, n.Name)
		job.Exclusive = job.Exclusive || !n.shareable()
	}
	if len(c.nodes) == 0 {
		return nil, fmt.Errorf("none of the %d GPU nodes can take it%s", len(b.nodes), tally(causes))
	}
	if _, err := b.cluster.Ideal(limited); err != nil {
		return nil, fmt.Errorf("%w%s", err, tally(causes))
	}
	return c, nil
}

func barred(job *workload.Job, n *node) string {
	for _, pod := range job.Pods {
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

// cramped reports whether the node has GPUs for one of the job's pods, and too
// little of something else. Policies know only of GPUs, so they must not be
// offered it. A node that lacks GPUs too stays on offer, for the starvation
// guard to reserve.
func (c *candidate) cramped(n *node) bool {
	lacks := slices.ContainsFunc(c.Pods, func(pod *workload.Pod) bool { return lacking(n.free, pod) != "" })
	return lacks && (!c.Exclusive || len(n.idle()) >= c.PodGPUs)
}

// offer returns the job as the policy may place it now, or false if it cannot.
func (b *books) offer(c *candidate) (env.Job, bool) {
	job := c.Job.Job
	for _, n := range c.nodes {
		if !c.cramped(n) {
			job.Nodes = append(job.Nodes, n.Name)
		}
	}
	switch len(job.Nodes) {
	case 0:
		return job, false
	case len(b.nodes):
		job.Nodes = nil
		return job, true
	}
	_, err := b.cluster.Ideal(job)
	return job, err == nil
}

// drainForOverdue is the starvation guard for CPU and memory. It closes nodes
// for the oldest overdue job that only those keep from starting.
func (b *books) drainForOverdue(class []*candidate) {
	for _, c := range class {
		if b.Rules.MaxWait == 0 || c.Submit+b.Rules.MaxWait > workload.Seconds(b.now) {
			return
		}
		cramped := slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return !c.cramped(n) })
		if len(cramped) > 0 && b.spread(c, c.nodes) == nil {
			for _, n := range cramped[:min(len(cramped), len(c.Pods))] {
				n.close()
			}
			return
		}
	}
}

// seatsOn deals the GPUs that a policy chose to the job's pods. It returns nil
// if a node has too little of something else for its share of them.
func (b *books) seatsOn(c *candidate, on []string) []seat {
	gpus, err := b.cluster.ParseGPUs(on)
	if err != nil || len(gpus) != c.GPUs {
		return nil
	}
	slices.Sort(gpus)
	left := map[*node]workload.Resources{}
	var seats []seat
	for i, pod := range c.Pods {
		own := gpus[i*c.PodGPUs:][:pod.GPUs]
		s := seat{node: b.nodes[b.cluster.NodeOf(own[0])]}
		for _, g := range own {
			s.cards = append(s.cards, int(g)-s.node.firstGPU)
		}
		if left[s.node] == nil {
			left[s.node] = maps.Clone(s.node.free)
		}
		if lacking(left[s.node], pod) != "" {
			return nil
		}
		charge(left[s.node], pod)
		seats = append(seats, s)
	}
	return seats
}

// spread seats the job's pods on idle GPUs of the nodes, as many on each as its
// CPU and memory allow. It returns nil if they do not all fit.
func (b *books) spread(c *candidate, nodes []*node) (seats []seat) {
	for _, n := range nodes {
		if len(seats) == len(c.Pods) || lacking(n.free, c.Pods[len(seats)]) != "" {
			continue
		}
		left, idle := maps.Clone(n.free), n.idle()
		for _, pod := range c.Pods[len(seats):] {
			if len(idle) < pod.GPUs || lacking(left, pod) != "" || n.Memory > 0 && c.Memory > n.Memory {
				break
			}
			charge(left, pod)
			seats, idle = append(seats, seat{n, idle[:pod.GPUs]}), idle[pod.GPUs:]
		}
	}
	if len(seats) < len(c.Pods) {
		return nil
	}
	return seats
}
