package core

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/journal"
)

// Journal returns the log, from which to read events.
func (c *Core) Journal() *journal.Journal { return c.journal }

// State returns the current state as an event, with the seq of the last event
// that it includes. That event is durable.
func (c *Core) State(gap bool) (event []byte, seq uint64, err error) {
	header, state := api.Header{Type: api.EventState}, api.State{Gap: gap, Policy: c.policy(false), Replay: c.Replay()}
	err = c.write(func(e *edit) {
		v := &c.view
		header.Seq, header.Time, header.Now = c.seq, e.time, v.Now
		state.Nodes, state.Totals, state.Jobs = v.nodes, v.Totals, make([]api.Job, 0, len(v.jobs))
		for _, j := range v.jobs {
			state.Jobs = append(state.Jobs, j.row(v.Now))
		}
	})
	if err != nil {
		return nil, 0, err
	}
	slices.SortFunc(state.Jobs, func(a, b api.Job) int { return cmp.Or(cmp.Compare(a.Submit, b.Submit), cmp.Compare(a.Job, b.Job)) })
	event, err = appendEvent(nil, &header, state)
	return event, header.Seq, err
}

// Job returns what is known of the latest job of a name, or nil.
func (c *Core) Job(name string) (*api.JobReport, error) {
	var found job
	c.mu.Lock()
	live, now := c.view.jobs[name], c.view.Now
	if live != nil {
		found = *live
	}
	c.mu.Unlock()
	if live == nil {
		stored, err := c.journal.Past(name)
		if stored == nil {
			return nil, err
		}
		if err := json.Unmarshal(stored, &found); err != nil {
			return nil, err
		}
	}
	found.Job = found.row(now)
	return &found.JobReport, nil
}

// Now returns the time of the latest round.
func (c *Core) Now() float64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.view.Now
}

// Missing returns the jobs that waited or ran in the last round, and that the snapshot lacks.
func (c *Core) Missing(s *env.Snapshot) (jobs []string) {
	present := make(map[string]bool, len(s.Running)+len(s.Pending))
	for i := range s.Running {
		present[s.Running[i].Name] = true
	}
	for i := range s.Pending {
		present[s.Pending[i].Name] = true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.view.jobs {
		if !present[name] {
			jobs = append(jobs, name)
		}
	}
	return jobs
}
