package decide

import (
	"fmt"
	"math"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/human"
	"github.com/roost/roost/serve/internal/api"
)

// A stretch is a job's time on GPUs, as it was expected before a move.
type stretch struct {
	job      *env.Request
	on       []env.GPU // none if the job was waiting
	end      float64   // +Inf if there is no telling
	progress env.Progress
}

// noteStops keeps what is needed to explain the move's stops, before it is made.
func (m *move) noteStops(s *env.State) {
	if len(m.Stops) == 0 {
		return
	}
	m.stopped = make([]stretch, len(m.Stops))
	for run := range s.Running() {
		i := slices.Index(m.Stops, run.Job)
		if i < 0 && run.Job != m.Job {
			continue
		}
		st := stretch{job: run.Job, on: s.AppendGPUs(nil, run), end: run.End, progress: run.Job.Progress}
		st.progress.Stops++
		st.progress.Held += s.Now() - run.Start
		if i >= 0 {
			m.stopped[i] = st
		}
		if run.Job == m.Job {
			m.without = st
		}
	}
	if m.Job != nil && m.without.job == nil {
		m.without = stretch{job: m.Job, end: endAfterWaiting(s, m.Job)}
	}
}

// endAfterWaiting returns the earliest end that a waiting job can expect from GPUs that
// are free or fall free, if nothing else takes them.
func endAfterWaiting(s *env.State, r *env.Request) float64 {
	c, end := s.Cluster(), math.Inf(1)
	least, most := r.Sizes()
	for t := range c.Types() {
		for _, gpus := range [...]int{least, r.GPUs, most} {
			if gpus <= c.TypeGPUs(t) {
				end = min(end, s.RoomAt(r, t, gpus)+r.Pause()+r.RunTimeAs(t, gpus, (gpus+c.NodeSize(t)-1)/c.NodeSize(t)))
			}
		}
	}
	return end
}

// stops are all those of an instant, with the state that it led to.
type stops struct {
	s       *env.State
	ended   map[*env.Request]bool
	runs    map[int]*env.Run // by ID
	leavers Leavers
}

func stopsOf(s *env.State, moves []*move) *stops {
	all := &stops{s: s, ended: map[*env.Request]bool{}, runs: map[int]*env.Run{}}
	for i := range moves {
		for _, st := range moves[i].stopped {
			all.ended[st.job] = true
			all.leavers.add(st.job.Name, s.Cluster().GPUNames(st.on))
		}
	}
	if len(all.ended) > 0 {
		for run := range s.Running() {
			all.runs[run.Job.ID] = run
		}
	}
	return all
}

// before names the stopped jobs that a start must wait for.
func (all *stops) before(start *move) []string {
	var own []string
	for _, r := range start.Stops {
		own = append(own, r.Name)
	}
	return all.leavers.before(own, &start.Job.Job, all.s.Cluster().GPUNames(start.On))
}

// explain words the stops of a move.
func (all *stops) explain(m *move) (decisions []api.Decision) {
	for _, st := range m.stopped {
		d := api.Decision{
			Job: st.job.Name, Action: api.Stop, On: all.s.Cluster().GPUNames(st.on), Progress: st.progress,
			Source: m.Source, Confidence: m.Confidence, Alternatives: m.rated,
		}
		without := m.without
		if without.job == nil {
			without = all.successor(&st)
		}
		if without.job != nil {
			d.For = without.job.Name
		}
		d.Reason = withNote(all.reason(&st, &without), m.Note)
		decisions = append(decisions, d)
	}
	return decisions
}

// successor finds whom a stop benefits where the policy does not say: a job that now has its GPUs.
func (all *stops) successor(st *stretch) stretch {
	for _, g := range st.on {
		for run := range all.s.Tenants(g) {
			if run.Job.ID != st.job.ID && run.Start == all.s.Now() {
				return stretch{job: run.Job, end: math.Inf(1)}
			}
		}
	}
	return stretch{}
}

// reason says what the end of a stretch makes room for, what that gains, and what it costs.
func (all *stops) reason(st, without *stretch) string {
	price := "; its restart will take " + human.Duration(float64(*st.job.Restart))
	if *st.job.Restart == 0 {
		price = ""
	}
	if again := all.runs[st.job.ID]; again != nil {
		price = "; it goes on at once on " + all.gpus(all.s.AppendGPUs(nil, again)) + " and " + all.outcome(st, again)
	}
	if without.job == nil {
		return "gives up " + all.gpus(st.on) + ", which no job takes yet" + price
	}
	run := all.runs[without.job.ID]
	if run == nil {
		return fmt.Sprintf("makes room for %s, which does not run yet%s", without.job.Name, price)
	}
	on := all.s.AppendGPUs(nil, run)
	switch {
	case without.job.ID == st.job.ID && len(on) != len(st.on):
		return fmt.Sprintf("resizes from %s to %s, and so %s", all.gpus(st.on), all.gpus(on), all.outcome(without, run))
	case without.job.ID == st.job.ID:
		return fmt.Sprintf("moves from %s to %s, and so %s", all.gpus(st.on), all.gpus(on), all.outcome(without, run))
	case run.Job == without.job && len(without.on) > 0:
		return fmt.Sprintf("leaves %s to its partner %s, which then %s%s", all.gpus(st.on), run.Job.Name, all.outcome(without, run), price)
	}
	return fmt.Sprintf("makes room for %s, which then %s%s", run.Job.Name, all.outcome(without, run), price)
}

// outcome compares a job's run with what it could expect before.
func (all *stops) outcome(before *stretch, run *env.Run) string {
	const noticeable = 1 // second
	r, text := run.Job, "ends in "+human.Duration(run.End-all.s.Now())
	switch gain := before.end - run.End; {
	case math.IsInf(gain, 1):
	case gain >= noticeable:
		text = "ends " + human.Duration(gain) + " sooner"
	case gain <= -noticeable && len(before.on) > 0:
		text = "ends " + human.Duration(-gain) + " later"
	}
	switch {
	case math.IsInf(r.Due, 1):
	case !r.Late(run.End) && r.Late(before.end) && !math.IsInf(before.end, 1):
		text += ", in time for a deadline that it would have missed"
	case !r.Late(run.End):
		text += ", in time for its deadline"
	case !r.Late(before.end):
		text += ", too late for its deadline"
	}
	return text
}

// gpus describes some, as in "2 k80 GPUs".
func (all *stops) gpus(on []env.GPU) string {
	c := all.s.Cluster()
	kind := c.TypeOf(c.NodeOf(on[0]))
	if slices.ContainsFunc(on, func(g env.GPU) bool { return c.TypeOf(c.NodeOf(g)) != kind }) {
		return count(len(on), "mixed GPU")
	}
	return count(len(on), c.TypeName(kind)+" GPU")
}
