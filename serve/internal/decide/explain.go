package decide

import (
	"fmt"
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
func explain(s *env.State, moves []move) *api.Answer {
	wait := &moves[len(moves)-1]
	answer := &api.Answer{State: s, History: new(*s.History()), Wake: wait.Until, Decisions: make([]api.Decision, 0, len(moves)+len(s.Pending()))}
	resliced := map[*env.Request]int{}
	var waits []api.Decision
	for i := range moves[:len(moves)-1] {
		m := &moves[i]
		switch at, again := resliced[m.Job]; {
		case m.Kind == env.Pass:
			waits = append(waits, m.waits...)
		case again:
			answer.Reslices[at] = explainMove(s, m)
		case m.Kind == env.Reslice:
			resliced[m.Job], answer.Reslices = len(answer.Reslices), append(answer.Reslices, explainMove(s, m))
		default:
			answer.Decisions = append(answer.Decisions, explainMove(s, m))
		}
	}
	answer.Decisions = appendWaits(append(answer.Decisions, waits...), s, wait)
	return answer
}

// explainMove words a start or a reslice.
func explainMove(s *env.State, m *move) api.Decision {
	r := m.Job
	d := api.Decision{
		Job: r.Name, Action: api.Start, On: s.Cluster().GPUNames(slices.Sorted(slices.Values(m.On))), Share: m.Share,
		Source: m.Source, Confidence: m.Confidence, Alternatives: m.rated,
	}
	var own *env.Run
	for run := range s.Tenants(m.On[0]) {
		if run.Job == r {
			own = run
		} else {
			d.Partners = append(d.Partners, run.Job.Name)
		}
	}
	d.Slack = slack(r, own.End)
	switch {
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
	case m.Source == env.SourceGuard:
		d.Reason += "; it goes first, having waited " + human.Duration(s.Now()-r.Submit)
	case r.Late(s.Now() + r.Ideal):
		d.Reason += "; no GPU could still meet it"
	}
	if r.Steps > 0 && !s.Cluster().Profile().Knows(r.Model) {
		d.Reason += "; the profile lacks its model, so its speed is a guess"
	}
	d.Reason = withNote(d.Reason, m.Note)
	return d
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
		if speed := s.Remaining(run) / (run.End - s.Now()); speed < 0.995 {
			text += fmt.Sprintf(", at %.0f%% of its speed alone", 100*speed)
		}
	}
	return text
}

// appendWaits words the wait for each job whose turn it is.
func appendWaits(decisions []api.Decision, s *env.State, wait *move) []api.Decision {
	weighed := map[*env.Request]bool{}
	for _, c := range s.Candidates() {
		weighed[c.Job] = true
	}
	overdue, nodes := s.Reservation()
	closed := whyClosed(s)
	for older, r := range s.Pending() {
		d := api.Decision{Job: r.Name, Action: api.Wait, Source: wait.Source, Confidence: wait.Confidence, Slack: slack(r, s.Now()+r.Ideal)}
		gpuType, at := roomAt(s, r)
		soon := ""
		d.RoomAt = at
		if at != 0 {
			soon = "; room on " + s.Cluster().TypeName(gpuType) + " is expected in " + human.Duration(at-s.Now())
		}
		least, _ := r.Sizes()
		switch refusal := s.Refusal(r); {
		case r == overdue:
			d.Cause, d.Source, d.Confidence = api.Reserved, env.SourceGuard, 1
			d.Reason, d.RoomAt = draining(s, r, nodes)
		case weighed[r]:
			d.Cause, d.Reason = api.Held, "could start now, but waiting was judged better"+soon
			d.Alternatives = shortlist(wait.rated, func(a *api.Alternative) bool { return a.Job == r.Name })
		case refusal == nil:
			d.Cause, d.Reason = api.Queued, "could start now, but other jobs were weighed first"+soon
		default:
			d.Cause, d.Source, d.Confidence = api.NoRoom, env.SourceForced, 1
			d.Reason = "needs " + count(least, "GPU") + " and " + refusal.Error() + closed + soon
		}
		if older > 0 && r != overdue {
			d.Reason += "; behind " + count(older, "older job")
		}
		if r.Late(s.Now() + r.Ideal) {
			d.Reason += "; its deadline can no longer be met"
		} else if d.Slack != nil {
			d.Reason += "; it must start within " + human.Duration(max(*d.Slack, 0)) + " to meet its deadline"
		}
		if d.Cause == api.Held || d.Cause == api.Queued {
			d.Reason = withNote(d.Reason, wait.Note)
		}
		decisions = append(decisions, d)
	}
	return decisions
}

// roomAt returns the type on which a job is expected to fit first, of those
// that have no room now, and when. The time is zero if there is no telling.
func roomAt(s *env.State, r *env.Request) (gpuType int, at float64) {
	least, _ := r.Sizes()
	for t := range s.Cluster().Types() {
		if math.IsInf(r.RunTime(t), 1) || s.Cluster().TypeGPUs(t) < least {
			continue
		}
		if free := s.FreeAt(t, least); free > s.Now() && (at == 0 || free < at) {
			gpuType, at = t, free
		}
	}
	return gpuType, at
}

// draining explains the wait of the job for which the guard holds nodes.
func draining(s *env.State, r *env.Request, nodes []int) (reason string, at float64) {
	for _, node := range nodes {
		at = max(at, s.Drained(node))
	}
	return fmt.Sprintf("has waited %s, so the guard holds %s for it, expected to have room within %s",
		human.Duration(s.Now()-r.Submit), nodeNames(s, nodes), human.Duration(at-s.Now())), at
}

// whyClosed accounts for GPUs that look free and are not.
func whyClosed(s *env.State) (text string) {
	unavailable := 0
	for _, node := range s.Cluster().Nodes() {
		unavailable += len(node.Unavailable)
	}
	if unavailable > 0 {
		text = ", with " + count(unavailable, "GPU") + " unavailable"
	}
	if overdue, nodes := s.Reservation(); overdue != nil {
		text += fmt.Sprintf("; the guard holds %s for %.80s", nodeNames(s, nodes), overdue.Name)
	}
	return text
}

func nodeNames(s *env.State, nodes []int) string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = s.Cluster().Nodes()[node].Name
	}
	return list(names)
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
