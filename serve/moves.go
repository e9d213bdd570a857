package serve

import (
	"fmt"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
)

// A move is the decisions of an answer that a gym takes as one action.
type move struct {
	api.Decision          // a start, a reslice, or the last of the stops
	stops        []string // by name
}

// movesOf joins the stops for one job to each other, and to its start if that follows.
// Between two actions the gym's guard could take the GPUs.
func movesOf(answer *api.Answer) (moves []move) {
	for _, d := range slices.Concat(answer.Reslices, answer.Decisions) {
		if d.Action == api.Wait {
			continue
		}
		m := move{Decision: d}
		if n := len(moves); n > 0 && moves[n-1].leadsTo(&d) {
			m.stops, moves = moves[n-1].stops, moves[:n-1]
		}
		if d.Action == api.Stop {
			m.stops = append(m.stops, d.Job)
		}
		moves = append(moves, m)
	}
	return moves
}

func (m *move) leadsTo(d *api.Decision) bool {
	if m.Action != api.Stop {
		return false
	}
	if d.Action == api.Stop {
		return d.For == m.For
	}
	return d.Job == m.For && d.Source != env.SourceGuard
}

// action does not apply if a start's job is not waiting in this turn, or a reslice's not running.
func (m *move) action(s *env.State) (a env.Action, applies bool, err error) {
	for _, name := range m.stops {
		run := runOf(s, name)
		if run == nil {
			return a, false, fmt.Errorf("the server stopped job %q, which is not running", name)
		}
		a.Stops = append(a.Stops, run.Job)
	}
	if m.Action == api.Stop {
		a.Kind = env.Stop
		return a, true, nil
	}
	a.On, err = s.Cluster().ParseGPUs(m.On)
	if err != nil || len(a.On) == 0 {
		return a, false, fmt.Errorf("the server put job %q on %q, which are not GPUs of the cluster", m.Job, m.On)
	}
	a.Kind, a.Share = env.Start, m.Share
	named := func(r *env.Request) bool { return r.Name == m.Job }
	if m.Action == api.Reslice {
		for run := range s.Tenants(a.On[0]) {
			if named(run.Job) {
				a.Kind, a.Job = env.Reslice, run.Job
			}
		}
	} else if i := slices.IndexFunc(a.Stops, named); i >= 0 {
		a.Job = a.Stops[i]
	} else if i := slices.IndexFunc(s.Pending(), named); i >= 0 {
		a.Job = s.Pending()[i]
	}
	return a, a.Job != nil || len(a.Stops) > 0, nil
}

// runOf returns nil if no job of that name runs.
func runOf(s *env.State, name string) *env.Run {
	for run := range s.Running() {
		if run.Job.Name == name {
			return run
		}
	}
	return nil
}
