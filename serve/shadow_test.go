package serve

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/core"
	"github.com/roost/roost/serve/internal/round"
)

// A story is a back end whose cluster has a scheduler of its own. It has the nodes m and n, of one GPU each.
type story struct {
	round.Backend // shadow mode calls nothing else
	now           float64
	jobs          []told
}

// A told job has the account of its name's first letter.
type told struct {
	name, node, outcome   string
	submit, start, end    float64
	blockedUntil, claimed float64
	allowed               []string
}

func (j *told) spec() env.Job {
	job := env.Job{Name: j.name, Account: j.name[:1], Submit: j.submit, GPUs: 1, Duration: 3600, WorkUnknown: true, Exclusive: true}
	if j.claimed > 0 {
		job.Duration, job.WorkUnknown = j.claimed, false
	}
	return job
}

func (s *story) Observe(context.Context) (seen round.Observation, _ error) {
	seen.Snapshot.Now = s.now
	for _, name := range []string{"m", "n"} {
		seen.Snapshot.Nodes = append(seen.Snapshot.Nodes, env.Node{Name: name, Type: "a100", GPUs: 1, Resources: map[string]float64{"cpu": 64 - s.now/1000}})
	}
	for _, j := range s.jobs {
		switch job := j.spec(); {
		case s.now < j.submit || s.now >= j.end:
		case s.now < j.blockedUntil:
			seen.Blocked = append(seen.Blocked, round.Blocked{Job: job, Reason: "it depends on another"})
		case s.now <= j.start: // it is shown as waiting once more
			job.Nodes = j.allowed
			seen.Snapshot.Pending = append(seen.Snapshot.Pending, job)
		default:
			seen.Snapshot.Running = append(seen.Snapshot.Running, env.RunningJob{Job: job, On: []string{j.node + ":0"}, Elapsed: s.now - j.start})
		}
	}
	return seen, nil
}

func (s *story) Departures([]string) map[string]core.Departure {
	left := map[string]core.Departure{}
	for _, j := range s.jobs {
		if job := j.spec(); j.outcome != "" {
			job.Start, job.Duration, job.MeasuredOn, job.WorkUnknown, job.Outcome = &j.start, j.end-j.start, "a100", false, j.outcome
			left[j.name] = core.Departure{At: j.end, Withdrawn: j.outcome != "completed", Job: &job}
		}
	}
	return left
}

// watch has a server look at the story every 50 s up to a time.
func (s *story) watch(server *live, until float64) {
	server.t.Helper()
	for loop := round.New(server.core, true); s.now <= until; s.now += 50 {
		if err := loop.Round(server.t.Context(), s); err != nil {
			server.t.Fatal(err)
		}
	}
}

// wasteful leaves m idle for its first 600 s.
func wasteful() *story {
	return &story{jobs: []told{
		{name: "a1", node: "n", outcome: "completed", end: 300, allowed: []string{"n"}},
		{name: "a2", node: "n", outcome: "failed", start: 300, end: 400, allowed: []string{"n"}, claimed: 9000},
		{name: "b1", node: "n", outcome: "completed", blockedUntil: 100, start: 400, end: 500},
		{name: "b2", submit: 50, start: 1e9, end: 200, claimed: 77},
		{name: "c1", node: "m", submit: 600, start: 600, end: 1e9},
	}}
}

// awaitText returns once a route's answer holds a text.
func (s *live) awaitText(route, part string) (text string) {
	s.t.Helper()
	for began := time.Now(); !strings.Contains(text, part); time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			s.t.Fatalf("%s never had %q: %.2000s", route, part, text)
		}
		_, text = s.call(route, "")
	}
	return text
}

func (s *live) awaitReplay(to float64) (r api.Replay) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.awaitText("GET /v1/shadow", fmt.Sprintf(`"to":%v,`, to))), &r); err != nil || r.Problem != "" {
		s.t.Fatal(err, r.Problem)
	}
	return r
}

func TestShadowModeIsReplayedAcrossARestart(t *testing.T) {
	data, cluster := t.TempDir(), wasteful()
	configure := func(c *Config) { c.Data, c.Policy = data, "fifo" }
	s := start(t, configure)
	s.expect(404, "shadow: nothing has been replayed", "GET /v1/shadow", "")
	s.expect(404, "cluster: ", "GET /v1/cluster", "")
	cluster.watch(s, 350)
	s.stop()
	s = start(t, configure)
	cluster.watch(s, 1000)

	// a2 may use only n, and waits as it did. Under fifo b1 waits behind it, and then takes m.
	r := s.awaitReplay(1000)
	if r.From != 0 || r.Jobs != 4 || r.Unfinished != 1 || r.LeftOut != 1 || r.Actual.Waited != 600 || r.Roost.Waited != 500 {
		t.Errorf("the replay is %+v, with %+v and %+v", r, r.Actual, r.Roost)
	}
	metrics := s.expect(200, "", "GET /metrics", "")
	for _, line := range []string{
		`roost_shadow_wait_saved_seconds{scheduler="roost"} 100`, `roost_shadow_account_wait_saved_seconds{account="b",scheduler="roost"} 100`,
		`roost_shadow_jobs_gaining{scheduler="roost"} 1`, `roost_policy_info{checkpoint="",id="",policy="fifo",role="active"} 1`,
	} {
		if !strings.Contains(metrics, line+"\n") {
			t.Errorf("/metrics lacks %s", line)
		}
	}

	const want = "job,submit,gpus,duration,measured_on,account,start,outcome,deadline,exclusive\n" +
		"a1,0,1,300,a100,a,0,completed,,true\na2,0,1,100,a100,a,300,failed,,true\nb1,0,1,100,a100,b,400,completed,,true\nc1,600,1,400,a100,c,600,running,,true\n"
	if got := s.expect(200, "", "GET /v1/trace", ""); got != want {
		t.Errorf("the trace is\n%swant\n%s", got, want)
	}
	file := filepath.Join(data, "cluster.json")
	if err := os.WriteFile(file, []byte(s.expect(200, "", "GET /v1/cluster", "")), 0o600); err != nil {
		t.Fatal(err)
	}
	if nodes := must(trace.LoadCluster(file)); len(nodes) != 2 || nodes[1].Name != "n" || nodes[1].Resources["cpu"] != 64 {
		t.Errorf("the cluster is %+v", nodes)
	}
}

func TestTimeThatNobodyWatchedIsNotMadeUp(t *testing.T) {
	data, cluster := t.TempDir(), &story{jobs: []told{{name: "a", node: "n", end: 500}}}
	s := start(t, func(c *Config) { c.Data = data })
	cluster.watch(s, 200)
	s.stop()
	s, cluster.now = start(t, func(c *Config) { c.Data = data }), 9000
	cluster.watch(s, 9100)
	s.expect(200, "\na,0,1,200,a100,a,0,running,", "GET /v1/trace", "")
	if r := s.awaitReplay(9100); r.From != 9000 || r.Jobs != 0 {
		t.Errorf("the replay is %+v", r)
	}
}

func TestChangedCheckpointsAreLoadedNamedAndScored(t *testing.T) {
	dir := t.TempDir()
	active, candidate := filepath.Join(dir, "active.safetensors"), filepath.Join(dir, "next.safetensors")
	save := func(path string, steps int64) string {
		checkpoint := must(checkpoints.Default())
		checkpoint.Progress.Steps = steps
		if err := checkpoint.Save(path); err != nil {
			t.Fatal(err)
		}
		return fmt.Sprintf("%x", sha256.Sum256(must(os.ReadFile(path))))[:12]
	}
	first, next := save(active, 1), save(candidate, 2)
	s := start(t, func(c *Config) { c.Policy, c.CheckpointFile, c.CandidateFile = "agent", active, candidate })
	s.expect(200, `roost_policy_info{checkpoint="next.safetensors",id="`+next+`",policy="agent",role="candidate"} 1`, "GET /metrics", "")
	s.answer(snapshot("10", old, large+","+small))
	s.answer(snapshot("310", smallRun, large))
	if r := s.awaitReplay(310); r.Roost.Checkpoint.ID != first || r.Candidate.Checkpoint.ID != next || r.Jobs != 3 {
		t.Errorf("the replay is %+v", r)
	}

	if err := os.WriteFile(active, []byte("half a file"), 0o600); err != nil {
		t.Fatal(err)
	}
	if metrics := s.awaitText("GET /metrics", `roost_reloads_total{outcome="failed"} 1`); !strings.Contains(metrics, first) {
		t.Error("the old checkpoint did not stay")
	}
	second := save(active, 3)
	s.awaitText("GET /v1/shadow", second)
	if state, _, _ := s.core.State(false); !strings.Contains(string(state), `"checkpoint":{"name":"active.safetensors","id":"`+second) {
		t.Errorf("the stream begins with %.300s", state)
	}

	config := DefaultConfig()
	config.Listen, config.CandidateFile = "127.0.0.1:0", filepath.Join(dir, "missing")
	if _, err := New(config); err == nil || !strings.HasPrefix(err.Error(), "candidate: ") {
		t.Errorf("a candidate that is missing gave %v", err)
	}
}

func TestAStartIsNotBeforeTheSubmission(t *testing.T) {
	s := start(t, nil)
	s.answer(snapshot("1798286727.25", `{"job":"a","submit":1798286726,"gpus":1,"elapsed":1.2509,"on":["n:0"]}`, ""))
	s.expect(200, "\na,1798286726,1,1.25,a100,1798286726,running", "GET /v1/trace", "")
}

func TestAJobThatNeverEndsHasNoExpectedEnd(t *testing.T) {
	const service = `{"job":"service","submit":5,"gpus":1,"endless":true`
	s := start(t, nil)
	s.answer(snapshot("10", "", service+"}"))
	s.answer(snapshot("90010", service+`,"on":["n:0"]}`, ""))
	if report := s.expect(200, `"endless":true,"start":10,`, "GET /v1/jobs/service", ""); strings.Contains(report, `"end":`) {
		t.Errorf("the job is %s", report)
	}
	seen := must(trace.Read(strings.NewReader(s.expect(200, "", "GET /v1/trace", "")), "seen", trace.Options{}))
	if job := seen.Jobs[0]; !job.Endless || job.Duration != 90000 || job.Outcome != "running" {
		t.Errorf("the trace has %+v", job)
	}
}

func TestAccountsInTheMetrics(t *testing.T) {
	s := start(t, func(c *Config) {
		c.Rules.FairShare = &env.FairShare{Weights: map[string]float64{"vision": 3}, Quotas: map[string]int{"vision": 1}}
	})
	s.answer(snapshot("100", `{"job":"a","account":"vision","gpus":1,"duration":900,"on":["n:0"]}`, `{"job":"b","user":"\"ann\"","submit":40,"gpus":2,"duration":60}`))
	for _, line := range []string{
		`_gpus{account="vision"} 1`, `_share_gpus{account="vision"} 1.5`, `_quota_gpus{account="vision"} 1`,
		`_gpus_waiting{account="\"ann\""} 2`, `_longest_wait_seconds{account="\"ann\""} 60`,
	} {
		s.expect(200, "\nroost_account"+line+"\n", "GET /metrics", "")
	}
	var crowd []string
	for i := range 500 {
		crowd = append(crowd, fmt.Sprintf(`{"job":"j%d","user":"u%[1]d","gpus":2,"duration":60}`, i))
	}
	s.answer(snapshot("200", old, strings.Join(crowd, ",")))
	if metrics := s.expect(200, `roost_account_jobs_waiting{account="(others)"} 300`, "GET /metrics", ""); strings.Contains(metrics, "vision") {
		t.Error("an account with no job still has series")
	}
}
