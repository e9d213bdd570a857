package core

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"

	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/journal"
	"github.com/roost/roost/serve/internal/shadow"
)

// Past returns what a replay needs: the jobs that wait or run, and at most twice so many as
// most of those that have left. It holds up a round only while it copies the former.
func (c *Core) Past(most int) (shadow.Past, error) {
	c.mu.Lock()
	v := &c.view
	if v.Since == nil || len(v.machines) == 0 {
		c.mu.Unlock()
		return shadow.Past{}, nil
	}
	p := shadow.Past{From: max(*v.Since, v.Now-shadow.Window), To: v.Now}
	p.Machines = v.machines.between(p.From, p.To)
	live, epoch, allowed := v.copyJobs(), v.Epoch, maps.Clone(v.pools.byKey)
	written := c.journal.Append(journal.Batch{})
	c.mu.Unlock()
	if err := written(); err != nil {
		return p, err
	}

	types := make(map[string]string, len(p.Machines))
	for _, m := range p.Machines {
		types[m.Name] = m.Type
	}
	first := true
	whole, err := c.journal.EachPast(func(stored []byte) error {
		var j job
		if err := json.Unmarshal(stored, &j); err != nil {
			return err
		}
		if again := live[j.Job.Job]; j.Epoch != epoch || again != nil && again.Submit == j.Submit || j.Submit > p.To {
			return nil // of another clock, or it has left since the copy was made
		}
		if first || j.End > p.From {
			p.Jobs, first = append(p.Jobs, j.seen(p.To, types, allowed)), false
		}
		if len(p.Jobs) > 2*most {
			for _, dropped := range p.Jobs[:most] {
				p.From = max(p.From, min(dropped.End, p.To))
			}
			p.Jobs = slices.Delete(p.Jobs, 0, most)
		}
		return nil
	})
	if !whole && len(p.Jobs) > 0 { // the log has dropped jobs that left before this one
		p.From = max(p.From, min(p.Jobs[0].End, p.To))
	}
	for _, name := range slices.Sorted(maps.Keys(live)) {
		p.Jobs = append(p.Jobs, live[name].seen(p.To, types, allowed))
	}
	return p, err
}

// seen describes the job for a replay. types are those of the nodes.
func (j *job) seen(now float64, types map[string]string, allowed map[string]*pool) shadow.Job {
	s := shadow.Job{
		Spec: j.Request, Ready: max(j.Submit, cmp.Or(j.Ready, j.Submit)), Start: math.Inf(1), End: math.Inf(1), Held: j.Held, On: j.On,
		Blocked: j.Decision != nil && j.Decision.Cause == api.Blocked, Completed: j.Status == api.Ended,
	}
	if j.Status == api.Ended || j.Status == api.Withdrawn {
		s.End = j.End
		if !j.Measured {
			s.Spec, _ = j.measured(j.End, types[j.node()])
		}
	}
	if j.Start != nil {
		s.Held += max(min(s.End, now)-*j.Start, 0)
	}
	if first := j.firstStart(); first != nil {
		s.Start = *first
	}
	if j.Stops == 0 && j.First != nil { // it began again, and the run that it lost was no wait
		s.Ready = max(s.Ready, j.Requeued)
	}
	if s.Blocked && s.Start <= now { // it started before a round saw that it could
		s.Ready = s.Start
	}
	s.Ready = min(s.Ready, s.Start, now)

	if j.Pool != "" {
		s.Spec.Nodes = shadow.NodesOf(j.On)
		if p := allowed[j.Pool]; p != nil && !slices.ContainsFunc(s.Spec.Nodes, func(node string) bool { return !slices.Contains(p.nodes, node) }) {
			s.Spec.Nodes = p.nodes
		} else if p != nil {
			s.Spec.Nodes = append(s.Spec.Nodes, p.nodes...)
		}
	}
	return s
}

// Shadow reports whether the latest round was not acted on.
func (c *Core) Shadow() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.view.Totals.Shadow
}

// Publish shows a replay in the stream, the metrics and [Core.Replay].
func (c *Core) Publish(r *api.Replay) error {
	return c.write(func(e *edit) {
		c.replay.Store(r)
		e.emit(api.EventReplay, r)
	})
}

// Replay returns the latest that was published, or nil.
func (c *Core) Replay() *api.Replay { return c.replay.Load() }
