package decide

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
)

// shownAlternatives keeps events small, and is as many as the dashboard has room for.
const shownAlternatives = 5

// alternatives returns the candidates that a policy scored, best first. A wait
// gets them all, since each waiting job shows its own.
func alternatives(s *env.State, d *env.Decision) []api.Alternative {
	if len(d.Scores) == 0 || len(d.Scores) != len(s.Candidates()) {
		return nil
	}
	cluster, found, waits := s.Cluster(), false, d.Kind == env.Wait || d.Kind == env.Pass
	rated := make([]api.Alternative, 0, len(d.Scores))
	for i, score := range d.Scores {
		if math.IsNaN(float64(score)) || math.IsInf(float64(score), 0) {
			continue
		}
		c := &s.Candidates()[i]
		a := api.Alternative{Action: api.Wait, Score: score, Chosen: waits}
		if c.Job != nil {
			a = api.Alternative{
				Action: api.Start, Job: c.Job.Name, Node: cluster.Nodes()[c.Node].Name, Type: cluster.TypeName(c.Type),
				GPUs: c.GPUs, Nodes: c.Nodes, Time: math.Round(c.RunTime), Meets: c.Meets, Score: score,
				Chosen: !found && c.Job == d.Job && sameMove(s.Action(c), d.Action),
			}
		}
		for _, run := range s.Stopped(c) {
			a.Stops = append(a.Stops, run.Job.Name)
		}
		if c.Stops > 0 && s.Action(c).Kind == env.Stop {
			a.Action = api.Stop
		}
		if c.Partner != nil {
			a.Beside = c.Partner.Job.Name
		}
		rated, found = append(rated, a), found || a.Chosen
	}
	slices.SortStableFunc(rated, func(a, b api.Alternative) int { return cmp.Compare(b.Score, a.Score) })
	if waits {
		return rated
	}
	return shortlist(rated, func(*api.Alternative) bool { return true })
}

func sameMove(a, b env.Action) bool {
	return slices.Equal(a.On, b.On) && slices.Equal(a.Stops, b.Stops)
}

// ratedFor returns a wait, with the best few moves that it weighed for one job.
func (m *move) ratedFor(r *env.Request) []api.Alternative {
	return shortlist(m.rated, func(a *api.Alternative) bool { return a.Job == r.Name })
}

// shortlist returns the chosen move and the best few of those wanted, in their order.
func shortlist(rated []api.Alternative, wanted func(*api.Alternative) bool) (shown []api.Alternative) {
	others := 0
	for i := range rated {
		if a := &rated[i]; a.Chosen {
			shown = append(shown, *a)
		} else if others < shownAlternatives-1 && wanted(a) {
			shown, others = append(shown, *a), others+1
		}
	}
	return shown
}
