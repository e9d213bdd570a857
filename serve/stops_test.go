package serve

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/serve/internal/api"
)

// A long job holds the whole node, and a short one with a deadline cannot wait for it.
const (
	long    = `{"job":"long","submit":0,"gpus":2,"duration":86400,"restart":120`
	longRun = long + `,"start":0,"elapsed":1000,"on":["n:0","n:1"]}`
	urgent  = `{"job":"urgent","submit":1000,"gpus":2,"duration":600,"deadline":2000`
)

func withStopping(body string) string {
	return `{"stopping":[{"job":"long","on":["n:0","n:1"]}],` + body[1:]
}

// brief spells decisions as in "long stop, urgent start after [long]".
func brief(answer api.Answer) string {
	var parts []string
	for _, d := range answer.Decisions {
		text := d.Job + " " + d.Action
		if len(d.After) > 0 {
			text += fmt.Sprint(" after ", d.After)
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, ", ")
}

func (s *live) decides(body, want string) api.Answer {
	s.t.Helper()
	answer := s.answer(body)
	if got := brief(answer); got != want {
		s.t.Fatalf("got %q, want %q", got, want)
	}
	return answer
}

// The caller sends no progress, and the server is restarted half way.
func TestAStopFromItsDecisionToTheJobsEnd(t *testing.T) {
	data := t.TempDir()
	s := start(t, func(c *Config) { c.Data = data })
	answer := s.decides(snapshot("1000", longRun, urgent+"}"), "long stop, urgent start after [long], long wait")
	const reason = "makes room for urgent, which then ends 23.7 h sooner, in time for a deadline that it would have missed; its restart will take 2 min"
	if stop := answer.Decisions[0]; stop.For != "urgent" || stop.Reason != reason || !slices.Equal(stop.On, []string{"n:0", "n:1"}) {
		t.Errorf("the stop is %+v", stop)
	}
	s.expect(200, `roost_decisions_total{action="stop",source="packer"} 1`, "GET /metrics", "")

	s.decides(withStopping(snapshot("1010", "", long+"},"+urgent+"}")), "urgent start after [long], long wait")
	s.decides(snapshot("1030", "", long+"},"+urgent+"}"), "urgent start, long wait")
	s.stop()
	s = start(t, func(c *Config) { c.Data = data })
	s.expect(200, `"status":"waiting","gpus":2,"submit":0,"stops":1,"held":1000`, "GET /v1/jobs/long", "")
	s.expect(200, reason, "GET /v1/jobs/long", "")

	s.decides(snapshot("1630", "", long+"}"), "long start")
	s.expect(200, `"start":1630,"end":87150`, "GET /v1/jobs/long", "")

	// It is safe until it has worked for as long as the restart took, and the answer says when that is.
	again := `{"job":"again","submit":1700,"gpus":2,"duration":600,"deadline":2700}`
	if wake := s.decides(snapshot("1700", long+`,"on":["n:0","n:1"]}`, again), "again wait").Wake; wake != 1870 {
		t.Errorf("the answer says to ask again at %v", wake)
	}
	s.decides(snapshot("1870", long+`,"elapsed":120,"on":["n:0","n:1"]}`, again), "long stop, again start after [long], long wait")
	s.expect(200, `"stops":2,"held":1240`, "GET /v1/jobs/long", "")
	if state, _, err := s.core.State(false); err != nil || !strings.Contains(string(state), `"ended":1,"deadlines_met":1,`) {
		t.Errorf("only the urgent job has ended, and the state is %s (%v)", state, err)
	}
}

func TestAStoppingJobsMemoryDoesNotCloseItsGPUs(t *testing.T) {
	s := start(t, nil)
	s.expect(204, "", "POST /v1/nodes/n/report", `{"gpus":[{"index":0,"memory_used":30000,"memory_total":40000,"healthy":true}]}`)
	s.decides(snapshot("1010", "", urgent+"}"), "urgent wait")
	s.decides(withStopping(snapshot("1010", "", urgent+"}")), "urgent start after [long]")
}

func TestAJobThatIsStoppingWaitsForItself(t *testing.T) {
	s := start(t, nil)
	const one = `{"job":"one","submit":0,"gpus":1,"duration":600,"restart":5}`
	body := `{"now":9,"nodes":[{"name":"n","gpu_type":"a100","gpus":2,"unavailable":[0]}],"pending":[` + one + `],"stopping":[{"job":"one","on":["n:0"]}]}`
	s.decides(body, "one start after [one]")
}

func TestAJobMovesOnlyToNodesThatItMayUse(t *testing.T) {
	const body = `{"now":9,"nodes":[{"name":"slow","gpu_type":"k80","gpus":1},{"name":"fast","gpu_type":"a100","gpus":1}],
		"running":[{"job":"a","gpus":1,"run_times":{"k80":90000,"a100":9000},"restart":5,"on":["slow:0"],"nodes":[%s]}]}`
	start(t, nil).decides(fmt.Sprintf(body, `"slow","fast"`), "a stop, a start after [a]")
	start(t, nil).decides(fmt.Sprintf(body, `"slow"`), "")
}

func TestStoppingIsChecked(t *testing.T) {
	s := start(t, nil)
	for list, want := range map[string]string{
		`{"job":"old","on":["n:0"]}`: "stopping[0].job: the job is among the running; list it as pending",
		`{"on":["n:0"]}`:             "stopping[0].job: the name must",
		`{"job":"a"}`:                "stopping[0].on: it names no GPUs",
		`{"job":"a","on":["n:1"]},{"job":"a","on":["n:1"]}`: "stopping[1].job: it is given twice",
		`{"job":"a","on":["n:2"]}`:                          `stopping[0].on: \"n:2\" is not a GPU of the cluster`,
		`{"job":"a","on":["n"]}`:                            "is not a GPU of the cluster",
		`"a"`:                                               "stopping[0]: it must be an object, not string",
	} {
		s.expect(400, want, "POST /v1/decide", `{"stopping":[`+list+`],`+snapshot("10", old, "")[1:])
	}
}

// The job loses its node after 1,000 s, and does the rest of its work after a restart of 120 s.
func TestTheTraceHasAllTheStretchesOfAJob(t *testing.T) {
	const job = `{"job":"a","submit":0,"gpus":1,"user":"u","restart":120}`
	s := start(t, nil)
	s.decides(snapshot("50", "", job), "a start")
	s.decides(strings.Replace(snapshot("1050", "", job), `"gpus":2`, `"gpus":2,"unavailable":[0,1]`, 1), "a wait")
	if seen := s.expect(200, "", "GET /v1/trace", ""); strings.Contains(seen, "\na,") {
		t.Errorf("a job that has not ended is in the trace:\n%s", seen)
	}
	s.decides(snapshot("5000", "", job), "a start")
	s.answer(snapshot("5620", "", ""))
	seen := must(trace.Read(strings.NewReader(s.expect(200, "", "GET /v1/trace", "")), "seen", trace.Options{}))
	if a := seen.Jobs[0]; math.Abs(a.Duration-1500) > 1e-3 || *a.Start != 50 || a.Outcome != "" {
		t.Errorf("the trace has %+v", a)
	}
}

// watch plays a gym through a server, and shows each request and its answer to f.
func (s *live) watch(gym *env.Gym, change func(*api.Request), f func(*api.Request, *api.Answer)) env.Result {
	route := decideRoute{client: s.client, url: s.URL() + "/v1/decide"}
	p := &remote{ctx: s.t.Context(), send: func(ctx context.Context, request *api.Request) (*api.Answer, error) {
		change(request)
		answer, err := route.post(ctx, request)
		f(request, answer)
		return answer, err
	}}
	return must(p.play(gym, 1))
}

func restarts(which func(i int) *env.Restart) func([]env.Job, *env.Options) {
	return func(jobs []env.Job, o *env.Options) {
		everyKind(jobs, o)
		for i := range jobs {
			jobs[i].Restart = which(i)
		}
	}
}

func TestOnlyAJobThatGivesARestartIsStopped(t *testing.T) {
	kinds := []*env.Restart{nil, new(env.Restart(math.Inf(1))), new(env.Restart(60))}
	for _, policy := range []string{"packer", "agent"} {
		for _, used := range []int{1, 3} { // with 1, the requests are those of the first release
			s, stops := start(t, func(c *Config) { c.Policy = policy }), 0
			gym := generated(30, restarts(func(i int) *env.Restart { return kinds[i%used] }))
			s.watch(gym, func(*api.Request) {}, func(request *api.Request, answer *api.Answer) {
				for _, d := range answer.Decisions {
					i := slices.IndexFunc(request.Running, func(j env.RunningJob) bool { return j.Name == d.Job })
					if i >= 0 && (request.Running[i].Restart == nil || request.Running[i].Restart.Never()) || used == 1 && len(d.After) > 0 {
						t.Fatalf("%s decided %+v", policy, d)
					}
					if d.Action == api.Stop {
						stops++
					}
				}
			})
			if (stops > 0) != (used == 3) {
				t.Errorf("%s made %d stops with %d kinds of job", policy, stops, used)
			}
		}
	}
}

// However long each stop takes, a caller that heeds after never has two jobs meet that are not partners.
func TestAStartWaitsForEveryJobInItsWay(t *testing.T) {
	s, unasked := start(t, nil), 0
	gym := generated(60, restarts(func(int) *env.Restart { return new(env.Restart(60)) }))
	result := s.watch(gym, func(*api.Request) {}, func(request *api.Request, answer *api.Answer) {
		stoppedFor := map[string]string{}
		for _, d := range answer.Decisions {
			if d.Action == api.Stop {
				stoppedFor[d.Job] = d.For
			}
		}
		for _, d := range answer.Decisions {
			for _, old := range request.Running {
				meets := old.Name == d.Job || slices.ContainsFunc(old.On, func(gpu string) bool { return slices.Contains(d.On, gpu) })
				beneficiary, stopped := stoppedFor[old.Name]
				if d.Action != api.Start || !meets || !stopped && slices.Contains(d.Partners, old.Name) {
					continue
				}
				if !stopped || !slices.Contains(d.After, old.Name) {
					t.Fatalf("at %v, %+v does not wait for %s on %v", request.Now, d, old.Name, old.On)
				}
				if beneficiary != d.Job && old.Name != d.Job {
					unasked++
				}
			}
		}
	})
	if unasked == 0 {
		t.Error("no start took GPUs that were freed for another job")
	}

	// The stream has each stop and each end once, and a job leaves its GPUs before another takes them.
	stops, ends, leaving := 0, 0, ""
	must(s.core.Journal().Events(0, func(text []byte) bool {
		var event struct{ Type, Job, Action, Status string }
		if err := json.Unmarshal(text, &event); err != nil || leaving != "" && (event.Job != leaving || event.Status != api.Waiting) {
			t.Fatalf("the stop of %s is followed by %s (%v)", leaving, text, err)
		}
		leaving = ""
		if event.Action == api.Stop {
			stops, leaving = stops+1, event.Job
		} else if event.Type == api.EventEnd {
			ends++
		}
		return true
	}))
	if stops != result.Stops || ends != result.Jobs {
		t.Errorf("the stream has %d stops and %d ends, want %d and %d", stops, ends, result.Stops, result.Jobs)
	}
}

func TestACallerNeedNotSendProgress(t *testing.T) {
	rules := env.Rules{JCTWeight: env.DefaultJCTWeight, MaxWait: 1800}
	for name, hidden := range map[string]bool{"known": false, "hidden": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := env.Options{Rules: rules, HiddenRunTimes: hidden, Restart: new(env.Restart(120)), Failures: &env.Failures{Every: 4 * 3600, Repair: 1800}}
			gym, s := generated(50, func(_ []env.Job, own *env.Options) { *own = options }), start(t, func(c *Config) { c.Rules = rules })
			want := s.watch(gym, func(*api.Request) {}, func(*api.Request, *api.Answer) {})
			got := s.watch(gym, func(request *api.Request) {
				for i := range request.Running {
					request.Running[i].Progress = env.Progress{}
				}
				for i := range request.Pending {
					request.Pending[i].Progress = env.Progress{}
				}
			}, func(*api.Request, *api.Answer) {})
			if got.Stops != want.Stops || math.Abs(got.Cost-want.Cost) > 1e-9 || want.Stops == 0 || want.Failures == 0 {
				t.Errorf("without progress there were %d stops at a cost of %v, and with it %d at %v", got.Stops, got.Cost, want.Stops, want.Cost)
			}
		})
	}
}
