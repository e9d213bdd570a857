package decide

import (
	"errors"
	"fmt"
	"math"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/human"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/parallel"
)

// waiting is the wait of the job with an ID.
type waiting struct {
	id int
	api.Decision
}

// A prospect is what a state says of one waiting job.
type prospect struct {
	refusal  error // nil if it could start
	roomType int
	roomAt   float64 // zero if there is no telling
	closed   string  // that of its pool
	older    int     // jobs that could take its GPUs

	// A start of it was among the candidates: one that stops no job, or one that does.
	weighed, weighedWithStops bool
}

// explainWaits words the wait for each job whose turn it is. The state can be asked
// only one thing at a time, so the words are found afterwards, on all cores.
func explainWaits(s *env.State, wait *move) []waiting {
	weighed, weighedWithStops := map[*env.Request]bool{}, map[*env.Request]bool{}
	for _, c := range s.Candidates() {
		if c.Stops == 0 {
			weighed[c.Job] = true
		} else {
			weighedWithStops[c.Job] = true
		}
	}
	pending, pools := s.Pending(), newPools(s)
	prospects, waits := make([]prospect, len(pending)), make([]waiting, len(pending))
	for i, r := range pending {
		pool, p := pools.of(r), &prospects[i]
		*p = prospect{refusal: s.Refusal(r), closed: pool.closed, older: pool.join(), weighed: weighed[r], weighedWithStops: weighedWithStops[r]}
		p.roomType, p.roomAt = roomAt(s, r)
	}
	parallel.For(len(pending), func(i int) { waits[i] = waiting{pending[i].ID, explainWait(s, wait, pending[i], &prospects[i])} })
	return waits
}

// explainWait only reads the state.
func explainWait(s *env.State, wait *move, r *env.Request, p *prospect) api.Decision {
	d := api.Decision{
		Job: r.Name, Action: api.Wait, Source: wait.Source, Confidence: wait.Confidence, RoomAt: p.roomAt, Slack: slack(r, idealEnd(s, r)), Progress: r.Progress,
	}
	var soon, guard, behind, deadline string
	if p.roomAt != 0 {
		soon = "; room on " + s.Cluster().TypeName(p.roomType) + " is expected in " + human.Duration(p.roomAt-s.Now())
	}
	least, _ := r.Sizes()
	overdue, nodes := s.Reservation()
	switch {
	case r == overdue:
		d.Cause, d.Source, d.Confidence = api.Reserved, env.SourceGuard, 1
		d.RoomAt = s.ReservedFrom()
		why := "has waited " + human.Duration(r.Waited(s.Now()))
		if r.GoesFirst || r.Endless {
			why = "goes first"
		}
		d.Reason = fmt.Sprintf("%s, so the guard holds %s for it, expected to have room in %s", why, nodeNames(s, nodes), human.Duration(d.RoomAt-s.Now()))
	case errors.Is(p.refusal, env.ErrQuota):
		d.Cause, d.Source, d.Confidence, d.RoomAt = api.Quota, env.SourceForced, 1, 0
		d.Reason = "needs " + count(least, "GPU") + " and " + p.refusal.Error()
	case p.weighed:
		d.Cause, d.Reason = api.Held, "could start now, but waiting was judged better"+soon
		d.Alternatives = wait.ratedFor(r)
	case p.refusal == nil:
		d.Cause, d.Reason = api.Queued, "could start now, but other jobs were weighed first"+soon
	case p.weighedWithStops:
		d.Cause, d.Alternatives = api.NoRoom, wait.ratedFor(r)
		d.Reason = "needs " + count(least, "GPU") + ", and waiting was judged better than stopping others for it" + p.closed + soon
	default:
		d.Cause, d.Source, d.Confidence = api.NoRoom, env.SourceForced, 1
		d.Reason = "needs " + count(least, "GPU") + " and " + p.refusal.Error() + p.closed + soon
	}
	if d.Cause != api.Quota && s.BeyondGuardShare(r) {
		guard = "; it has waited " + human.Duration(r.Waited(s.Now())) + ", but the guard's share of the cluster has too little left for it"
	}
	if p.older > 0 && r != overdue {
		behind = "; behind " + count(p.older, "older job")
	}
	if r.Late(idealEnd(s, r)) {
		deadline = "; its deadline can no longer be met"
	} else if d.Slack != nil {
		deadline = "; it must start within " + human.Duration(max(*d.Slack, 0)) + " to meet its deadline"
	}
	d.Reason += guard + behind + deadline
	if d.Cause == api.Held || d.Cause == api.Queued {
		d.Reason = withNote(d.Reason, wait.Note)
	}
	return d
}

// roomAt returns the type on which a job is expected to fit first, of those
// that have no room now, and when. The time is zero if there is no telling.
func roomAt(s *env.State, r *env.Request) (gpuType int, at float64) {
	least, _ := r.Sizes()
	for t := range s.Cluster().Types() {
		if math.IsInf(r.RunTime(t), 1) || s.Cluster().TypeGPUs(t) < least {
			continue
		}
		if free := s.RoomAt(r, t, least); free > s.Now() && !math.IsInf(free, 1) && (at == 0 || free < at) {
			gpuType, at = t, free
		}
	}
	return gpuType, at
}

func nodeNames(s *env.State, nodes []int) string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = s.Cluster().Nodes()[node].Name
	}
	return list(names)
}
