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
	waits, chosen := d.Kind == env.Wait || d.Kind == env.Pass, -1
	order := make([]int, 0, env.MaxCandidates)
	for i, score := range d.Scores {
		if math.IsNaN(float64(score)) || math.IsInf(float64(score), 0) {
			continue
		}
		order = append(order, i)
		if c := &s.Candidates()[i]; c.Job == nil && waits || c.Job != nil && chosen < 0 && c.Job == d.Job && sameMove(s.Action(c), d.Action) {
			chosen = i
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(d.Scores[b], d.Scores[a]), a-b) })
	rated, others := make([]api.Alternative, 0, shownAlternatives), 0
	for _, i := range order {
		if i != chosen {
			others++
		}
		if waits || i == chosen || others < shownAlternatives {
			a := describe(s, &s.Candidates()[i])
			a.Score, a.Chosen = d.Scores[i], i == chosen
			rated = append(rated, a)
		}
	}
	return rated
}

func describe(s *env.State, c *env.Candidate) api.Alternative {
	if c.Job == nil {
		return api.Alternative{Action: api.Wait}
	}
	a := api.Alternative{
		Action: api.Start, Job: c.Job.Name, Node: s.Cluster().Nodes()[c.Node].Name, Type: s.Cluster().TypeName(c.Type),
		GPUs: c.GPUs, Nodes: c.Nodes, Time: math.Round(c.RunTime), Meets: c.Meets,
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
	return a
}

func sameMove(a, b env.Action) bool {
	return slices.Equal(a.On, b.On) && slices.Equal(a.Stops, b.Stops)
}

// ratedFor returns a wait, with the best few moves that it weighed for one job, in their order.
func (m *move) ratedFor(r *env.Request) (shown []api.Alternative) {
	others := 0
	for i := range m.rated {
		if a := &m.rated[i]; a.Chosen {
			shown = append(shown, *a)
		} else if others < shownAlternatives-1 && a.Job == r.Name {
			shown, others = append(shown, *a), others+1
		}
	}
	return shown
}
