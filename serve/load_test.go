package serve

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/roost/roost/env"
)

// crowd returns a request with so many new jobs for nodes of 8 GPUs, of which the first few are
// full. Unless it is nil, change alters each new job.
func crowd(nodes, full, jobs int, change func(i int, job *env.Job)) []byte {
	s := env.Snapshot{Now: 1000, Nodes: must(env.ParseCluster(fmt.Sprintf("a100=%dx8", nodes)))}
	for i := range 8 * full {
		job := env.Job{Name: fmt.Sprint("old-", i), GPUs: 1, Duration: float64(600 + i*7919%36000)}
		s.Running = append(s.Running, env.RunningJob{Job: job, On: []string{fmt.Sprintf("a100-%d:%d", i/8, i%8)}})
	}
	for i := range jobs {
		job := env.Job{Name: fmt.Sprint("new-", i), Submit: 900, GPUs: 1, Duration: float64(600 + i*7919%36000), Deadline: float64(50_000 + i)}
		if change != nil {
			change(i, &job)
		}
		s.Pending = append(s.Pending, job)
	}
	return must(json.Marshal(s))
}

func TestTooManyJobsForOneGPUAreRefused(t *testing.T) {
	s := start(t, nil)
	tiny := func(_ int, job *env.Job) { job.Fraction, job.Memory = 0.0001, 1 }
	s.expect(400, "pending[100].fraction: the jobs that ask for less than 0.01 pass the limit of 100", "POST /v1/decide", string(crowd(1, 0, 4000, tiny)))
	s.expect(200, `"partners"`, "POST /v1/decide", string(crowd(1, 0, 100, tiny)))
	var running []string
	for i := range 101 {
		running = append(running, fmt.Sprintf(`{"job":"%d","gpus":1,"duration":9,"sliced":true,"on":["n:1"]}`, i))
	}
	s.expect(400, `running[100].on: the jobs on \"n:1\" pass the limit of 100`, "POST /v1/decide", snapshot("1", strings.Join(running, ","), ""))
}

func TestLargeRequestsWaitForMemoryAndSmallOnesDoNot(t *testing.T) {
	s := start(t, func(c *Config) { c.RequestMemory = 2 * smallRequest })
	taken := claim{memory: s.memory}
	if err := taken.raise(t.Context(), smallRequest+1); err != nil {
		t.Fatal(err)
	}
	if got := len(s.memory.garbage.ballast); got != 2 {
		t.Errorf("the ballast has %d MiB, and not a quarter of the memory", got)
	}
	// One is large by its body, and the other by its GPUs.
	for _, body := range []string{string(crowd(1, 1, 2000, nil)), `{"now":1,"nodes":[{"name":"n","gpu_type":"a100","gpus":50000}]}`} {
		answered := make(chan int)
		go func() {
			status, _ := s.call("POST /v1/decide", body)
			answered <- status
		}()
		eventually(t, "the request waits", func() bool { return !s.memory.free.TryAcquire(0) })
		s.answer(snapshot("10", old, small))
		taken.release()
		if status := <-answered; status != 200 {
			t.Errorf("the large request got %d", status)
		}
		if err := taken.raise(t.Context(), smallRequest+1); err != nil {
			t.Fatal(err)
		}
	}
}

func TestGarbageIsCollectedBetweenLargeRequests(t *testing.T) {
	s, body := start(t, func(c *Config) { c.RequestMemory = 2 * smallRequest }), string(crowd(1, 1, 2000, nil))
	forced := func() uint32 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.NumForcedGC
	}
	s.answer(body) // which forces one for the ballast
	before := forced()
	eventually(t, "the server collects garbage itself", func() bool {
		s.answer(body)
		return forced() > before
	})
}
