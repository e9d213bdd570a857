package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/internal/schedule"
	"github.com/roost/roost/internal/shareddata"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// generated returns a gym whose small cluster is busy enough for a queue to form.
func generated(jobs int, change func([]env.Job, *env.Options)) *env.Gym {
	nodes, options := must(env.ParseCluster("v100=2x4,a100=1x4,t4=1x4")), env.DefaultOptions()
	drawn := must(trace.Generate(trace.Workload{Jobs: jobs, Load: 1.2, Nodes: nodes}, 7))
	if change != nil {
		change(drawn, &options)
	}
	return must(env.NewGym(must(env.NewCluster(nodes, nil)), drawn, options))
}

// sameSchedule plays an episode with the server's policy at hand, then through the server.
func sameSchedule(t *testing.T, s *live, local, replayed *env.Gym) env.Result {
	t.Helper()
	rows := func(result env.Result) []string {
		path := filepath.Join(t.TempDir(), "schedule.csv")
		if err := schedule.Save(path, local.State().Cluster(), result.Schedule); err != nil {
			t.Fatal(err)
		}
		return strings.Split(string(must(os.ReadFile(path))), "\n")
	}
	want := rows(must(local.Play(must(agent.New(s.config.Policy, s.config.Agent)), 1)))
	result, err := Replay{Server: s.URL()}.Play(t.Context(), replayed, 1)
	if err != nil {
		t.Fatal(err)
	}
	for i, got := range rows(result) {
		if got != want[i] {
			t.Fatalf("the replay has %s, want %s", got, want[i])
		}
	}
	return result
}

func everyKind(jobs []env.Job, _ *env.Options) {
	for i := range jobs {
		if j := &jobs[i]; j.GPUs > 1 {
			j.MinGPUs, j.Mixed = 1, i%2 == 0
		} else if i%3 == 0 {
			j.Sliced = true
		} else if i%3 == 1 {
			j.Fraction = 0.5
		}
	}
}

func TestReplayGivesTheSameSchedule(t *testing.T) {
	for name, c := range map[string]struct {
		policy        string
		minConfidence float64
		change        func([]env.Job, *env.Options)
	}{
		"agent":             {"agent", agent.DefaultOptions().MinConfidence, nil},
		"no fallback":       {"agent", 0, nil},
		"fifo":              {"fifo", 0, nil},
		"wrong estimates":   {"agent", 0.5, func(_ []env.Job, o *env.Options) { o.EstimateError = 0.5 }},
		"every kind of job": {"packer", 0, everyKind},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, func(config *Config) {
				config.Policy, config.Agent.MinConfidence, config.Rules.MaxWait = c.policy, c.minConfidence, 0
			})
			gym := generated(80, c.change)
			sameSchedule(t, s, gym, gym)
		})
	}
}

func TestReplayFollowsTheServersGuard(t *testing.T) {
	s := start(t, func(c *Config) { c.Rules.MaxWait = 3600 })
	sameSchedule(t, s, generated(80, func(_ []env.Job, o *env.Options) { o.MaxWait = 3600 }), generated(80, nil))
	if _, metrics := s.call("GET /metrics", ""); strings.Contains(metrics, `{action="start",source="guard"} 0`) {
		t.Error("the guard started nothing")
	}
}

// drawnLog is like a site's: whole seconds, so that many events fall together, and
// users who submit bursts of like jobs with limits.
func drawnLog(jobs int, options env.Options) *env.Gym {
	random, submit := rand.New(rand.NewPCG(1, 0)), 0.0
	var log []env.Job
	for len(log) < jobs {
		user := random.IntN(6)
		job := env.Job{
			User: fmt.Sprint("u", user), Account: fmt.Sprint("a", user%3), GPUs: 1 << max(random.IntN(6)-2, 0),
			Limit: []float64{0, 1800, 7200, 7200}[random.IntN(4)], Priority: random.IntN(8) / 7,
		}
		submit += float64(60 * random.IntN(20))
		for i := range 1 << random.IntN(4) {
			job.Name, job.Title, job.Submit = fmt.Sprint("j", len(log)), fmt.Sprint("sweep-", i), submit+float64(i/3)
			job.Duration = min(float64(60*(1+random.IntN(5+15*user))), cmp.Or(job.Limit, math.Inf(1)))
			if len(log)%5 == 4 {
				job.Outcome = "running"
			}
			log = append(log, job)
		}
	}
	return must(env.NewGym(must(env.NewCluster(must(env.ParseCluster("v100=2x8")), nil)), log, options))
}

func TestReplayWithHiddenRunTimesGivesTheSameSchedule(t *testing.T) {
	const jobs = 70
	guarded := env.Rules{JCTWeight: env.DefaultJCTWeight, MaxWait: 1800}
	shared := guarded
	shared.FairShare = &env.FairShare{Weights: map[string]float64{"a0": 2}, Quotas: map[string]int{"a1": 8}}
	log := func(o env.Options) *env.Gym { return drawnLog(jobs, o) }
	for name, c := range map[string]struct {
		rules env.Rules
		gym   func(env.Options) *env.Gym
	}{
		"pairs": {guarded, func(o env.Options) *env.Gym { return generated(jobs, func(_ []env.Job, own *env.Options) { *own = o }) }},
		"run_times": {guarded, func(o env.Options) *env.Gym {
			cluster, drawn, err := trace.Scenario("plan", 1)
			return must(env.NewGym(must(cluster, err), drawn[:jobs], o))
		}},
		"a log":                 {env.DefaultOptions().Rules, log},
		"a log with the guard":  {guarded, log},
		"a log with fair share": {shared, log},
	} {
		for _, policy := range []string{"packer", "sjf", "agent"} {
			t.Run(name+"/"+policy, func(t *testing.T) {
				t.Parallel()
				s := start(t, func(config *Config) { config.Policy, config.Rules = policy, c.rules })
				gym := c.gym(env.Options{Rules: c.rules, HiddenRunTimes: true})
				sameSchedule(t, s, gym, gym)
			})
		}
	}
}

// The server checks the claims of jobs that have an owner, and must find what the gym does.
func TestReplayWithClaimsGivesTheSameSchedule(t *testing.T) {
	s := start(t, func(c *Config) { c.Rules.MaxWait = 1800 })
	for _, estimateError := range []float64{0, 0.5} {
		gym := drawnLog(70, env.Options{Rules: s.config.Rules, EstimateError: estimateError})
		sameSchedule(t, s, gym, gym)
	}
}

func TestReplayWithStopsAndFailuresGivesTheSameSchedule(t *testing.T) {
	const jobs = 60
	plain := env.DefaultOptions().Rules
	guarded := env.Rules{JCTWeight: env.DefaultJCTWeight, MaxWait: 1800}
	shared := guarded
	shared.FairShare = &env.FairShare{Weights: map[string]float64{"a0": 2}, Quotas: map[string]int{"a1": 8}}
	restart, failures := new(env.Restart(120)), &env.Failures{Every: 4 * 3600, Repair: 1800, SaveEvery: 900}
	workloads := map[string]func(env.Options) *env.Gym{
		"drawn": func(o env.Options) *env.Gym { return generated(jobs, func(_ []env.Job, own *env.Options) { *own = o }) },
		"every kind of job": func(o env.Options) *env.Gym {
			return generated(jobs, func(jobs []env.Job, own *env.Options) { *own = o; everyKind(jobs, own) })
		},
		"a log": func(o env.Options) *env.Gym { return drawnLog(jobs, o) },
	}
	for name, options := range map[string]env.Options{
		"stops":               {Rules: plain, Restart: restart},
		"free stops":          {Rules: guarded, Restart: new(env.Restart(0))},
		"the guard":           {Rules: guarded, Restart: restart},
		"hidden":              {Rules: guarded, Restart: restart, HiddenRunTimes: true},
		"wrong estimates":     {Rules: plain, Restart: restart, EstimateError: 0.5},
		"failures":            {Rules: guarded, Failures: failures},
		"stops and failures":  {Rules: guarded, Restart: restart, Failures: failures},
		"hidden and failures": {Rules: guarded, Restart: restart, Failures: failures, HiddenRunTimes: true},
		"fair share":          {Rules: shared, Restart: restart, Failures: failures, HiddenRunTimes: true},
	} {
		for workload, build := range workloads {
			t.Run(name+"/"+workload, func(t *testing.T) {
				t.Parallel()
				gym := build(options)
				result := sameSchedule(t, start(t, func(c *Config) { c.Rules = options.Rules }), gym, gym)
				if (result.Stops > 0) != (options.Restart != nil) || (result.Failures > 0) != (options.Failures != nil) {
					t.Errorf("there were %d stops and %d failures", result.Stops, result.Failures)
				}
			})
		}
	}
}

func TestReplaysAtOnceLearnApart(t *testing.T) {
	s := start(t, nil)
	for jobs := 40; jobs <= 50; jobs += 10 {
		t.Run(fmt.Sprint(jobs), func(t *testing.T) {
			t.Parallel()
			gym := drawnLog(jobs, env.Options{Rules: s.config.Rules, HiddenRunTimes: true})
			sameSchedule(t, s, gym, gym)
		})
	}
}

func TestReplayGivesTheSameScheduleOnTheBenchmark(t *testing.T) {
	speeds := must(profile.Load(shareddata.Path(t, "data/gavel/simulation_throughputs.json.gz")))
	cluster := must(env.NewCluster(must(env.ParseCluster("v100=2x8,p100=2x8,k80=2x8")), speeds))
	for episode, policy := range map[string]string{"000": "packer", "001": "packer", "002": "packer", "003": "agent"} {
		t.Run(policy+"-"+episode, func(t *testing.T) {
			t.Parallel()
			s := start(t, func(c *Config) { c.Policy, c.Profile, c.Rules.MaxWait = policy, speeds, 0 })
			jobs := must(trace.Load(shareddata.Path(t, "bench/valid/"+episode+".csv"), trace.Options{}))[0].Jobs
			if policy == "agent" {
				jobs = jobs[:100] // look-ahead is slow
			}
			gym := must(env.NewGym(cluster, jobs, env.DefaultOptions()))
			sameSchedule(t, s, gym, gym)
		})
	}
}

func TestReplayFailsClearly(t *testing.T) {
	other := func(answer string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { reply(w, 200, jsonText, []byte(answer)) }))
		t.Cleanup(server.Close)
		return server.URL
	}
	s := start(t, func(c *Config) { c.Token = "token" })
	for want, replay := range map[string]Replay{
		"is not a URL":         {Server: "127.0.0.1"},
		"speed: -1":            {Server: s.URL(), Speed: -1},
		"401 Unauthorized: au": {Server: s.URL()},
		"is it a Roost server": {Server: other("<html>")},
		"cannot follow":        {Server: other(`{"decisions":[]}`)},
		"the same --profile":   {Server: other(`{"decisions":[]}`)},
		"not GPUs of":          {Server: other(`{"decisions":[{"job":"j0","action":"start"}]}`)},
	} {
		if _, err := replay.Play(t.Context(), generated(5, nil), 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}

	// At this speed the second instant never comes.
	ctx, cancel := context.WithCancel(t.Context())
	_, logged := s.core.Journal().Last()
	go func() {
		<-logged
		cancel()
	}()
	if _, err := (Replay{Server: s.URL(), Token: "token", Speed: 1e-12}).Play(ctx, generated(5, nil), 1); !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupted replay gave %v", err)
	}
}
