package core

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/journal"
)

// Trace returns the jobs that the log holds, the latest of each name, in order
// of submission. It leaves out those whose work was neither given nor measured.
func (c *Core) Trace() ([]env.Job, error) {
	byName := map[string]env.Job{}
	c.mu.Lock()
	for name, j := range c.view.jobs {
		byName[name] = j.Request
	}
	written := c.journal.Append(journal.Batch{})
	c.mu.Unlock()
	err := cmp.Or(written(), c.journal.EachPast(func(stored []byte) error {
		var past struct{ Request env.Job }
		err := json.Unmarshal(stored, &past)
		if _, live := byName[past.Request.Name]; !live {
			byName[past.Request.Name] = past.Request
		}
		return err
	}))
	jobs := slices.SortedFunc(maps.Values(byName), func(a, b env.Job) int {
		return cmp.Or(cmp.Compare(a.Submit, b.Submit), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return slices.DeleteFunc(jobs, func(job env.Job) bool { return !givesWork(&job) }), err
}

func givesWork(job *env.Job) bool {
	return !job.WorkUnknown && (job.Steps > 0 || job.Duration > 0 || len(job.RunTimes) > 0)
}

// measure gives a job that gave no work, and has left, the time for which it held
// its GPUs, if its start was seen.
func (j *job) measure(nodes []api.Node, how Departure) {
	r := &j.Request
	if givesWork(r) || !j.StartKnown || j.End <= *j.Start {
		return
	}
	r.Steps, r.Gradients, r.RunTimes, r.WorkUnknown = 0, 0, nil, false
	r.Start, r.Duration, r.MeasuredOn = j.Start, j.End-*j.Start, ""
	if least, most := r.Sizes(); least < most { // a duration is stated for one size
		r.MinGPUs, r.GPUs, r.MaxGPUs = least, len(j.On), most
	}
	if how.Unfinished {
		r.Outcome = api.Running
	} else if how.Withdrawn {
		r.Outcome = api.Withdrawn
	}
	node := j.On[0][:max(strings.LastIndexByte(j.On[0], ':'), 0)]
	if i := slices.IndexFunc(nodes, func(n api.Node) bool { return n.Name == node }); i >= 0 {
		r.MeasuredOn = nodes[i].Type
	}
}
