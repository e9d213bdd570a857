package plan

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// describeRunning turns pods that hold cards into running jobs. The GPUs of those
// that policies cannot be told about are blocked instead. The gangs are as [census.others].
func (b *books) describeRunning(pods []*workload.Pod, gangs map[string][]*workload.Pod) {
	holders := slices.DeleteFunc(slices.Clone(pods), func(pod *workload.Pod) bool {
		n := b.holds[pod].node
		return n == nil || !n.Open() && leftBehind(pod, gangs[pod.JobName()])
	})
	for _, group := range workload.ByJob(holders) {
		job := workload.NewJob(group, b.Profile, b.UsualDuration)
		seen := b.sight(job, true)
		running, nodes := b.asRunning(job, seen.start)
		if running.Restart != nil && b.mayStop(job) {
			b.stoppable[job.Name] = job
			if allowed := b.allowed(group); len(allowed.causes) > 0 { // it may be moved
				running.Nodes = append(slices.Clone(allowed.nodes), nodes[0].Name)
			}
		} else {
			running.Restart = nil
		}
		if b.accepts(running, nodes) {
			b.addRunning(running, job.Pods)
			continue
		}
		for _, pod := range group {
			b.holds[pod].block()
		}
	}
}

// leftBehind reports whether a pod was told to go while its gang goes on. On a lost node no kubelet ever confirms that.
func leftBehind(pod *workload.Pod, gang []*workload.Pod) bool {
	return deleted(pod) && slices.ContainsFunc(gang, func(other *workload.Pod) bool { return !deleted(other) })
}

func deleted(pod *workload.Pod) bool { return pod.DeletionTimestamp != nil }

// asRunning describes a job whose pods hold cards, but for its resources, and its nodes.
// Its start is zero if none of them is bound.
func (b *books) asRunning(job *workload.Job, start time.Time) (running env.RunningJob, nodes []env.Node) {
	running.Job = job.Job
	running.Resources = nil
	for _, pod := range job.Pods {
		h := b.holds[pod]
		running.On = append(running.On, h.gpuNames()...)
		running.Exclusive = running.Exclusive || !h.node.shareable()
		if !slices.ContainsFunc(nodes, func(n env.Node) bool { return n.Name == h.node.Name }) {
			nodes = append(nodes, h.node.Describe())
		}
		running.Mixed = running.Mixed || h.node.Type != nodes[0].Type
	}
	if !start.IsZero() {
		pause := 0.0
		if job.Restart != nil && job.Progress.Stops > 0 {
			pause = float64(*job.Restart)
		}
		const instant = 1e-6 // seconds; with none at all, its work would be taken as what remains
		running.Start, running.Elapsed = new(workload.Seconds(start)), max(b.now.Sub(start).Seconds()-pause, instant)
	}
	// The size of its pods decides for which type a duration is stated, so it stays if it can.
	if len(running.On) != job.GPUs || running.Mixed {
		running.GPUs, running.PodGPUs, running.PodSizes = len(running.On), 0, nil
	}
	if !job.WorkUnknown { // stated for its own type, its work is the same on its nodes alone as in the cluster
		running.Duration = b.drained.RunTime(running.Job, nodes[0].Type)
		running.Steps, running.MeasuredOn = 0, nodes[0].Type
	}
	return running, nodes
}

// accepts reports whether a snapshot could hold the job, on its nodes and beside
// whatever shares its GPUs. One that it could not would fail the whole round.
func (b *books) accepts(running env.RunningJob, nodes []env.Node) bool {
	trial := env.Snapshot{Nodes: nodes, Running: []env.RunningJob{running}}
	var partners []int
	for _, gpu := range running.On {
		partners = append(partners, b.tenants[gpu]...)
	}
	for _, i := range slices.Compact(slices.Sorted(slices.Values(partners))) {
		trial.Running = append(trial.Running, b.running[i])
	}
	_, err := env.Restore(trial, b.Profile, env.Rules{})
	return err == nil
}

// addRunning adds a job to the running ones, with its resources. A snapshot gives
// all of a job's pods the same, so they get the least that they hold on any node.
// The rest stays off its node, and so what is free is exact.
func (b *books) addRunning(running env.RunningJob, pods []*workload.Pod) {
	byNode := map[*node][]*workload.Pod{}
	for _, pod := range pods {
		byNode[b.holds[pod].node] = append(byNode[b.holds[pod].node], pod)
	}
	counts := map[*node]int64{} // of pods, as env counts them
	each := workload.Resources{}
	for n, own := range byNode {
		gpus := 0
		for _, pod := range own {
			gpus += len(b.holds[pod].cards)
		}
		counts[n] = int64(max(gpus/max(running.PodGPUs, 1), 1))
		_, requests := workload.Sum(own)
		for _, name := range b.asked {
			if least, seen := each[name]; !seen || requests[name]/counts[n] < least {
				each[name] = requests[name] / counts[n]
			}
		}
	}
	maps.DeleteFunc(each, func(_ corev1.ResourceName, amount int64) bool { return amount <= 0 })
	for n, count := range counts {
		for name, amount := range each {
			n.described[name] += amount * count
		}
	}
	running.Resources = each.Units()
	for _, gpu := range running.On {
		b.tenants[gpu] = append(b.tenants[gpu], len(b.running))
	}
	b.running = append(b.running, running)
}
