package core

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/journal"
	"github.com/roost/roost/serve/internal/shadow"
)

// Trace returns the jobs that the log holds, the latest of each name, in order of submission.
// No run time in it is an estimate: each was measured, or else declared in a request.
func (c *Core) Trace() ([]env.Job, error) {
	c.mu.Lock()
	live, now, types := c.view.copyJobs(), c.view.Now, make(map[string]string, len(c.view.nodes))
	for _, node := range c.view.nodes {
		types[node.Name] = node.Type
	}
	written := c.journal.Append(journal.Batch{})
	c.mu.Unlock()
	if err := written(); err != nil {
		return nil, err
	}

	byName := map[string]env.Job{}
	add := func(j *job) {
		request := j.Request
		if request.Validate() != nil { // a running job's pods need not be as it says
			request.PodGPUs, request.PodSizes = 0, nil
		}
		if (j.Measured || j.declares()) && request.Validate() == nil { // or no reader would take the rest
			byName[request.Name] = request
		}
	}
	_, err := c.journal.EachPast(func(stored []byte) error {
		var j job
		err := json.Unmarshal(stored, &j)
		add(&j)
		return err
	})
	for _, j := range live {
		if j.Status == api.Running {
			j.measure(Departure{At: now, Unfinished: true}, types[j.node()])
		}
		add(j)
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b env.Job) int {
		return cmp.Or(cmp.Compare(a.Submit, b.Submit), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	}), err
}

func givesWork(job *env.Job) bool {
	return !job.WorkUnknown && (job.Steps > 0 || job.Duration > 0 || len(job.RunTimes) > 0)
}

// declares reports whether the trace takes the job's word for its work. Where the server
// watches the cluster itself, it measures every job.
func (j *job) declares() bool { return !j.Observed && givesWork(&j.Request) }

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

// measure gives a job that declares no work its real start, run time and outcome, if its start was seen.
func (j *job) measure(how Departure, gpuType string) {
	measured, ran := j.measured(how.At, gpuType)
	if j.declares() || !ran || j.Stops == 0 && !j.StartKnown {
		return
	}
	if how.Unfinished || len(j.On) == 0 {
		measured.Outcome = api.Running
	} else if how.Withdrawn {
		measured.Outcome = api.Withdrawn
	}
	j.Request, j.Measured = measured, true
}

// measured returns the job with the time for which it held its GPUs until an end, or false if it
// held none. One that was stopped may have had several kinds. Where its progress was followed, it
// gets its work at ideal speed, without its restarts.
func (j *job) measured(end float64, gpuType string) (r env.Job, ran bool) {
	r = j.Request
	held := j.Held
	if j.Start != nil {
		held = toMilliseconds(held + max(end-*j.Start, 0))
	}
	switch done := j.Work.done(end); {
	case j.Stops > 0 && done > env.Tolerance:
		r.Start, r.Duration, r.MeasuredOn = j.Work.First, done, ""
	case held > 0:
		r.Start, r.Duration, r.MeasuredOn = j.firstStart(), held, gpuType
		if least, most := r.Sizes(); least < most && len(j.On) > 0 { // a duration is stated for one size
			r.MinGPUs, r.GPUs, r.MaxGPUs = least, len(j.On), most
		}
	default:
		return r, false
	}
	r.Steps, r.Gradients, r.RunTimes, r.WorkUnknown = 0, 0, nil, false
	return r, true
}

// node returns one that the job is on, or "".
func (j *job) node() string {
	if len(j.On) == 0 {
		return ""
	}
	return shadow.NodesOf(j.On[:1])[0]
}
