package shadow

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/serve/internal/api"
)

var never = math.Inf(1)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// ran is a job of one GPU, in a past that ends at 1,000 s. Its account is its name.
func ran(name string, ready, start, end float64, on ...string) Job {
	j := Job{Spec: env.Job{Name: name, Account: name, GPUs: 1, Exclusive: true}, Ready: ready, Start: start, End: end, On: on}
	j.Held = max(min(end, 1000)-start, 0)
	if end <= 1000 {
		j.Spec.Duration, j.Completed = j.Held, true
	}
	return j
}

func with(j Job, change func(*Job)) Job {
	change(&j)
	return j
}

func machine(name string, outages ...env.Outage) Machine {
	return Machine{env.Node{Name: name, Type: "a100", GPUs: 1}, outages}
}

func under(policy string) Setup {
	return Setup{Rules: env.Rules{JCTWeight: env.DefaultJCTWeight}, Roost: Player{Policy: policy, Options: agent.DefaultOptions()}}
}

func TestWhatIsUnknownCountsAgainstRoost(t *testing.T) {
	one, two := []Machine{machine("n")}, []Machine{machine("m"), machine("n")}
	for name, test := range map[string]struct {
		machines []Machine
		jobs     []Job
		want     string
	}{
		"an idle GPU is used": {
			two, []Job{ran("a", 0, 0, 300, "n:0"), ran("b", 0, 300, 400, "n:0")},
			"2 jobs, 0 unfinished, 0 earlier, 0 left out; waited 300 and 0; 1 gain, 0 lose",
		},
		"but not outside the job's nodes": {
			two, []Job{
				with(ran("a", 0, 0, 300, "n:0"), func(j *Job) { j.Spec.Nodes = []string{"n"} }),
				with(ran("b", 0, 300, 400, "n:0"), func(j *Job) { j.Spec.Nodes = []string{"n"} }),
			},
			"2 jobs, 0 unfinished, 0 earlier, 0 left out; waited 300 and 300; 0 gain, 0 lose",
		},
		"nor before its node came": {
			[]Machine{machine("m", env.Outage{Up: 200}), machine("n")}, []Job{ran("a", 0, 0, 300, "n:0"), ran("b", 0, 300, 400, "n:0")},
			"2 jobs, 0 unfinished, 0 earlier, 0 left out; waited 300 and 200; 1 gain, 0 lose",
		},
		"a job that still runs does not end, though it starts sooner": {
			one, []Job{ran("a", 0, 900, never, "n:0"), ran("b", 10, 10, 20, "n:0")},
			"2 jobs, 1 unfinished, 0 earlier, 0 left out; waited 900 and 990; 1 gain, 1 lose",
		},
		"nor does one that still waits": {
			one, []Job{ran("a", 0, never, never), ran("b", 500, never, never)},
			"2 jobs, 2 unfinished, 0 earlier, 0 left out; waited 1500 and 500; 1 gain, 0 lose",
		},
		"one from before keeps its GPU until it really ended": {
			two, []Job{
				with(ran("b", -500, 600, 700, "n:0"), func(j *Job) { j.Spec.Nodes = []string{"n"} }), ran("a", -90, -50, 600, "n:0"),
			},
			"1 jobs, 0 unfinished, 1 earlier, 0 left out; waited 600 and 600; 0 gain, 0 lose",
		},
		"the withdrawn, the blocked and the huge save nothing": {
			one, []Job{
				ran("a", 0, never, 800), with(ran("b", 0, never, never), func(j *Job) { j.Blocked = true }),
				with(ran("c", 0, never, never), func(j *Job) { j.Spec.GPUs = 9 }),
			},
			"0 jobs, 0 unfinished, 0 earlier, 3 left out; waited 0 and 0; 0 gain, 0 lose",
		},
		"a service goes first, and keeps its GPU": {
			one, []Job{
				ran("a", 0, 0, 100, "n:0"), ran("b", 10, 100, 200, "n:0"),
				with(ran("service", 20, 200, never, "n:0"), func(j *Job) { j.Spec.Endless = true }),
			},
			"3 jobs, 1 unfinished, 0 earlier, 0 left out; waited 270 and 1070; 1 gain, 1 lose",
		},
		"a name may be used again": {
			one, []Job{ran("a", 0, 0, 300, "n:0"), ran("a", 100, 300, 400, "n:0")},
			"2 jobs, 0 unfinished, 0 earlier, 0 left out; waited 200 and 200; 0 gain, 0 lose",
		},
	} {
		r := must(Replay(t.Context(), Past{To: 1000, Machines: test.machines, Jobs: test.jobs}, under("fifo")))
		got := fmt.Sprintf("%d jobs, %d unfinished, %d earlier, %d left out; waited %v and %v; %d gain, %d lose",
			r.Jobs, r.Unfinished, r.Earlier, r.LeftOut, r.Actual.Waited, r.Roost.Waited, r.Roost.Gain, r.Roost.Lose)
		if got != test.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, test.want)
		}
	}
}

func TestAPolicyCannotTellTheShortJob(t *testing.T) {
	past := Past{To: 1000, Machines: []Machine{machine("n")}, Jobs: []Job{ran("long", 0, 0, 900, "n:0"), ran("short", 0, 900, 910, "n:0")}}
	if r := must(Replay(t.Context(), past, under("sjf"))); r.Roost.Waited != 900 {
		t.Errorf("shortest job first waits %v s, as if it knew run times", r.Roost.Waited)
	}
}

func TestWhoGainsAndWhoLoses(t *testing.T) {
	due := func(j Job, deadline float64) Job { return with(j, func(j *Job) { j.Spec.Deadline = deadline }) }
	past := Past{To: 1000, Machines: []Machine{machine("n")}, Jobs: []Job{
		due(ran("lax", 0, 0, 400, "n:0"), 5000), due(ran("urgent", 0, 400, 500, "n:0"), 200), due(ran("open", 600, 600, never, "n:0"), 5000),
	}}
	setup := under("edf")
	setup.Candidate = &Player{Policy: "fifo", Checkpoint: &api.Checkpoint{Name: "new"}}
	r := must(Replay(t.Context(), past, setup))
	urgent, lax := api.Waits{Name: "urgent", Jobs: 1, Actual: 400, Candidate: 400}, api.Waits{Name: "lax", Jobs: 1, Roost: 100}
	want := &api.Replay{
		To: 1000, Jobs: 3, Unfinished: 1,
		Actual:    &api.Score{Waited: 400, Spent: 1300, LongestWait: 400, Met: 1, Late: 1},
		Roost:     &api.Score{Waited: 100, Spent: 1000, LongestWait: 100, Met: 2, Gain: 1, Lose: 1},
		Candidate: &api.Score{Waited: 400, Spent: 1300, LongestWait: 400, Met: 1, Late: 1, Checkpoint: setup.Candidate.Checkpoint},
		Accounts:  []api.Waits{urgent, {Name: "open", Jobs: 1}, lax}, Gainers: []api.Waits{urgent}, Losers: []api.Waits{lax},
		Sizes: []api.Waits{{Name: "1 GPU", Jobs: 3, Actual: 400, Roost: 100, Candidate: 400}},
	}
	if !reflect.DeepEqual(r, want) {
		t.Errorf("got %+v\n%+v\n%+v\n%+v", r, r.Actual, r.Roost, r.Candidate)
	}
}

// lived is a drawn workload as a policy ran it, seen between two parts of its length.
func lived(jobs int, policy string, from, to float64) Past {
	nodes := must(env.ParseCluster("a100=6x8"))
	cluster := must(env.NewCluster(nodes, nil))
	drawn := must(trace.Generate(trace.Workload{Jobs: jobs, Load: 1.1, Nodes: nodes}, 1))
	for i := range drawn {
		drawn[i].Exclusive = true
	}
	result := must(must(env.NewGym(cluster, drawn, env.Options{HiddenRunTimes: true})).Play(must(agent.New(policy, agent.DefaultOptions())), 1))
	last := drawn[len(drawn)-1].Submit
	p := Past{From: from * last, To: to * last}
	for _, node := range nodes {
		p.Machines = append(p.Machines, Machine{Node: node})
	}
	for _, e := range result.Schedule {
		j := Job{Spec: e.Job.Job, Ready: e.Job.Submit, Start: never, End: never}
		if e.Start <= p.To {
			j.Start, j.Held, j.On = e.Start, min(e.End, p.To)-e.Start, cluster.GPUNames(e.On)
		}
		if e.End <= p.To {
			j.End, j.Completed = e.End, true
		}
		if j.Ready <= p.To {
			p.Jobs = append(p.Jobs, j)
		}
	}
	return p.Latest(jobs)
}

func TestASchedulerSavesNothingOverItself(t *testing.T) {
	for _, from := range []float64{0, 0.3, 0.6} {
		r := must(Replay(t.Context(), lived(400, "fifo", from, 0.8), under("fifo")))
		if r.Actual.Waited == 0 || r.Unfinished == 0 || (r.Earlier == 0) != (from == 0) || r.LeftOut > 0 {
			t.Fatalf("the past from %v tests too little: %+v", from, r)
		}
		if math.Abs(r.Actual.Waited-r.Roost.Waited) > 1 || r.Roost.Gain+r.Roost.Lose > 0 || r.Actual.Met != r.Roost.Met {
			t.Errorf("from %v, it did %+v, and is replayed as %+v", from, r.Actual, r.Roost)
		}
	}
}

func TestAReplayIsBounded(t *testing.T) {
	past := lived(400, "fifo", 0, 1)
	if r := must(Replay(t.Context(), past.Latest(50), under("packer"))); r.From != past.Jobs[350].Ready || r.Jobs >= 400 || r.Earlier == 0 {
		t.Errorf("the latest 50 jobs gave %+v", r)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Replay(ctx, past, under("agent")); !errors.Is(err, context.Canceled) {
		t.Errorf("a replay that was cancelled gave %v", err)
	}
}

func BenchmarkReplay(b *testing.B) {
	past := lived(5000, "backfill", 0, 1)
	for _, policy := range []string{"packer", "agent"} {
		b.Run(policy, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(Replay(b.Context(), past, under(policy)))
			}
		})
	}
}

type faulty struct{ env.PolicyFunc }

func (faulty) Err() error { return errors.New("the scorer is away") }

func TestAPolicyOfOnesOwnIsReplayedAndNamesItsFault(t *testing.T) {
	past := Past{To: 1000, Machines: []Machine{machine("m"), machine("n")}, Jobs: []Job{ran("a", 0, 0, 300, "n:0"), ran("b", 0, 300, 400, "n:0")}}
	setup := under("mine")
	setup.Roost.New = func() env.Policy {
		return faulty{func(*env.State) env.Decision { return env.Decision{Action: env.Action{Kind: env.Start}} }}
	}
	if _, err := Replay(t.Context(), past, setup); err == nil || err.Error() != "the scorer is away" {
		t.Errorf("got %v", err)
	}
}
