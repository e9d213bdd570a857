package serve

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/serve/internal/api"
)

// A live server listens on loopback until the test ends, or stop is called.
type live struct {
	*Server
	t      testing.TB
	client *http.Client
	stop   func()
}

func start(t testing.TB, change func(*Config)) *live {
	t.Helper()
	config := DefaultConfig()
	config.Listen, config.Policy, config.TimeLimit = "127.0.0.1:0", "packer", 0
	if change != nil {
		change(&config)
	}
	server, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- server.Serve(ctx) }()
	s := &live{Server: server, t: t, client: &http.Client{Transport: &http.Transport{}}}
	s.stop = sync.OnceFunc(func() {
		s.client.CloseIdleConnections()
		cancel()
		if err := errors.Join(<-served, server.Close()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(s.stop)
	return s
}

// call takes a request such as "GET /healthz", and headers as names and values in turn.
func (s *live) call(route, body string, headers ...string) (int, string) {
	s.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequest(method, s.URL()+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := s.client.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

func (s *live) expect(status int, part, route, body string, headers ...string) string {
	s.t.Helper()
	got, text := s.call(route, body, headers...)
	if got != status || !strings.Contains(text, part) {
		s.t.Errorf("%s %.200s %q: got %d %.500s, want %d with %q", route, body, headers, got, text, status, part)
	}
	return text
}

func (s *live) answer(body string) (answer api.Answer) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.expect(200, "", "POST /v1/decide", body)), &answer); err != nil {
		s.t.Fatal(err)
	}
	return answer
}

// snapshot describes a node of two GPUs.
func snapshot(now, running, pending string) string {
	return `{"now":` + now + `,"nodes":[{"name":"n","gpu_type":"a100","gpus":2}],"running":[` + running + `],"pending":[` + pending + `]}`
}

const (
	small    = `{"job":"team/small","submit":5,"gpus":1,"duration":600,"deadline":2470,"exclusive":true}`
	smallRun = `{"job":"team/small","submit":5,"gpus":1,"duration":300,"deadline":2470,"exclusive":true,"on":["n:1"]}`
	large    = `{"job":"large","submit":1,"gpus":2,"duration":900,"deadline":5000}`
	old      = `{"job":"old","submit":0,"gpus":1,"duration":1200,"on":["n:0"]}`
)

func TestDecide(t *testing.T) {
	answer := start(t, nil).answer("\ufeff" + snapshot("10", old, large+","+small))
	got, _ := json.Marshal(answer.Decisions)
	want := `[{"job":"team/small","action":"start","on":["n:1"],"source":"packer","confidence":1,` +
		`"reason":"meets its deadline by 31 min on a free a100","slack":1860},` +
		`{"job":"large","action":"wait","source":"forced","confidence":1,"reason":"needs 2 GPUs and nothing that it can use has room; ` +
		`room on a100 is expected in 20 min; it must start within 68 min to meet its deadline","cause":"no_room","room_at":1210,"slack":4090}]`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if answer.History.Jobs != 3 || answer.Wake != 1+24*3600 {
		t.Errorf("history has %d jobs, and wake is %v", answer.History.Jobs, answer.Wake)
	}
}

func TestRequestSetsItsTimeLimit(t *testing.T) {
	s := start(t, func(c *Config) { c.TimeLimit = 1 })
	body := snapshot("10", old, small)
	if d := s.answer(body).Decisions[0]; d.Source != "fallback" || !strings.Contains(d.Reason, "time limit") {
		t.Errorf("with the server's limit of 1 ns: %+v", d)
	}
	if d := s.answer(`{"time_limit":0,` + body[1:]).Decisions[0]; d.Source != "packer" {
		t.Errorf("with no limit: %+v", d)
	}
	s.expect(200, `roost_policy_failures_total{cause="time_limit"} 1`, "GET /metrics", "")
}

func TestBadRequestsNameTheField(t *testing.T) {
	s, resources := start(t, nil), map[int]int{}
	for i := range api.MaxResources + 1 {
		resources[i] = 1
	}
	for body, want := range map[string]string{
		``:                                    "body: the JSON ends too early",
		`[]`:                                  "body: it must be a JSON object",
		`{"now":1}`:                           "nodes: the cluster has none",
		`{"now":1,"now":2}`:                   "now: it is given twice",
		`{"nodes":[{}]}`:                      "now: it is missing",
		`{"node":[]}`:                         "node: unknown field",
		`{"nodes":{}}`:                        "nodes: it must be a list",
		`{"history":{"jobs":0.5}}`:            "history.jobs: it must be a whole number",
		snapshot("NaN", "", ""):               "now: invalid character",
		snapshot("1e999", "", ""):             "now: it must be a finite number",
		snapshot("1", "", "") + "{}":          "body: more follows",
		snapshot(`1,"time_limit":-1`, "", ""): "time_limit: -1",
		snapshot("1", "", small+`,{"job":"x","gpu":1}`):                                   "pending[1].gpu: unknown field",
		snapshot("1", `{"job":"x","gpus":"1"}`, ""):                                       "running[0].gpus: it must be a whole number, not string",
		snapshot("1", "", `{"job":"x","gpus":-1,"duration":1}`):                           "pending[0].gpus: -1",
		snapshot("1", "", `{"job":"x","gpus":3,"duration":1}`):                            "pending[0].gpus: no ",
		snapshot("1.7e9", "", small+`,{"job":"x","gpus":1}`):                              "pending[1].submit: it is missing",
		snapshot("1", "", small+","+small):                                                "pending[1].job: an earlier job",
		snapshot("1", "", `{"job":"x","resources":{"":1}}`):                               "pending[0].resources: a name must",
		`{"now":1,"nodes":[{"resources":` + string(must(json.Marshal(resources))) + `}]}`: "nodes[0].resources: they pass the limit of 64",
		snapshot(`1,"history":{"counted":"`+strings.Repeat("A", 2e6)+`"}`, "", ""):        "history.counted: it passes",
		snapshot("1", "", `{"job":"x","nodes":["a|b"]}`):                                  "pending[0].nodes: a name may not hold |",
		snapshot("1", "", `null`):                                                         "pending[0]: it must be an object, not null",
		snapshot("1", strings.Replace(old, "n:0", "n:2", 1), ""):                          "running[0].on: ",
		snapshot("1", "", `{"job":"`+strings.Repeat("x", 2000)+`"}`):                      "pending[0].job: the name must have 1 to 1024",
		snapshot("1", "", `{"job":"x","user":"`+strings.Repeat("x", 2000)+`"}`):           "pending[0].user: it passes the limit of 1024",
		snapshot("1", "", `{"job":"x","account":"`+strings.Repeat("x", 2000)+`"}`):        "pending[0].account: it passes the limit of 1024",
		snapshot("1", "", `{"job":"x","model":"`+strings.Repeat("x", 2e6)+`"}`):           "pending[0].model: it passes the limit of 1024",
		snapshot("1", "", `{"job":"x","run_times":{"`+strings.Repeat("x", 2000)+`":1}}`):  "pending[0].run_times: it passes the limit of 1024",
		snapshot("1", "", `{"job":"x","accuracy":[`+strings.Repeat("0.125,", 2e5)+`1]}`):  "pending[0].job: its nodes, accuracy and other lists pass the limit of 1 MB",
		snapshot(`1,"unfinished":[7]`, "", ""):                                            "unfinished[0]: it must be",
		snapshot("1", `{"job":"x","name":"`+strings.Repeat("x", 2000)+`"}`, ""):           "running[0].name: it passes the limit of 1024",
		snapshot("1", "", `{"job":"x","gpus":1,"limit":-5}`):                              "pending[0].limit: -5",
		snapshot("1", "", `{"job":"x","gpus":1,"restart":"soon"}`):                        "pending[0]",
		snapshot("1", "", strings.Repeat("{},", 100_000)+"{}"):                            "pending: the list passes the limit",
	} {
		s.expect(400, `{"error":"`+want, "POST /v1/decide", body)
	}
	s.expect(400, "Roost-Simulation: it passes", "POST /v1/decide", snapshot("1", "", ""), api.SimulationHeader, strings.Repeat("x", 2000))
	s.expect(405, `"method: use POST`, "GET /v1/decide", "")
	s.expect(404, `"path: `, "GET /v1/nothing", "")
	s.expect(400, `"after: `, "GET /v1/stream?after=-1", "")
}

func TestJobsAndTraceOutliveTheServer(t *testing.T) {
	data := t.TempDir()
	s := start(t, func(c *Config) { c.Data = data })
	s.answer(snapshot("10", old, large+","+small))
	s.answer(snapshot("310", smallRun, large))
	s.stop()

	s = start(t, func(c *Config) { c.Data = data })
	s.expect(200, `"cause":"no_room","reason":"needs 2 GPUs`, "GET /v1/jobs/large", "")
	s.expect(200, `"status":"running"`, "GET /v1/jobs/team/small", "")
	s.answer(snapshot("2500", "", ""))
	s.expect(200, `"start":10,"end":2500,"slack":-30,"late":true`, "GET /v1/jobs/team%2Fsmall", "")
	s.expect(200, `"status":"withdrawn"`, "GET /v1/jobs/large", "")
	s.expect(404, `"job: `, "GET /v1/jobs/other", "")
	s.expect(200, "roost_deadlines_missed_total 1", "GET /metrics", "")

	seen, err := trace.Read(strings.NewReader(s.expect(200, "", "GET /v1/trace", "")), "seen", trace.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if len(seen.Jobs) != 3 || seen.Jobs[2].Name != "team/small" || seen.Jobs[2].Duration != 600 || !seen.Jobs[2].Exclusive {
		t.Errorf("the trace holds %+v", seen.Jobs)
	}
}

func TestReportsKeepJobsOffGPUs(t *testing.T) {
	s := start(t, nil)
	const route = "POST /v1/nodes/n/report"
	s.expect(204, "", route, `{"gpus":[{"index":0,"healthy":false,"problem":"Xid 79"},
		{"index":1,"uuid":"GPU-1","memory_used":1200,"memory_total":81920,"utilisation":0.4,"healthy":true,"problem":""}]}`)
	s.expect(200, `"on":["n:1"]`, "POST /v1/decide", snapshot("10", "", small))
	s.expect(200, "with 1 GPU unavailable", "POST /v1/decide", snapshot("10", "", large))
	s.expect(204, "", route, `{"gpus":[{"index":0,"healthy":true}]}`)
	s.expect(200, `"on":["n:0","n:1"]`, "POST /v1/decide", snapshot("10", "", large))

	s.expect(400, "gpus[0].healthy: it is missing", route, `{"gpus":[{"index":0}]}`)
	s.expect(400, "gpus[1].index: 0 is that of an earlier", route, `{"gpus":[{"healthy":true},{"healthy":true}]}`)
	s.expect(400, "gpus[0].utilisation: 40", route, `{"gpus":[{"utilisation":40}]}`)
	s.expect(400, "gpus: the report has none", route, `{}`)
}

func TestReloadKeepsTheOldPolicyIfTheNewIsBad(t *testing.T) {
	s := start(t, func(c *Config) { c.Policy, c.Agent.MinConfidence = "agent", 0 })
	if s.Reload(func() (agent.Options, error) { return agent.Options{Checkpoint: &checkpoints.Checkpoint{}}, nil }) == nil {
		t.Error("a checkpoint without a network was taken")
	}
	s.expect(200, `"source":"network"`, "POST /v1/decide", snapshot("10", old, small))
	s.expect(200, `roost_reloads_total{outcome="failed"} 1`, "GET /metrics", "")
}

func TestReadiness(t *testing.T) {
	s := start(t, nil)
	s.expect(200, "ok", "GET /readyz", "")
	s.core.AddReadyCheck(func() error { return errors.New("not in step") })
	s.expect(503, "not in step", "GET /readyz", "")
	s.expect(200, "ok", "GET /healthz", "")

	s.core.Close()
	s.expect(503, "decision log", "POST /v1/decide", snapshot("10", old, small))
}
