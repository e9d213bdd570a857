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

// work is how far a job has got over all its stretches, in seconds of its ideal time.
type work struct {
	First *float64 `json:"first,omitempty"` // its first start, if that was seen
	Start float64  `json:"start,omitempty"` // of this stretch
	// It had got as far as Done at Since, and goes on at Pace.
	Done  float64 `json:"done,omitempty"`
	Since float64 `json:"since,omitempty"`
	Pace  float64 `json:"pace,omitempty"`
}

func (w *work) done(now float64) float64 { return w.Done + w.Pace*max(now-w.Since, 0) }

func (w *work) follow(run *env.Run, startKnown bool, now float64) {
	r := run.Job
	if w.Pace == 0 || w.Start != run.Start {
		w.Start, w.Done, w.Since = run.Start, r.Progress.Done, run.Start+r.Pause()
	} else {
		w.Done, w.Since = w.done(now), max(w.Since, now)
	}
	w.Pace = run.Pace()
	if r.Progress.Stops == 0 && startKnown {
		w.First = new(run.Start)
	}
}

// measure gives a job that gave no work, and has left, the time for which it held
// its GPUs, if its start was seen. One that was stopped may have had several kinds,
// and gets its work at ideal speed, without its restarts.
func (j *job) measure(nodes []api.Node, how Departure) {
	r := &j.Request
	switch done := j.Work.done(j.End); {
	case givesWork(r):
		return
	case j.Stops > 0 && done > env.Tolerance:
		r.Start, r.Duration, r.MeasuredOn = j.Work.First, done, ""
	case j.Stops == 0 && j.StartKnown && j.End > *j.Start:
		r.Start, r.Duration, r.MeasuredOn = j.Start, j.End-*j.Start, typeOf(j.On[0], nodes)
		if least, most := r.Sizes(); least < most { // a duration is stated for one size
			r.MinGPUs, r.GPUs, r.MaxGPUs = least, len(j.On), most
		}
	default:
		return
	}
	r.Steps, r.Gradients, r.RunTimes, r.WorkUnknown = 0, 0, nil, false
	if how.Unfinished || len(j.On) == 0 {
		r.Outcome = api.Running
	} else if how.Withdrawn {
		r.Outcome = api.Withdrawn
	}
}

// typeOf is empty if the GPU's node is gone.
func typeOf(gpu string, nodes []api.Node) string {
	node := gpu[:max(strings.LastIndexByte(gpu, ':'), 0)]
	if i := slices.IndexFunc(nodes, func(n api.Node) bool { return n.Name == node }); i >= 0 {
		return nodes[i].Type
	}
	return ""
}
