package serve

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/journal"
)

// hogged has a job with so many seconds left hold the only GPU, while others wait.
func hogged(now, left int, pending ...string) string {
	return fmt.Sprintf(`{"now":%d,"nodes":[{"name":"n","gpu_type":"a100","gpus":1}],"pending":[%s],
		"running":[{"job":"hog","submit":0,"gpus":1,"duration":%d,"on":["n:0"]}]}`, now, strings.Join(pending, ","), left)
}

const mine = `{"job":"mine","submit":900,"gpus":1,"duration":3600,"deadline":30000}`

// sweep has deadlines an hour apart, but for every fourth job, which has none.
func sweep(jobs int) (pending []string) {
	for i := range jobs {
		pending = append(pending, fmt.Sprintf(`{"job":"team-%d/sweep-%d","account":"team-%[1]d","submit":%[2]d,"gpus":1,"duration":600,"deadline":%d}`, i%3, i, 3600*i*min(i%4, 1)))
	}
	return pending
}

func (s *live) queueOf(query string) (q api.Queue) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.expect(200, "", "GET /v1/queue"+query, "")), &q); err != nil {
		s.t.Fatal(err)
	}
	return q
}

func TestTheQueueIsCurrent(t *testing.T) {
	s := start(t, nil)
	s.expect(200, `"jobs":[]`, "GET /v1/queue", "")
	s.answer(hogged(1000, 1200, append(sweep(8), mine)...))
	s.answer(hogged(1050, 20000, append(sweep(8), mine)...))
	q := s.queueOf("?limit=2")
	if q.Now != 1050 || q.Waiting != 9 || q.AtRisk != 5 || q.More != 7 || q.MoreAtRisk != 3 || q.Jobs[0].Job != "team-1/sweep-1" {
		t.Errorf("the queue is %+v", q)
	}
	s.expect(200, "roost_deadlines_at_risk 5\n", "GET /metrics", "")
	if job := s.queueOf("?find=MINE&at=27000").Jobs[0]; !strings.Contains(job.Reason, "in 5.6 h") || job.DecidedAt != 1050 || *job.Slack != -600 || !job.AtRisk {
		t.Errorf("the job is %+v", job)
	}
	s.expect(400, `"limit: `, "GET /v1/queue?limit=-1", "")
	s.expect(400, `"at: `, "GET /v1/queue?at=NaN", "")
}

func TestRepeatedWaitsOutliveTheServer(t *testing.T) {
	data, crashed := t.TempDir(), t.TempDir()
	s := start(t, func(c *Config) { c.Data = data })
	for now := 1000; now <= 1400; now += 100 {
		s.answer(hogged(now, now, sweep(300)...))
	}
	before := s.expect(200, "", "GET /v1/queue?limit=300", "")
	if err := os.CopyFS(crashed, os.DirFS(data)); err != nil {
		t.Fatal(err)
	}
	s.stop()
	_, before, _ = strings.Cut(before, `"now"`) // the seq goes on
	start(t, func(c *Config) { c.Data = data }).expect(200, before, "GET /v1/queue?limit=300", "")

	q := start(t, func(c *Config) { c.Data = crashed }).queueOf("?limit=300")
	for _, job := range q.Jobs {
		if q.Now != 1400 || job.DecidedAt < 1200 || !strings.Contains(job.Reason, fmt.Sprintf("expected in %.0f min", job.DecidedAt/60)) {
			t.Fatalf("after a crash it is %v, and a job is %+v", q.Now, job)
		}
	}
}

func TestTheDemoLeavesARealLogAlone(t *testing.T) {
	data := t.TempDir()
	s := start(t, func(c *Config) { c.Data = data })
	s.answer(hogged(1000, 1200, mine))
	s.stop()
	before := must(os.ReadFile(filepath.Join(data, journal.FileName)))
	s = start(t, func(c *Config) { c.Data, c.Demo = data, true })
	s.awaitText("GET /v1/jobs/j0", `"action":"start"`)
	s.stop()
	if !bytes.Equal(before, must(os.ReadFile(filepath.Join(data, journal.FileName)))) {
		t.Error("the log has changed")
	}
}

func TestAWatchedClusterHasTheLogToItself(t *testing.T) {
	s := start(t, nil)
	wasteful().watch(s, 100)
	s.expect(200, `"cause":"no_room"`, "POST /v1/decide", hogged(1, 1200, strings.Replace(mine, "900", "0", 1)))
	s.expect(404, "", "GET /v1/jobs/mine", "")
	s.expect(200, `"status":"running"`, "GET /v1/jobs/a1", "")
}
