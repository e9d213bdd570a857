//go:build unix

package serve

import (
	"bytes"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

// snapshots returns the requests of consecutive instants at which a policy has
// a choice, from when the packer has let so many jobs queue on an overloaded
// cluster. A longer queue is cut to its newest jobs.
func snapshots(b *testing.B, gpus, waiting, count int) (bodies [][]byte) {
	nodes := must(env.ParseCluster(fmt.Sprintf("v100=%dx4,a100=%dx8,t4=%dx4", gpus/100*10, gpus/100*5, gpus/100*5)))
	jobs := must(trace.Generate(trace.Workload{Jobs: max(4*(gpus+waiting+count), 20*waiting), Load: 4, Nodes: nodes}, 1))
	gym, policy := must(env.NewGym(must(env.NewCluster(nodes, nil)), jobs, env.DefaultOptions())), packer.New()
	var last float64
	for step := gym.Reset(1); len(bodies) < count; step = must(gym.Step(policy.Decide(step.State).Action)) {
		if step.Done() {
			b.Fatalf("only %d instants had a queue", len(bodies))
		}
		s := step.State
		if s.Now() > last && (len(bodies) > 0 || len(s.Pending()) >= waiting) {
			snapshot := s.Snapshot()
			snapshot.Pending = snapshot.Pending[max(len(snapshot.Pending)-waiting, 0):]
			bodies = append(bodies, must(json.Marshal(snapshot)))
		}
		last = s.Now()
	}
	return bodies
}

// A sample times requests to one server, from the first byte sent to the last read.
type sample struct {
	*live
	milliseconds  []float64
	cpu           []float64 // of the whole process meanwhile, in ms, which a busy machine blurs less
	answer        bytes.Buffer
	chose, cutOff int // answers in which the policy had a say, and in which it ran out of time
}

func (s *sample) post(body []byte) {
	began, used := time.Now(), cpuTime()
	response, err := s.client.Post(s.URL()+"/v1/decide", jsonText, bytes.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	s.answer.Reset()
	if _, err := s.answer.ReadFrom(response.Body); err != nil || response.StatusCode != 200 {
		s.t.Fatal(response.Status, err)
	}
	s.milliseconds, s.cpu = append(s.milliseconds, time.Since(began).Seconds()*1e3), append(s.cpu, cpuTime()-used)
	if text := s.answer.Bytes(); bytes.Count(text, []byte(`"source":`)) > bytes.Count(text, []byte(`"source":"forced"`))+bytes.Count(text, []byte(`"source":"guard"`)) {
		s.chose++
	}
	if bytes.Contains(s.answer.Bytes(), []byte("the time limit ran out")) {
		s.cutOff++
	}
}

func cpuTime() (milliseconds float64) {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for other arguments
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e6
}

func percentile(times []float64, p int) float64 {
	return slices.Sorted(slices.Values(times))[(len(times)*p+99)/100-1]
}

// compare reports the p50 and p99 of two samples, and the ratios of the second's to the first's.
func compare(b *testing.B, baseName string, base *sample, name string, other *sample) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(other.chose), name+"-asked")
	b.ReportMetric(float64(other.cutOff), name+"-cut-off")
	for clock, times := range map[string][2][]float64{"": {base.milliseconds, other.milliseconds}, "cpu-": {base.cpu, other.cpu}} {
		for _, p := range []int{50, 99} {
			b.ReportMetric(percentile(times[0], p), fmt.Sprintf("%s-%sp%d-ms", baseName, clock, p))
			b.ReportMetric(percentile(times[1], p), fmt.Sprintf("%s-%sp%d-ms", name, clock, p))
			b.ReportMetric(percentile(times[1], p)/percentile(times[0], p), fmt.Sprintf("ratio-%sp%d", clock, p))
		}
	}
}

// production has the defaults of `roost serve`, with a log on disk.
func production(b *testing.B, policy string) *sample {
	return &sample{live: start(b, func(c *Config) { c.Policy, c.Data, c.TimeLimit = policy, b.TempDir(), DefaultConfig().TimeLimit })}
}

// BenchmarkScale sends the same snapshots to the packer and to the agent in turn.
func BenchmarkScale(b *testing.B) {
	for _, size := range []struct{ gpus, waiting int }{{100, 20}, {100, 2000}, {1000, 2000}, {10_000, 2000}} {
		b.Run(fmt.Sprintf("gpus=%d/waiting=%d", size.gpus, size.waiting), func(b *testing.B) {
			bodies := snapshots(b, size.gpus, size.waiting, 101)
			base, learned := production(b, "packer"), production(b, "agent")
			for b.Loop() {
				for i, body := range bodies {
					for _, s := range []*sample{base, learned} {
						s.post(body)
						if i == 0 { // it logs every job, as none has been seen
							s.milliseconds, s.cpu = s.milliseconds[:len(s.milliseconds)-1], s.cpu[:len(s.cpu)-1]
						}
					}
				}
			}
			compare(b, "packer", base, "agent", learned)
		})
	}
}

func pinTo(nodes int) func(int, *env.Job) {
	return func(i int, job *env.Job) { job.Nodes = []string{fmt.Sprint("a100-", i%nodes)} }
}

// first sends a request to a new server, and adds its time to a sample.
func first(b *testing.B, to *sample, body []byte) {
	b.StopTimer()
	to.live = production(b, "agent").live
	to.memory.garbage.weighed.Do(to.memory.garbage.addBallast) // a new process gets it for nothing, but this one must clear used memory
	b.StartTimer()
	to.post(body)
	b.StopTimer()
	to.stop()
	b.StartTimer()
}

// BenchmarkPinned times 5,000 jobs that each name one of 1,250 nodes, beside as many that name none.
func BenchmarkPinned(b *testing.B) {
	const nodes, jobs = 1250, 5000
	for _, full := range []int{0, nodes * 9 / 10, nodes} {
		b.Run(fmt.Sprintf("full=%d", full), func(b *testing.B) {
			anywhere, named := crowd(nodes, full, jobs, nil), crowd(nodes, full, jobs, pinTo(nodes))
			var base, pinned sample
			for b.Loop() {
				first(b, &base, anywhere)
				first(b, &pinned, named)
			}
			compare(b, "free", &base, "pinned", &pinned)
		})
	}
}

// BenchmarkBurst times 20,000 new jobs on 10,000 GPUs, all of which must be logged.
func BenchmarkBurst(b *testing.B) {
	const nodes, jobs = 1250, 20_000
	for _, c := range []struct {
		name string
		body []byte
	}{
		{"empty", crowd(nodes, 0, jobs, nil)},
		{"full", crowd(nodes, nodes, jobs, nil)},
		{"priorities", crowd(nodes, 0, jobs, func(i int, job *env.Job) { job.Priority = i % 50 })},
		{"fractions", crowd(nodes, 0, jobs, func(_ int, job *env.Job) { job.Fraction, job.Memory = 0.01, 1 })},
		{"stops", bytes.ReplaceAll(crowd(nodes, nodes, jobs, nil), []byte(`"on":`), []byte(`"start":0,"restart":60,"on":`))},
	} {
		b.Run(c.name, func(b *testing.B) {
			var burst sample
			b.ReportAllocs()
			for b.Loop() {
				first(b, &burst, c.body)
			}
			b.ReportMetric(percentile(burst.milliseconds, 50), "p50-ms")
			b.ReportMetric(percentile(burst.cpu, 50), "cpu-p50-ms")
			b.ReportMetric(float64(bytes.Count(burst.answer.Bytes(), []byte(`"action":"stop"`))), "stops")
		})
	}
}

// BenchmarkStream times requests with 200 websocket clients, a quarter of them
// stalled, beside none. The packer decides, as a slower policy would hide the
// clients' cost. The two servers take turns, so that both meet the same noise.
func BenchmarkStream(b *testing.B) {
	const clients, stalled, turn = 200, 50, 250
	bodies := snapshots(b, 100, 20, 2*turn)
	alone, watched := production(b, "packer"), production(b, "packer")
	var events atomic.Int64
	for i := range clients {
		if socket := watched.follow("?after=0").socket; i >= stalled {
			go func() {
				for _, _, err := socket.NextReader(); err == nil; _, _, err = socket.NextReader() {
					events.Add(1)
				}
			}()
		}
	}
	var heaps []float64
	for b.Loop() {
		for round := range 16 {
			for _, s := range []*sample{alone, watched} {
				for _, body := range bodies[round%2*turn:][:turn] {
					s.post(body)
				}
			}
			last, _ := watched.core.Journal().Last()
			eventually(b, "each client that reads has every event", func() bool { return events.Load() == int64(last)*(clients-stalled) })
			heaps = append(heaps, liveHeap())
		}
	}
	compare(b, "alone", alone, "watched", watched)
	b.ReportMetric(heaps[1], "heap-early-MiB")
	b.ReportMetric(heaps[len(heaps)-1], "heap-late-MiB")
	b.ReportMetric(float64(clients-len(watched.clients)), "dropped")
	b.ReportMetric(float64(events.Load()/(clients-stalled)), "events/client")
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}
