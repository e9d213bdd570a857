package decide

import (
	"slices"
	"testing"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
)

func stoppable(j env.Job) env.Job {
	j.Restart = new(env.Restart(60))
	return j
}

// A step names its jobs, since a stop makes another request of each.
type step struct {
	kind  env.Kind
	job   string
	on    []env.GPU
	stops []string
}

// scripted takes the steps and then waits.
func scripted(steps ...step) env.PolicyFunc {
	return func(s *env.State) env.Decision {
		if len(steps) == 0 {
			return env.Decision{}
		}
		next, jobs := steps[0], map[string]*env.Request{}
		steps = steps[1:]
		for _, r := range s.Pending() {
			jobs[r.Name] = r
		}
		for run := range s.Running() {
			jobs[run.Job.Name] = run.Job
		}
		a := env.Action{Kind: next.kind, Job: jobs[next.job], On: next.on}
		for _, name := range next.stops {
			a.Stops = append(a.Stops, jobs[name])
		}
		return env.Decision{Action: a}
	}
}

func TestEachStopSaysWhatItGains(t *testing.T) {
	slow := stoppable(env.Job{Name: "slow", GPUs: 1, RunTimes: map[string]float64{"k80": 7260, "a100": 1200}, Deadline: 6000})
	elastic := stoppable(job("elastic", 1))
	elastic.Duration, elastic.MaxGPUs = 36000, 2
	a, b, wide := stoppable(job("a", 1)), stoppable(job("b", 1)), stoppable(job("wide", 2))
	cpu := job("cpu", 1)
	cpu.Resources = map[string]float64{"cpu": 1}
	for name, c := range map[string]struct {
		running []env.RunningJob
		pending []env.Job
		steps   []step
		want    []string
		after   [][]string // of the starts
	}{
		"a move": {
			[]env.RunningJob{running(slow, "old:0")}, nil, []step{{env.Start, "slow", []env.GPU{0}, []string{"slow"}}},
			[]string{
				"slow stop…: moves from 1 k80 GPU to 1 a100 GPU, and so ends 100 min sooner, in time for a deadline that it would have missed",
				"slow start…on a free a100; that includes 60 s to restart",
			}, [][]string{{"slow"}},
		},
		"a resize": {
			[]env.RunningJob{running(elastic, "n:0")}, nil, []step{{env.Start, "elastic", []env.GPU{0, 1}, []string{"elastic"}}},
			[]string{"elastic stop…: resizes from 1 a100 GPU to 2 a100 GPUs, and so ends … h sooner", "elastic start"}, [][]string{{"elastic"}},
		},
		"a pair is parted": {
			[]env.RunningJob{running(a, "n:0"), running(b, "n:0")}, nil, []step{{env.Stop, "a", nil, []string{"b"}}},
			[]string{"b stop…: leaves 1 a100 GPU to its partner a, which then ends … sooner; its restart will take 60 s", "b wait"}, nil,
		},
		"out of a gang's way": {
			[]env.RunningJob{running(a, "n:0")}, []env.Job{wide},
			[]step{{env.Start, "wide", []env.GPU{0, 1}, []string{"a"}}, {env.Start, "a", []env.GPU{2}, nil}},
			[]string{"a stop…: makes room for wide, which then ends 10 min sooner; it goes on at once on 1 k80 GPU and ends … later", "wide start", "a start"},
			[][]string{{"a"}, {"a"}},
		},
		"a policy names no job": {
			[]env.RunningJob{running(wide, "n:0", "n:1")}, []env.Job{a, b},
			[]step{{env.Stop, "", nil, []string{"wide"}}, {env.Start, "a", []env.GPU{0}, nil}, {env.Start, "b", []env.GPU{1}, nil}},
			[]string{"wide stop…: makes room for a, which then ends in 10 min", "a start", "b start", "wide wait"}, [][]string{{"wide"}, {"wide"}},
		},
		"only a job with resources waits for its node": {
			[]env.RunningJob{running(a, "n:0")}, []env.Job{b, cpu},
			[]step{{env.Start, "b", []env.GPU{2}, nil}, {env.Stop, "", nil, []string{"a"}}, {env.Start, "cpu", []env.GPU{1}, nil}},
			[]string{"b start", "a stop…: gives up 1 a100 GPU, which no job takes yet", "cpu start", "a wait"}, [][]string{nil, {"a"}},
		},
		"the moves of a policy that then fails stand": {
			[]env.RunningJob{running(a, "n:0")}, []env.Job{wide},
			[]step{{env.Start, "wide", []env.GPU{0, 1}, []string{"a"}}, {env.Start, "a", []env.GPU{2}, nil}, {env.Start, "nobody", nil, nil}},
			[]string{"a stop mine", "wide start mine", "a start mine"}, [][]string{{"a"}, {"a"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			nodes := []env.Node{{Name: "n", Type: "a100", GPUs: 2}, {Name: "old", Type: "k80", GPUs: 1}}
			s := must(env.Restore(env.Snapshot{Now: 4000, Nodes: nodes, Running: c.running, Pending: c.pending}, nil, env.DefaultOptions().Rules))
			answer := must(deciderOf(scripted(c.steps...)).Decide(t.Context(), s, 0))
			expect(t, answer, c.want...)
			var after [][]string
			for _, d := range answer.Decisions {
				if d.Action == api.Start {
					after = append(after, d.After)
				}
			}
			if !slices.EqualFunc(after, c.after, slices.Equal) {
				t.Errorf("the starts come after %q, want %q", after, c.after)
			}
		})
	}
}
