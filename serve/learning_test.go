package serve

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/serve/internal/api"
)

// A site has one GPU, and tells a server of every job that comes and goes.
type site struct {
	t    *testing.T
	url  string
	now  float64
	jobs int
}

func (s *site) send(snapshot env.Snapshot, unfinished ...string) *api.Answer {
	snapshot.Now, snapshot.Nodes = s.now, []env.Node{{Name: "n", Type: "v100", GPUs: 1}}
	route := decideRoute{client: http.DefaultClient, url: s.url + "/v1/decide"}
	return must(route.post(s.t.Context(), &api.Request{Snapshot: snapshot, Unfinished: unfinished}))
}

// begin starts a job of a user, who declares its work unless claim is 0. It returns
// the run time that the server expects, which the slack tells exactly.
func (s *site) begin(user string, claim float64) float64 {
	const allowed = 1e6
	s.jobs++
	job := env.Job{Name: fmt.Sprint("j", s.jobs), Submit: s.now, GPUs: 1, User: user, Duration: claim, Deadline: s.now + allowed}
	return allowed - *s.send(env.Snapshot{Pending: []env.Job{job}}).Decisions[0].Slack
}

// run runs so many jobs in turn, each for seconds, and returns what was expected of the last.
func (s *site) run(jobs int, user string, claim, seconds float64) (expected float64) {
	for range jobs {
		expected = s.begin(user, claim)
		s.now += seconds
	}
	s.send(env.Snapshot{})
	return expected
}

func TestWhatIsLearnedOutlivesTheServer(t *testing.T) {
	data := t.TempDir()
	server := start(t, func(c *Config) { c.Data = data })
	s := &site{t: t, url: server.URL()}
	if first, last := s.run(1, "u", 0, 20), s.run(40, "u", 0, 20); first < 600 || last < 10 || last > 60 {
		t.Errorf("of jobs of 20 s, the first was expected to take %v s and the last %v s", first, last)
	}
	before := s.run(1, "u", 0, 0) // one that takes no time teaches nothing
	server.stop()
	s.url = start(t, func(c *Config) { c.Data = data }).URL()
	if after := s.begin("u", 0); after != before {
		t.Errorf("%v s were expected before the restart, and %v s after", before, after)
	}
}

// TestServerProcess is the program that the next test kills.
func TestServerProcess(t *testing.T) {
	data := os.Getenv("SERVE_TEST_DATA")
	if data == "" {
		t.Skip("it runs only as another test's child")
	}
	fmt.Println(start(t, func(c *Config) { c.Data = data }).URL())
	must(io.Copy(io.Discard, os.Stdin)) // until its parent ends
}

func TestAKilledServerLosesNothingThatItLearned(t *testing.T) {
	data := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestServerProcess$")
	child.Env = append(os.Environ(), "SERVE_TEST_DATA="+data)
	out, in := must(child.StdoutPipe()), must(child.StdinPipe())
	defer in.Close()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	killed := &site{t: t, url: strings.TrimSpace(must(bufio.NewReader(out).ReadString('\n')))}
	spared := &site{t: t, url: start(t, nil).URL()}
	for _, s := range []*site{killed, spared} {
		s.run(10, "u", 0, 20)
		s.begin("v", 100) // it runs through the kill, and proves false after it
	}
	if err := child.Process.Kill(); err != nil || child.Wait() == nil {
		t.Fatal("the server was not killed:", err)
	}
	killed.url = start(t, func(c *Config) { c.Data = data }).URL()
	var expected [2][2]float64
	for i, s := range []*site{killed, spared} {
		s.now += 6000
		expected[i] = [2]float64{s.run(1, "u", 0, 0), s.run(1, "v", 100, 0)}
	}
	if expected[0] != expected[1] || expected[0][1] <= 100 {
		t.Errorf("the server that was killed expects %v s, and one that was not %v s", expected[0], expected[1])
	}
}

func TestOnlyClaimsThatComeTrueAreBelieved(t *testing.T) {
	s := &site{t: t, url: start(t, nil).URL()}
	if first := s.run(1, "liar", 60, 3600); first != 60 {
		t.Errorf("a first claim of 60 s counts as %v s", first)
	}
	for i := range 30 {
		s.run(1, "liar", 60, 3600)
		if claim := float64(100 + 37*i); s.run(1, "honest", claim, claim) != claim {
			t.Fatalf("an honest claim of %v s is doubted", claim)
		}
	}
	if expected := s.begin("liar", 60); expected < 1200 {
		t.Errorf("after 31 claims of a minute that took an hour, another counts as %v s", expected)
	}
}

// A caller may give a start that is a little after the decision, and the work that remains.
func TestAClaimIsCheckedThoughItsJobStartsLate(t *testing.T) {
	s := &site{t: t, url: start(t, nil).URL()}
	for range 20 {
		submit := s.now
		s.begin("liar", 60)
		s.now += 30
		job := env.Job{Name: fmt.Sprint("j", s.jobs), Submit: submit, GPUs: 1, User: "liar", Duration: 32, Start: new(submit + 2)}
		s.send(env.Snapshot{Running: []env.RunningJob{{Job: job, On: []string{"n:0"}}}})
		s.now += 3600
	}
	if expected := s.begin("liar", 60); expected < 1200 {
		t.Errorf("a claim of a minute counts as %v s", expected)
	}
}

func TestAnUnfinishedJobIsNotTakenToHaveEnded(t *testing.T) {
	server := start(t, nil)
	s := &site{t: t, url: server.URL()}
	s.run(20, "u", 0, 50000)
	for range 30 {
		s.begin("u", 0)
		s.now += 60
		s.send(env.Snapshot{}, fmt.Sprint("j", s.jobs))
	}
	if expected := s.begin("u", 0); expected < 30000 {
		t.Errorf("jobs take 50000 s, but after some were seen for a minute %v s are expected", expected)
	}
	server.expect(200, `"status":"withdrawn"`, "GET /v1/jobs/j50", "")
	seen := must(trace.Read(strings.NewReader(server.expect(200, "", "GET /v1/trace", "")), "seen", trace.Options{}))
	if job := seen.Jobs[49]; job.Outcome != "running" || job.Duration != 60 {
		t.Errorf("the trace has it as %q after %v s", job.Outcome, job.Duration)
	}
}

func TestAReplayAndTheRealClusterLearnApart(t *testing.T) {
	server := start(t, nil)
	s := &site{t: t, url: server.URL()}
	s.run(30, "u0", 0, 20)
	before, stored := s.run(1, "u0", 0, 0), must(server.core.Values("learned/"))

	gym := drawnLog(50, env.Options{Rules: server.config.Rules, HiddenRunTimes: true})
	sameSchedule(t, server, gym, gym)
	if after := must(server.core.Values("learned/")); fmt.Sprint(after) != fmt.Sprint(stored) || len(stored) == 0 {
		t.Errorf("%d values were stored before the replay, and %d that differ after it", len(stored), len(after))
	}
	if after := s.begin("u0", 0); after != before {
		t.Errorf("%v s were expected before the replay, and %v s after", before, after)
	}
}

func TestTheTraceInventsNoRunTime(t *testing.T) {
	const (
		known   = `{"job":"known","submit":1,"gpus":1,"user":"u","start":4,"limit":3600,"on":["n:0"]}`
		unseen  = `{"job":"unseen","submit":2,"gpus":1,"user":"u","on":["n:1"]}`
		started = `{"job":"started","submit":3,"gpus":1,"user":"u","account":"a","name":"=sweep, 1","limit":600,"restart":30`
		gaveUp  = `{"job":"gave up","submit":5,"gpus":2}`
		stays   = `{"job":"stays","submit":6,"gpus":2}`
	)
	s := start(t, func(c *Config) { c.Policy = "fifo" })
	s.answer(snapshot("10", known+","+unseen, started+"},"+gaveUp+","+stays))
	s.expect(200, `"start":4,"end":`, "GET /v1/jobs/known", "")
	s.answer(snapshot("100", unseen, started+"},"+stays))
	s.expect(200, "its run time is an estimate", "GET /v1/jobs/started", "")
	s.answer(snapshot("150", started+`,"on":["n:0"]}`, stays))
	s.answer(snapshot("400", "", stays))
	s.expect(200, `"status":"running"`, "GET /v1/jobs/stays", "")
	// A simulation's clock says nothing of when a real job ended.
	s.expect(200, "", "POST /v1/decide", snapshot("9000", "", ""), api.SimulationHeader, "other")

	seen := must(trace.Read(strings.NewReader(s.expect(200, "", "GET /v1/trace", "")), "seen", trace.Options{}))
	const want = `[{"job":"known","submit":1,"gpus":1,"duration":96,"measured_on":"a100","user":"u","limit":3600,"start":4},` +
		`{"job":"started","submit":3,"gpus":1,"duration":300,"measured_on":"a100","user":"u","account":"a","name":"=sweep, 1","limit":600,"start":100,"restart":30}]`
	if got := string(must(json.Marshal(seen.Jobs))); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
