package decide

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/human"
	"github.com/roost/roost/serve/internal/api"
)

// explain words the moves, the last of which waits. It reads the state that
// they led to, so a start's reason allows for a partner that joined it later.
func explain(s *env.State, moves []*move) *api.Answer {
	wait := moves[len(moves)-1]
	answer := &api.Answer{State: s, History: new(*s.History()), Wake: wait.Until, Decisions: make([]api.Decision, 0, len(moves)+len(s.Pending()))}
	// A job whose account passes its share or its quota gets a second turn, which has the last word.
	waits := make(map[int]*api.Decision, len(s.Pending()))
	note := func(turn []waiting) {
		for i := range turn {
			waits[turn[i].id] = &turn[i].Decision
		}
	}
	stops := stopsOf(s, moves)
	resliced := map[*env.Request]int{}
	for _, m := range moves[:len(moves)-1] {
		answer.Decisions = append(answer.Decisions, stops.explain(m)...)
		switch at, again := resliced[m.Job]; {
		case m.Kind == env.Pass:
			note(m.waits)
		case m.Kind == env.Stop:
		case m.Kind == env.Start:
			delete(waits, m.Job.ID)
			d := explainMove(s, m)
			d.After = stops.before(m)
			answer.Decisions = append(answer.Decisions, d)
		case stops.ended[m.Job]: // its share no longer matters
		case again:
			answer.Reslices[at] = explainMove(s, m)
		default:
			resliced[m.Job], answer.Reslices = len(answer.Reslices), append(answer.Reslices, explainMove(s, m))
		}
	}
	note(explainWaits(s, wait))
	for _, id := range slices.Sorted(maps.Keys(waits)) {
		answer.Decisions = append(answer.Decisions, *waits[id])
	}
	return answer
}

// explainMove words a start or a reslice.
func explainMove(s *env.State, m *move) api.Decision {
	own := tenant(s, m.On[0], m.Job.ID)
	r := own.Job
	d := api.Decision{
		Job: r.Name, Action: api.Start, On: s.Cluster().GPUNames(slices.Sorted(slices.Values(m.On))), Share: m.Share,
		Source: m.Source, Confidence: m.Confidence, Alternatives: m.rated, Progress: r.Progress,
	}
	for run := range s.Tenants(m.On[0]) {
		if run != own {
			d.Partners = append(d.Partners, run.Job.Name)
		}
	}
	d.Slack = slack(r, own.End)
	switch {
	case r.Endless:
		d.Reason = "runs until it is removed"
	case d.Slack == nil:
		d.Reason = "runs for about " + human.Duration(own.End-s.Now())
	case r.Late(own.End):
		d.Reason = "misses its deadline by " + human.Duration(-*d.Slack)
	default:
		d.Reason = "meets its deadline by " + human.Duration(max(*d.Slack, 0))
	}
	d.Reason += " on " + place(s, own, d.Partners)
	switch {
	case m.Kind == env.Reslice:
		d.Action, d.Reason = api.Reslice, fmt.Sprintf("with a share of %.3g it %s", own.Share, d.Reason)
	case m.Source == env.SourceGuard && (r.GoesFirst || r.Endless):
		d.Reason += "; it goes first"
	case m.Source == env.SourceGuard:
		d.Reason += "; it goes first, having waited " + human.Duration(r.Waited(s.Now()))
	case r.Late(idealEnd(s, r)):
		d.Reason += "; no GPU could still meet it"
	}
	if m.Kind == env.Start && r.Pause() > 0 {
		d.Reason += "; that includes " + human.Duration(r.Pause()) + " to restart"
	}
	if m.Kind == env.Start && r.Estimated() && !r.Endless {
		d.Reason += "; " + estimate(r, own.End-s.Now()-r.Pause())
	}
	if r.Steps > 0 && !s.Cluster().Profile().Knows(r.Model) {
		d.Reason += "; the profile lacks its model, so its speed is a guess"
	}
	d.Reason = withNote(d.Reason, m.Note)
	return d
}

// tenant returns the run on a GPU of the job with an ID, or nil.
func tenant(s *env.State, g env.GPU, id int) *env.Run {
	for run := range s.Tenants(g) {
		if run.Job.ID == id {
			return run
		}
	}
	return nil
}

// idealEnd is when a job would end if it started now on its best GPUs.
func idealEnd(s *env.State, r *env.Request) float64 { return s.Now() + r.Pause() + r.Ideal }

// estimate says how far to trust the run time of a job that starts.
func estimate(r *env.Request, runTime float64) string {
	low, high := r.Spread()
	text := "its run time is an estimate from like jobs"
	if shortest, longest := human.Duration(low*runTime), human.Duration(high*runTime); shortest != longest {
		return text + ", likely between " + shortest + " and " + longest
	}
	return text + ", which agree on it"
}

// place describes a running job's GPUs, as in "a free v100".
func place(s *env.State, run *env.Run, partners []string) string {
	c, nodes, kind := s.Cluster(), map[int]bool{}, s.Cluster().TypeName(run.Type)
	for _, g := range s.AppendGPUs(nil, run) {
		nodes[c.NodeOf(g)] = true
		if c.TypeOf(c.NodeOf(g)) != run.Type {
			kind = "mixed"
		}
	}
	use := "free"
	if len(partners) > 0 {
		use = "shared"
	}
	text := "a " + use + " " + kind
	if run.GPUs > 1 {
		text = fmt.Sprintf("%d %s %s GPUs", run.GPUs, use, kind)
	}
	if len(nodes) > 1 {
		text += " across " + count(len(nodes), "node")
	}
	if len(partners) > 0 {
		text += ", beside " + list(partners)
		if speed := s.Remaining(run) / (run.End - max(s.Now(), run.Start+run.Job.Pause())); speed < 0.995 {
			text += fmt.Sprintf(", at %.0f%% of its speed alone", 100*speed)
		}
	}
	return text
}

// slack is rounded to a millisecond, and nil for a job without a deadline.
func slack(r *env.Request, end float64) *float64 {
	if math.IsInf(r.Due, 1) {
		return nil
	}
	return new(math.Round((r.Due-end)*1e3) / 1e3)
}

func withNote(reason, note string) string {
	if note == "" {
		return reason
	}
	return reason + "; " + note
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

func list(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
