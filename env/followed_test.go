package env_test

import (
	"maps"
	"testing"

	"github.com/roost/roost/env"
)

// A sight is how one snapshot has a job, and what is then decided on it.
type sight struct {
	now   float64
	on    string // empty if it waits
	down  bool   // the node n
	stop  bool
	start string
}

// show has a learner see the job, restarted from what it saved, and returns the job as it was restored.
func (p *pupil) show(job env.Job, at sight) *env.Request {
	p.Learner = newPupil(p.t, maps.Clone(p.saved)).Learner
	snapshot := env.Snapshot{Now: at.now, Nodes: []env.Node{{Name: "n", Type: "v100", GPUs: 1}, {Name: "m", Type: "v100", GPUs: 1}}}
	if at.down {
		snapshot.Nodes[0].Unavailable = []int{0}
	}
	if at.on == "" {
		snapshot.Pending = []env.Job{job}
	} else {
		snapshot.Running = []env.RunningJob{{Job: job, On: []string{at.on}}}
	}
	s, err := p.Restore(snapshot, nil, env.Rules{}, nil)
	succeed(p.t, err)
	var r *env.Request
	for run := range s.Running() {
		r = run.Job
	}
	if r == nil {
		r = s.Pending()[0]
	}
	if at.stop {
		succeed(p.t, s.Apply(env.Action{Kind: env.Stop, Stops: []*env.Request{r}}))
	}
	if at.start != "" {
		on, err := s.Cluster().ParseGPUs([]string{at.start})
		succeed(p.t, err)
		succeed(p.t, s.Apply(env.Action{Kind: env.Start, Job: s.Pending()[0], On: on}))
	}
	p.Follow(s)
	p.save()
	return r
}

func TestALearnerRemembersProgress(t *testing.T) {
	started, runs := sight{now: 100, start: "n:0"}, sight{now: 200, on: "n:0"}
	stopped, moved := sight{now: 400, on: "n:0", stop: true}, sight{now: 400, on: "n:0", stop: true, start: "m:0"}
	once := env.Progress{Stops: 1, Held: 300, Done: 300}
	for name, c := range map[string]struct {
		restart *env.Restart
		sights  []sight
		want    env.Progress
	}{
		"stopped":                       {new(env.Restart(50)), []sight{started, stopped, {now: 900}, {now: 950}}, once},
		"moved":                         {new(env.Restart(50)), []sight{started, moved, {now: 900, on: "m:0"}}, once},
		"a move is only half made":      {new(env.Restart(50)), []sight{started, moved, {now: 900}}, once},
		"stopped by its manager":        {new(env.Restart(50)), []sight{started, runs, {now: 400}}, once},
		"moved by its manager":          {new(env.Restart(50)), []sight{started, runs, {now: 400, on: "m:0"}}, once},
		"lost its node":                 {nil, []sight{started, {now: 400, down: true}}, once},
		"stopped twice":                 {new(env.Restart(50)), []sight{started, moved, {now: 600, on: "m:0", stop: true}, {now: 900}}, env.Progress{Stops: 2, Held: 500, Done: 450}},
		"a start is not made":           {new(env.Restart(50)), []sight{started, {now: 400}}, env.Progress{}},
		"a stop is not made":            {new(env.Restart(50)), []sight{started, stopped, {now: 900, on: "n:0"}}, env.Progress{}},
		"a move is given up":            {new(env.Restart(50)), []sight{started, moved, {now: 410, start: "m:0"}, {now: 420}, {now: 900, on: "n:0"}}, env.Progress{}},
		"queued again, with no restart": {nil, []sight{started, runs, {now: 400}}, env.Progress{}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPupil(t, map[string][]byte{})
			var got env.Progress
			for _, at := range c.sights {
				got = p.show(env.Job{Name: "a", GPUs: 1, User: "u", Restart: c.restart}, at).Progress
			}
			wantNear(t, "the stops", float64(got.Stops), float64(c.want.Stops))
			wantNear(t, "the time held", got.Held, c.want.Held)
			wantNear(t, "the work done", got.Done, c.want.Done)
			p.now = 1000
			p.look(nil)
			if _, kept := p.saved["1/job/a"]; kept {
				t.Error("the job is remembered after it has left")
			}
		})
	}
}

func TestAStoppedJobMayStateItsWholeWorkOrTheRest(t *testing.T) {
	for stated, want := range map[float64]float64{1000: 700, 750: 750} {
		p, job := newPupil(t, map[string][]byte{}), env.Job{Name: "a", GPUs: 1, Duration: 1000, Restart: new(env.Restart(50))}
		p.show(job, sight{now: 100, start: "n:0"})
		job.Duration = 700
		p.show(job, sight{now: 400, on: "n:0", stop: true})
		job.Duration = stated
		r := p.show(job, sight{now: 900})
		wantNear(t, "the work left", r.Ideal, want)
		wantNear(t, "the wait", r.Waited(900), 600)
		wantNear(t, "the pause", r.Pause(), 50)
	}
}

func TestWorkLostToAFailureDoesNotCountAgainstAClaim(t *testing.T) {
	p := newPupil(t, map[string][]byte{})
	job := env.Job{Name: "a", GPUs: 1, User: "honest", Duration: 1000, Restart: new(env.Restart(0))}
	p.show(job, sight{start: "n:0"})
	job.Duration = 800 // from its checkpoint
	p.show(job, sight{now: 900, down: true, start: "m:0"})
	p.now = 1700
	if next := p.look(nil, env.Job{Name: "b", Submit: 1700, GPUs: 1, User: "honest", Duration: 50}).Pending()[0]; next.Estimated() {
		t.Error("the next claim is doubted")
	}
}

func TestAStoppedJobIsNotTakenToHaveEnded(t *testing.T) {
	p := newPupil(t, map[string][]byte{})
	p.teach(20, 50000, func(int) string { return "u" })
	for range 30 { // each is stopped after a minute, and withdrawn as it waits
		job := env.Job{Name: "a", Submit: p.now, GPUs: 1, User: "u", Restart: new(env.Restart(50))}
		p.show(job, sight{now: p.now, start: "n:0"})
		p.show(job, sight{now: p.now + 60, on: "n:0", stop: true})
		p.now += 100
	}
	if got := p.expects(env.Job{User: "u"}); got < 30000 {
		t.Errorf("jobs take 50000 s, but after some were stopped %v s are expected", got)
	}
}
