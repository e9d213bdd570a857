package env_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/env"
)

// stretches plays the jobs, and returns JOB@START-END/GPUS for each stretch.
func stretches(t *testing.T, p env.Policy, spec string, options env.Options, jobs []env.Job) (string, env.Result) {
	t.Helper()
	result, err := plainGym(t, spec, options, jobs...).Play(p, 1)
	succeed(t, err)
	var all []string
	for _, e := range result.Schedule {
		all = append(all, fmt.Sprintf("%s@%.0f-%.0f/%d", e.Job.Name, e.Start, e.End, len(e.On)))
	}
	return strings.Join(all, " "), result
}

func TestThePackerStopsMovesAndResizes(t *testing.T) {
	for name, c := range map[string]struct{ cluster, rows, want string }{
		"a short job takes a long one's place": {"v100=1x1", `job,submit,gpus,duration,restart
			long,0,1,10000,10 short,100,1,50,`, "long@0-100/1 long@150-10060/1 short@100-150/1"},
		"unless that does not allow it": {"v100=1x1", `job,submit,gpus,duration,restart
			long,0,1,10000,never short,100,1,50,`, "long@0-10000/1 short@10000-10050/1"},
		"or has a higher priority": {"v100=1x1", `job,submit,gpus,duration,restart,priority
			long,0,1,10000,10,1 short,100,1,50,,0`, "long@0-10000/1 short@10000-10050/1"},
		"a higher priority stops even a shorter job": {"v100=1x1", `job,submit,gpus,duration,restart,priority
			low,0,1,1000,10,0 high,100,1,50000,,1`, "low@0-100/1 low@50100-51010/1 high@100-50100/1"},
		"no job is stopped to spare less than its restart": {"v100=1x1", `job,submit,gpus,duration,restart
			long,0,1,10000,1800 short,9700,1,50,`, "long@0-10000/1 short@10000-10050/1"},
		"a job that has just restarted works for a while": {"v100=1x1", `job,submit,gpus,duration,restart
			long,0,1,100000,100 a,100,1,50, b,160,1,50,`, "long@0-100/1 long@150-350/1 long@400-100300/1 a@100-150/1 b@350-400/1"},
		"a job moves to a faster type": {"a100=1x1,k80=1x1", `job,submit,gpus,run_times,restart
			first,0,1,a100=100,never slow,1,1,a100=10000|k80=50000,10`, "first@0-100/1 slow@1-100/1 slow@100-10090/1"},
		"a job moves out of a gang's way": {"v100=2x2", `job,submit,gpus,duration,restart,pod_gpus,nodes
			a,0,1,9000,never,,v100-0 filler,0,1,10,never,,v100-0 b,1,1,9000,10,, gang,100,2,9000,never,2,`,
			"a@0-9000/1 filler@0-10/1 b@1-100/1 b@100-9011/1 gang@100-9100/2"},
		"a job grows into GPUs that come free": {"v100=1x2", `job,submit,gpus,run_times,restart,max_gpus
			first,0,1,v100=100,never, elastic,1,1,v100=10099,10,2`, "first@0-100/1 elastic@1-100/1 elastic@100-5110/2"},
		"and shrinks for a short job": {"v100=1x2", `job,submit,gpus,run_times,restart,max_gpus
			elastic,0,1,v100=20190,10,2 short,100,1,v100=1000,10,`, "elastic@0-100/2 elastic@100-1100/1 elastic@1100-10610/2 short@100-1100/1"},
	} {
		t.Run(name, func(t *testing.T) {
			if got, _ := stretches(t, packer.New(), c.cluster, env.DefaultOptions(), table(t, c.rows)); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestThePackerPartsAPairWhenGPUsComeFree(t *testing.T) {
	job := func(name string, gpu string) env.RunningJob {
		return env.RunningJob{Job: env.Job{Name: name, Model: "resnet50", GPUs: 1, Duration: 9000, Restart: new(env.Restart(10))}, On: []string{gpu}}
	}
	s, err := env.Restore(env.Snapshot{Nodes: oneNode(2), Running: []env.RunningJob{job("a", "n:0"), job("b", "n:0")}}, nil, env.DefaultOptions().Rules)
	succeed(t, err)
	if a := s.Next(packer.New()).Action; a.Kind != env.Start || !slices.Equal(a.Stops, []*env.Request{a.Job}) || a.On[0] != 1 {
		t.Errorf("the packer decides %+v", a)
	}
}

func TestAnActionWithStopsHappensWholeOrNotAtAll(t *testing.T) {
	running := func(name, gpu string, restart *env.Restart) env.RunningJob {
		return env.RunningJob{Job: env.Job{Name: name, GPUs: 1, Duration: 900, Restart: restart}, On: []string{gpu}}
	}
	s, err := env.Restore(env.Snapshot{
		Nodes: oneNode(2), Pending: []env.Job{timed("gang", 2, 10)},
		Running: []env.RunningJob{running("willing", "n:0", new(env.Restart(5))), running("silent", "n:1", nil)},
	}, nil, env.Rules{})
	succeed(t, err)
	jobs := map[string]*env.Request{}
	for run := range s.Running() {
		jobs[run.Job.Name] = run.Job
	}
	for want, stops := range map[string][]*env.Request{
		`cannot stop "silent", as it gives no restart time`: {jobs["willing"], jobs["silent"]},
		`cannot stop "willing", as it is not running`:       {jobs["willing"], jobs["willing"]},
		"overlap another job's only in part":                {jobs["willing"]},
	} {
		wantError(t, s.Apply(env.Action{Kind: env.Start, Job: s.Pending()[0], On: []env.GPU{0, 1}, Stops: stops}), want)
		if s.Active() != 2 || len(s.Pending()) != 1 {
			t.Fatalf("after a refusal %d jobs run and %d wait", s.Active(), len(s.Pending()))
		}
	}
}

func TestTheGuardCountsAllOfAStoppedJobsWaitAndThenProtectsIt(t *testing.T) {
	jobs := table(t, "job,submit,gpus,duration,restart long,0,1,100000,1")
	for i := range 100 {
		jobs = append(jobs, env.Job{Name: fmt.Sprint(i), Submit: 5000 + 90*float64(i), GPUs: 1, Duration: 100})
	}
	options := env.DefaultOptions()
	options.MaxWait = 1000
	if got, _ := stretches(t, packer.New(), "v100=1x1", options, jobs); !strings.HasPrefix(got, "long@0-5000/1 long@6000-101001/1 ") {
		t.Errorf("got %.80s", got)
	}
}

func failing(saveEvery float64, outages ...env.Outage) env.Options {
	options := env.DefaultOptions()
	options.Failures = &env.Failures{Outages: outages, SaveEvery: saveEvery}
	return options
}

func TestAFailedJobGoesBackToItsLastCheckpoint(t *testing.T) {
	jobs := table(t, "job,submit,gpus,duration,restart a,0,2,1000,30")
	got, result := stretches(t, quickest{}, "v100=1x2", failing(100, env.Outage{Node: "v100-0", Down: 250, Up: 400}), jobs)
	if got != "a@0-250/2 a@400-1230/2" || result.Failures != 1 || result.Stops != 0 || result.LongestWait != 150 ||
		math.Abs(result.LostGPUTime-100) > 1e-6 || result.RestartGPUTime != 60 {
		t.Errorf("got %s, and %+v", got, result)
	}
}

func TestAJobThatIsTooLargeWhileANodeIsDownHoldsUpNoOthers(t *testing.T) {
	options := failing(0, env.Outage{Node: "v100-1", Down: 0, Up: 5000})
	options.MaxWait = 10
	got, _ := stretches(t, quickest{}, "v100=2x2", options, table(t, "job,submit,gpus,duration gang,0,4,100 a,100,1,100 b,100,1,100"))
	if got != "gang@5000-5100/4 a@100-200/1 b@100-200/1" {
		t.Errorf("got %s", got)
	}
}

func TestAnEpisodeThatCannotEndNamesTheJob(t *testing.T) {
	often := env.DefaultOptions()
	often.Failures = &env.Failures{Every: 10, Repair: 1, SaveEvery: 1000}
	for _, options := range []env.Options{often, failing(0, env.Outage{Node: "v100-0", Down: 5, Up: math.Inf(1)})} {
		_, err := plainGym(t, "v100=1x1", options, timed("a", 1, 5000)).Play(quickest{}, 1)
		wantError(t, err, `job "a": it never ends`)
	}
}

func TestDrawnFailuresComeAtTheirRate(t *testing.T) {
	options := env.DefaultOptions()
	options.Failures = &env.Failures{Every: 4000}
	if _, result := stretches(t, quickest{}, "v100=4x1", options, []env.Job{timed("a", 4, 1e6)}); math.Abs(float64(result.Failures)-1000) > 100 {
		t.Errorf("four nodes failed %d times in 250 times their mean gap", result.Failures)
	}
}
