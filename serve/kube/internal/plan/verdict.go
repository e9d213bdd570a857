package plan

import (
	"fmt"
	"slices"

	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/kube/internal/inventory"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// A Verdict is a decision in terms of pods.
type Verdict struct {
	api.Decision
	Job *workload.Job
	// Placements has, for a start, an entry for each of the job's pods.
	Placements []Placement
	// Stuck is set where the wait will not end unless someone changes something.
	Stuck bool
}

// A Placement is where one pod is to go.
type Placement struct {
	workload.Placement
	Stack inventory.Stack
}

// Verdicts translates decisions on the view's waiting jobs.
func (v *View) Verdicts(decisions []api.Decision) (verdicts []Verdict, err error) {
	for _, d := range decisions {
		job := v.queue[d.Job]
		verdict := Verdict{Decision: d, Job: job.Job, Stuck: job.stuck}
		if d.Action == api.Start {
			verdict.Placements, err = v.books.placements(job.Job, d.On)
			if err != nil {
				return nil, fmt.Errorf("job %s: %w", d.Job, err)
			}
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts, nil
}

// placements deals the GPUs that the policy chose to the job's pods. A group that
// is smaller than it counted as leaves some, which the next round finds free.
func (b *books) placements(job *workload.Job, on []string) ([]Placement, error) {
	gpus, err := b.cluster.ParseGPUs(on)
	if err != nil {
		return nil, err
	}
	slices.Sort(gpus)
	placements := make([]Placement, len(job.Pods))
	for i, group := range job.Groups {
		own := gpus[i*job.PodGPUs:]
		n := b.nodes[b.cluster.NodeOf(own[0])]
		for _, pod := range group {
			placement := workload.Placement{Node: n.Name, Decided: b.now}
			for _, g := range own[:pod.GPUs] {
				placement.Cards = append(placement.Cards, n.Cards[int(g)-n.firstGPU].ID)
			}
			placements[slices.Index(job.Pods, pod)], own = Placement{placement, n.Stack}, own[pod.GPUs:]
		}
	}
	return placements, nil
}
