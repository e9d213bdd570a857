package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/roost/roost/internal/human"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/shadow"
	"github.com/roost/roost/serve/slurm/internal/ctl"
)

// These are in seconds.
const (
	// holdLength is how far ahead a hold puts a job's begin time, and so the longest that a job waits
	// for a Roost that has died. Half of it outlasts a few rounds that fail, and a restart.
	holdLength = 50
	// pinMargin is the least that a hold must have left for its job to be pinned. If Slurm had
	// started the job meanwhile, it would take a list of nodes as an order to shrink it.
	pinMargin = 3
)

// Orders are what a round asks of Slurm.
type Orders struct {
	Changes []ctl.Change
	// Held counts the jobs that stay held, Released those sent to their nodes, and Refused those
	// that Slurm has now been given long enough to start there.
	Held, Released, Refused int
}

// Orders carries out decisions at a time.
func (v *View) Orders(decisions []api.Decision, now int64) (o Orders) {
	// 1. Stop jobs. A job that moves starts in a later round, once it has wound up.
	reasons, starts := map[string]string{}, map[*record][]*api.Decision{}
	var releases, renewals []ctl.Change
	for i := range decisions {
		d := &decisions[i]
		r := v.records[d.Job]
		switch {
		case r == nil || r.mark == nil:
		case d.Action == api.Stop:
			o.Changes = append(o.Changes, r.stop(d.Reason, now)...)
		case d.Action == api.Start && r.Waits() && !r.WindsUp() && r.mark.holds(r.Job) && r.mark.until >= now+pinMargin:
			starts[r] = append(starts[r], d)
		case d.Action == api.Start:
			reasons[d.Job] = "is about to start"
		default:
			reasons[d.Job] = d.Reason
		}
	}

	// 2. Start jobs, in the order of their age, and keep the rest waiting or let them go.
	for _, r := range v.waiting {
		if r.mark == nil || r.course == await {
			continue
		}
		for _, d := range starts[r] {
			releases = append(releases, r.release(d, now)...)
		}
		o.Released += len(starts[r])
		rest := r.without(starts[r])
		switch {
		case rest == nil:
		case r.course == hold:
			renewals = append(renewals, rest.keep(cmp.Or(reasons[rest.names[0]], r.why), now)...)
			o.Held += max(len(rest.Tasks), 1)
		default:
			renewals = append(renewals, rest.let(r.why, now)...)
		}
		if r.course == refuse && r.mark.released != 0 {
			o.Refused++
		}
	}
	o.Changes = slices.Concat(o.Changes, releases, renewals)
	return o
}

// without returns the record less some of its jobs, or nil if none is left.
func (r *record) without(starts []*api.Decision) *record {
	if len(starts) == 0 {
		return r
	}
	rest, job := *r, *r.Job
	rest.Job, job.Tasks = &job, nil
	for i, task := range r.Tasks {
		if i >= len(r.names) || !slices.ContainsFunc(starts, func(d *api.Decision) bool { return d.Job == r.names[i] }) {
			job.Tasks = append(job.Tasks, task)
		}
	}
	if job.Tasks == nil {
		return nil
	}
	rest.names = job.Names()
	return &rest
}

// next returns a mark with what outlasts each change. It names a pin until that is seen to be gone.
func (r *record) next(note string) *mark {
	m := &mark{in: r.mark.in, since: int64(r.spec.Submit), others: r.mark.others, note: strings.Join(append([]string{note}, r.faults...), "; ")}
	if r.mark.pins(r.Job) {
		m.on = r.mark.on
	}
	return m
}

// update gives all of the record's jobs a comment and, unless it is 0, a begin time. It undoes Roost's pin.
func (r *record) update(comment *string, begin int64) (changes []ctl.Change) {
	change := ctl.Change{AdminComment: comment, Begin: begin}
	if r.mark.pins(r.Job) {
		change.Nodes = []string{}
	}
	if comment == nil && begin == 0 && change.Nodes == nil {
		return nil
	}
	for _, change.Job = range r.Selectors() {
		changes = append(changes, change)
	}
	return changes
}

// keep renews a hold that is half over. That is also when its user is told the latest reason.
func (r *record) keep(reason string, now int64) []ctl.Change {
	if old := r.mark; old.holds(r.Job) && old.until > now+holdLength/2 && old.since != 0 && old.released == 0 && !old.pins(r.Job) {
		return nil
	}
	m := r.next(reason)
	m.until = now + holdLength
	return r.update(m.comment(), m.until)
}

// let leaves a job to Slurm, with any begin time that is not Roost's.
func (r *record) let(reason string, now int64) []ctl.Change {
	m := r.next(reason)
	if r.course == refuse {
		m.refused = cmp.Or(r.mark.refused, now)
	}
	comment := m.comment()
	if comment != nil && *comment == r.AdminComment {
		comment = nil
	}
	return r.update(comment, r.unheld(now))
}

// unheld returns the begin time that ends Roost's hold, or 0 if there is none.
func (r *record) unheld(now int64) int64 {
	if r.mark.holds(r.Job) && r.mark.until > now {
		return now
	}
	return 0
}

// release sends one of the record's jobs to its nodes. The mark goes first, so that no pin lacks one.
func (r *record) release(d *api.Decision, now int64) []ctl.Change {
	nodes := shadow.NodesOf(d.On)
	m := r.next("sent to " + human.Some(nodes) + ": " + d.Reason)
	m.until, m.released = r.mark.until, now
	if len(r.required()) == 0 {
		m.on = nodes
	}
	if m.comment() == nil {
		return []ctl.Change{{Job: d.Job, Begin: now}} // too many nodes to note, so Slurm picks them
	}
	return []ctl.Change{{Job: d.Job, AdminComment: m.comment()}, {Job: d.Job, Nodes: m.on, Begin: now}}
}

// stop requeues a running job, and replaces the two minutes for which Slurm would then hold it.
func (r *record) stop(reason string, now int64) []ctl.Change {
	name, m := r.names[0], r.next("stopped, as it "+reason)
	m.until = now + holdLength
	return append([]ctl.Change{{Job: name, AdminComment: m.comment()}, {Job: name, Requeue: true}}, r.update(nil, m.until)...)
}
