package decide

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
)

// Leavers are jobs that still hold GPUs which a state counts as free. The zero value has none.
type Leavers struct {
	names         map[string]bool
	byGPU, byNode map[string][]string
}

// Leaving returns the jobs that earlier answers stopped. An error names the field at fault.
func Leaving(snapshot *env.Snapshot, stopping []api.Stopping) (*Leavers, error) {
	l := new(Leavers)
	if len(stopping) == 0 {
		return l, nil
	}
	sizes := make(map[string]int, len(snapshot.Nodes))
	for _, node := range snapshot.Nodes {
		sizes[node.Name] = node.GPUs
	}
	for i, job := range stopping {
		for _, gpu := range job.On {
			node := nodeOf(gpu)
			index, _ := strconv.Atoi(strings.TrimPrefix(gpu, node+":"))
			if index < 0 || index >= sizes[node] || gpu != node+":"+strconv.Itoa(index) {
				return nil, fmt.Errorf("stopping[%d].on: %.100q is not a GPU of the cluster", i, gpu)
			}
		}
		l.add(job.Job, job.On)
	}
	return l, nil
}

func nodeOf(gpu string) string { return gpu[:max(strings.LastIndexByte(gpu, ':'), 0)] }

func (l *Leavers) add(job string, on []string) {
	if l.names == nil {
		l.names, l.byGPU, l.byNode = map[string]bool{}, map[string][]string{}, map[string][]string{}
	}
	l.names[job] = true
	for _, gpu := range on {
		l.byGPU[gpu] = append(l.byGPU[gpu], job)
		if node := nodeOf(gpu); !slices.Contains(l.byNode[node], job) {
			l.byNode[node] = append(l.byNode[node], job)
		}
	}
}

// before adds to some names the leavers that a start must wait for: the job itself, those on
// its GPUs and, if it needs CPUs or the like, all on its nodes.
func (l *Leavers) before(names []string, job *env.Job, on []string) []string {
	if l.names[job.Name] {
		names = append(names, job.Name)
	}
	last := ""
	for _, gpu := range on {
		if len(job.Resources) == 0 {
			names = append(names, l.byGPU[gpu]...)
		} else if node := nodeOf(gpu); node != last {
			names, last = append(names, l.byNode[node]...), node
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Hold has an answer's starts wait for the leavers too.
func (l *Leavers) Hold(answer *api.Answer) {
	if len(l.names) == 0 {
		return
	}
	jobs := map[string]*env.Job{}
	for run := range answer.State.Running() {
		jobs[run.Job.Name] = &run.Job.Job
	}
	for i := range answer.Decisions {
		if d := &answer.Decisions[i]; d.Action == api.Start {
			d.After = l.before(d.After, jobs[d.Job], d.On)
		}
	}
}
