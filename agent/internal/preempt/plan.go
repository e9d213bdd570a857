package preempt

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost/roost/agent/internal/dispatch"
	"github.com/roost/roost/env"
)

// A plan works through the claims of one instant. Those that are granted by a count of
// each type's GPUs come first, and the rest follow in case GPUs are left over. A job
// is stopped only when a claim before its own needs its very GPUs.
type plan struct {
	claims  []Claim
	steps   []step
	done    int      // steps
	holders [][]*job // by type, the jobs that may be stopped, the weakest first
	stopped bool     // some job was

	// These are memory to reuse.
	jobs []job
	byID map[int]*job
	rest []step
	gpus []env.GPU
}

// A job is one that has claims. A stop replaces its request, but not its ID.
type job struct {
	request *env.Request
	on      []env.GPU // nil if it waits
	kind    int       // the type of those
	// hold is the step of its claim on the type that it has. Earlier steps may take its GPUs.
	hold    int
	granted bool // by the count
	settled bool // it has its GPUs for this instant
}

type step struct {
	job  *job
	kind int
}

func (p *plan) begin(s *env.State, claims []Claim) {
	slices.SortStableFunc(claims, func(a, b Claim) int { return cmp.Compare(b.Job.Priority, a.Job.Priority) })
	p.claims, p.done, p.stopped = claims, 0, false
	p.listJobs()
	p.grant(p.survey(s))
	for _, holders := range p.holders {
		slices.SortFunc(holders, func(a, b *job) int { return cmp.Or(cmp.Compare(b.hold, a.hold), b.request.ID-a.request.ID) })
	}
}

func (p *plan) listJobs() {
	if p.byID == nil {
		p.byID = map[int]*job{}
	}
	clear(p.byID)
	p.jobs, p.steps = slices.Grow(p.jobs[:0], len(p.claims)), p.steps[:0]
	for _, c := range p.claims {
		j := p.byID[c.Job.ID]
		if j == nil {
			p.jobs = append(p.jobs, job{request: c.Job, hold: math.MaxInt})
			j = &p.jobs[len(p.jobs)-1]
			p.byID[c.Job.ID] = j
		}
		p.steps = append(p.steps, step{j, c.Type})
	}
}

// survey finds the holders, and returns by type how many GPUs are theirs or free.
func (p *plan) survey(s *env.State) (room []int) {
	room, p.holders = make([]int, s.Cluster().Types()), make([][]*job, s.Cluster().Types())
	for t := range room {
		room[t] = s.Free(t)
	}
	p.gpus = slices.Grow(p.gpus[:0], s.Cluster().GPUs())
	for run := range s.Running() {
		j := p.byID[run.Job.ID]
		if j == nil {
			continue
		}
		first := len(p.gpus)
		p.gpus = s.AppendGPUs(p.gpus, run)
		j.on, j.kind = p.gpus[first:], run.Type
		j.settled = !frees(s, run, j.on)
		if !j.settled {
			room[j.kind], p.holders[j.kind] = room[j.kind]+run.GPUs, append(p.holders[j.kind], j)
		}
	}
	return room
}

// frees reports whether a job may be stopped now, and that would free its GPUs, all of one type, for any other.
func frees(s *env.State, run *env.Run, on []env.GPU) bool {
	for tenant := range s.Tenants(on[0]) {
		if tenant != run {
			return false
		}
	}
	return run.StoppableFrom() <= s.Now() && !slices.ContainsFunc(on, func(g env.GPU) bool {
		return closed(s, g) || s.Cluster().TypeOf(s.Cluster().NodeOf(g)) != run.Type
	})
}

// closed reports whether a GPU is unavailable, or the starvation guard has reserved it.
func closed(s *env.State, g env.GPU) bool { return math.IsInf(s.FreeFrom(g), 1) }

// grant moves to the front the first claim of each job that finds room.
func (p *plan) grant(room []int) {
	granted, rest := p.steps[:0], p.rest[:0]
	for _, st := range p.steps {
		j, gpus := st.job, st.job.request.GPUs
		if st.stays() {
			gpus = len(j.on)
		}
		switch {
		case j.settled:
		case !j.granted && gpus <= room[st.kind]:
			j.granted, room[st.kind] = true, room[st.kind]-gpus
			granted = append(granted, st)
		default:
			rest = append(rest, st)
		}
	}
	p.steps, p.rest = append(granted, rest...), rest
	for i, st := range p.steps {
		if st.stays() {
			st.job.hold = min(st.job.hold, i)
		}
	}
}

func (st step) stays() bool { return st.job.on != nil && st.job.kind == st.kind }

// next returns the next start, or a wait if there is none.
func (p *plan) next(s *env.State) env.Action {
	for ; p.done < len(p.steps); p.done++ {
		st := p.steps[p.done]
		if st.job.settled || st.stays() {
			st.job.settled = true
			continue
		}
		if a, victims := p.start(s, st); a.Kind == env.Start && s.Check(a) == nil {
			for _, v := range victims {
				v.on = nil
			}
			st.job.settled, p.stopped = true, p.stopped || len(a.Stops) > 0
			return a
		}
	}
	return env.Action{}
}

// start returns the action that meets a claim and the jobs whose place it takes, or a wait.
func (p *plan) start(s *env.State, st step) (a env.Action, victims []*job) {
	r := st.job.request
	if st.job.on == nil {
		at, waits := dispatch.Find(s.Pending(), r.ID)
		if !waits {
			return env.Action{}, nil
		}
		r = s.Pending()[at]
	}
	a = env.Action{Kind: env.Start, Job: r, On: s.Place(r, st.kind, r.GPUs)}
	if a.On == nil || dispatch.SpreadsSlowly(r, st.kind, a.On) {
		a.On, victims = p.clear(s, r, st.kind)
	}
	if a.On == nil {
		return env.Action{}, nil
	}
	if st.job.on != nil {
		a.Stops = append(a.Stops, r)
	}
	for _, v := range victims {
		a.Stops = append(a.Stops, v.request)
	}
	return a, victims
}
