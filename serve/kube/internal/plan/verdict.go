package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/kube/internal/inventory"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// A Verdict is a decision in terms of pods. A start that must wait for others to leave is a wait.
type Verdict struct {
	api.Decision
	Job *workload.Job
	// Placements has, for a start, an entry for each of the job's pods.
	Placements []Placement
	// Past is, for a stop, what the job has behind it then.
	Past workload.Past
	// Stuck is set where the wait will not end unless someone changes something.
	Stuck bool
	// HandOver, if not empty, is why the waiting job is to be left to kube-scheduler.
	HandOver string
}

// A Placement is where one pod is to go.
type Placement struct {
	workload.Placement
	Stack inventory.Stack
}

// Verdicts translates the decisions that need a change, or a word to some pod.
func (v *View) Verdicts(decisions []api.Decision) (verdicts []Verdict, err error) {
	progress := map[string]env.Progress{} // a stop is followed by a start or a wait, which counts its work too
	for _, d := range decisions {
		progress[d.Job] = d.Progress
	}
	for _, d := range decisions {
		job := v.queue[d.Job]
		if running := v.books.stoppable[d.Job]; running != nil && d.Action == api.Stop {
			verdicts = append(verdicts, Verdict{Decision: d, Job: running, Past: v.books.stop(running, progress[d.Job])})
		}
		if job == nil || job.standIn || d.Action == api.Stop {
			continue
		}
		verdict := Verdict{Decision: d, Job: job.Job, Stuck: job.stuck}
		switch {
		case d.Action == api.Start && len(d.After) > 0:
			verdict.Action, verdict.Cause = api.Wait, api.Blocked
			verdict.Reason = "it starts once the stopped pods of " + strings.Join(d.After, ", ") + " have left"
		case d.Action == api.Start:
			verdict.Placements, err = v.books.placements(job.Job, d.On)
			if err != nil {
				return nil, fmt.Errorf("job %s: %w", d.Job, err)
			}
		}
		verdicts = append(verdicts, verdict)
	}
	v.handOver(verdicts)
	return verdicts, nil
}

// stop takes note of a job that is to be stopped, and returns its past.
func (b *books) stop(job *workload.Job, progress env.Progress) workload.Past {
	owner := job.Pods[0].Owner
	b.absent[job.Name] = absentee{job.Pods, b.now}
	past, stopped := workload.PastOf(owner)
	if !stopped {
		past = workload.Past{UID: owner.UID, Start: workload.Seconds(b.sightings[job.Name].start)}
	}
	past.Progress = progress
	return past
}

// placements deals the GPUs that the policy chose to the job's groups, as env does: each node gets the
// largest that fit. A group that is smaller than it counted as leaves some, which the next round finds free.
func (b *books) placements(job *workload.Job, on []string) ([]Placement, error) {
	gpus, err := b.cluster.ParseGPUs(on)
	if err != nil {
		return nil, err
	}
	slices.Sort(gpus)
	size := func(group []*workload.Pod) int { return cmp.Or(job.PodGPUs, group[0].GPUs) }
	groups := slices.SortedStableFunc(slices.Values(job.Groups), func(a, b []*workload.Pod) int { return size(b) - size(a) })
	placements := make([]Placement, len(job.Pods))
	for len(gpus) > 0 {
		number := b.cluster.NodeOf(gpus[0])
		i := slices.IndexFunc(groups, func(group []*workload.Pod) bool {
			return size(group) <= len(gpus) && b.cluster.NodeOf(gpus[size(group)-1]) == number
		})
		if i < 0 {
			return nil, fmt.Errorf("%v are not the GPUs of whole pods", on)
		}
		n, own := b.nodes[number], gpus
		for _, pod := range groups[i] {
			placement := workload.Placement{Node: n.Name, Decided: b.now}
			for _, g := range own[:pod.GPUs] {
				placement.Cards = append(placement.Cards, n.Cards[int(g)-n.firstGPU].ID)
			}
			placements[slices.Index(job.Pods, pod)], own = Placement{placement, n.Stack}, own[pod.GPUs:]
			n.residents = append(n.residents, pod)
		}
		gpus, groups = gpus[size(groups[i]):], slices.Delete(groups, i, i+1)
	}
	return placements, nil
}
