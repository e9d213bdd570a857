package core

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/env"
)

// leastWork is the least that a job's work or its estimate counts as, in
// seconds. Clusters report times in whole seconds, so a ratio of less is noise.
const leastWork = 1

// A meter measures the work that running jobs really do, from round to round. It
// is in memory only.
type meter struct {
	readings map[string]reading // by job
	at       float64            // the time of the readings
	answered env.History        // of the round that took them
}

// A reading is one job's. Work is in seconds that it would take with its GPUs to itself.
type reading struct {
	submit         float64 // tells it from a later job of the same name
	gpuType        string  // for which the work is stated
	estimate, done float64
	speed          float64 // work a second: below 1 while it shares its GPUs
}

// update takes readings at the end of a round. A job is measured from its start,
// or from when a snapshot says how long it has run. Of any other, the first
// estimate is unknown.
func (m *meter) update(r *Round) {
	if r.State == nil {
		return
	}
	elapsed := make(map[string]float64, len(r.Snapshot.Running))
	for i := range r.Snapshot.Running {
		elapsed[r.Snapshot.Running[i].Name] = r.Snapshot.Running[i].Elapsed
	}
	now, readings := r.Snapshot.Now, make(map[string]reading, r.State.Active())
	var gpus []env.GPU
	for run := range r.State.Running() {
		name, gpuType := run.Job.Name, r.State.Cluster().TypeName(run.Type)
		seconds, ranBefore := elapsed[name]
		job, measured := m.readings[name]
		switch {
		case ranBefore && measured && job.submit == run.Job.Submit && job.gpuType == gpuType:
			job.done += job.speed * (now - m.at)
		case seconds > 0, !ranBefore && !r.Shadow:
			gpus = r.State.AppendGPUs(gpus[:0], run)
			job = reading{submit: run.Job.Submit, gpuType: gpuType, estimate: run.Job.RunTimeOn(gpus), done: seconds}
		default:
			continue
		}
		job.speed = run.Speed()
		readings[name] = job
	}
	*m = meter{readings, now, *r.State.History()}
}

// continues reports whether a history is that of the last round's answer. One
// that differs comes from a source that keeps its own, as the gym does in a
// replay, and has been told of its ends there.
func (m *meter) continues(h *env.History) bool {
	last := &m.answered
	return h != nil && h.Jobs == last.Jobs && h.Typical == last.Typical && h.LastEnd == last.LastEnd && h.EstimateError == last.EstimateError
}

// WithEnds returns the snapshot's history, told of each job that has ended since
// the last round: its true work over its estimate. The snapshot and the
// departures are as in [Round]. It changes nothing, so a round that fails can be
// tried again.
func (c *Core) WithEnds(s *env.Snapshot, departures map[string]Departure) *env.History {
	c.mu.Lock()
	m := c.meter // an update replaces its map
	c.mu.Unlock()
	if !m.continues(s.History) || s.Now < m.at {
		return s.History
	}
	type end struct{ at, ratio float64 }
	var ends []end
	present := submits(s)
	for name, job := range m.readings {
		if submit, found := present[name]; found && submit == job.submit {
			continue
		}
		how, told := departures[name]
		if !told {
			how.At = s.Now
		}
		if !how.Withdrawn {
			ends = append(ends, end{how.At, job.ratio(how.At - m.at)})
		}
	}
	slices.SortFunc(ends, func(a, b end) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.ratio, b.ratio)) })
	history := *s.History
	for _, e := range ends {
		history.Ended(e.ratio)
		history.LastEnd = max(history.LastEnd, e.at)
	}
	return &history
}

// ratio returns the job's work over its estimate, if it ended so long after the reading.
func (r reading) ratio(after float64) float64 {
	work := r.done + r.speed*after
	if math.Abs(work-r.estimate) <= env.Tolerance {
		return 1 // exactly, as policies tell estimates that are never wrong from the rest
	}
	return max(work, leastWork) / max(r.estimate, leastWork)
}

// Missing returns the jobs that waited or ran in the last round, and that the snapshot lacks.
func (c *Core) Missing(s *env.Snapshot) (jobs []string) {
	present := submits(s)
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.view.jobs {
		if _, found := present[name]; !found {
			jobs = append(jobs, name)
		}
	}
	return jobs
}

// submits returns when each of the snapshot's jobs was submitted, by name.
func submits(s *env.Snapshot) map[string]float64 {
	times := make(map[string]float64, len(s.Running)+len(s.Pending))
	for i := range s.Running {
		times[s.Running[i].Name] = s.Running[i].Submit
	}
	for i := range s.Pending {
		times[s.Pending[i].Name] = s.Pending[i].Submit
	}
	return times
}
