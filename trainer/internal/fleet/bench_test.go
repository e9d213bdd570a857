//go:build workers && linux

package fleet

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/roost/roost/trainer/internal/rl"
)

// cpuTime returns what all the threads of a process have used, in microseconds.
func cpuTime(pid int) float64 {
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &used); err != nil { // the clock that clock_getcpuclockid(3) names
		panic(err)
	}
	return float64(used.Nano()) / float64(time.Microsecond)
}

// traffic returns the bytes of the messages that a role has sent and received.
func (s *natsServer) traffic(role string) (bytes float64) {
	response := must(http.Get(s.monitor + "/connz")) //nolint:bodyclose // on the next line
	defer response.Body.Close()
	var report struct {
		Connections []struct {
			Name string
			In   float64 `json:"in_bytes"`
			Out  float64 `json:"out_bytes"`
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&report); err != nil {
		s.t.Fatal(err)
	}
	for _, c := range report.Connections {
		if c.Name == "roost "+role {
			bytes += c.In + c.Out
		}
	}
	return bytes
}

// BenchmarkUpdate measures what one update costs each process of a real training,
// after its warm start, on the generated workload. Times are CPU time.
func BenchmarkUpdate(b *testing.B) {
	const warmStart, updates = 200, 300
	for _, hidden := range []int{32, 64} {
		b.Run("hidden="+strconv.Itoa(hidden), func(b *testing.B) {
			server := startServer(b, jetStream)
			learner := start(b, roost(), "train", "--nats", server.url, "--workers", "0", "--time", "100h", "--episodes", "40",
				"--hidden", strconv.Itoa(hidden), "--warm-start", strconv.Itoa(warmStart))
			worker, run := server.worker(), server.observe()
			run.advances(b, warmStart+10)
			totals := func() map[string]float64 {
				return map[string]float64{
					"learner-µs": cpuTime(learner.cmd.Process.Pid), "server-µs": cpuTime(server.cmd.Process.Pid),
					"worker-µs": cpuTime(worker.cmd.Process.Pid), "learner-B": server.traffic("learner"), "worker-B": server.traffic("worker"),
				}
			}
			first, before := run.updates(), totals()
			for b.Loop() {
				for goal := run.updates() + updates; run.updates() < goal && worker.running(); {
					time.Sleep(time.Second) // seldom, since the server pays for each look
				}
			}
			each, count := totals(), float64(run.updates()-first)
			for name := range each {
				each[name] = (each[name] - before[name]) / count
				b.ReportMetric(each[name], name+"/update")
			}
			worker.kill()
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(each["worker-µs"]/each["learner-µs"], "workers/learner-core")
			b.ReportMetric(each["worker-µs"]/each["server-µs"], "workers/server-core")
			b.ReportMetric(slowness(b, run), "p95/mean-batch")
		})
	}
}

// A stopwatch is a link that times a worker's batches.
type stopwatch struct {
	rl.Link
	began float64
	times []float64
}

func (s *stopwatch) Pull(ctx context.Context, w *rl.Weights) error {
	defer func() { s.began = cpuTime(os.Getpid()) }()
	return s.Link.Pull(ctx, w)
}

func (s *stopwatch) Push(context.Context, *rl.Update) error {
	if s.times = append(s.times, cpuTime(os.Getpid())-s.began); len(s.times) == cap(s.times) {
		return context.Canceled
	}
	return nil
}

// slowness returns the 95th percentile of a batch's time over the mean. Among N
// equal workers, such a batch comes back N times that many updates old.
func slowness(b *testing.B, run *connection) float64 {
	link := &shift{connection: run, run: parseAnnouncement(must(run.readRun(b.Context()))), values: must(run.js.KeyValue(b.Context(), run.bucket()))}
	episodes := must(decodeEpisodes(must(link.fetchEpisodes(b.Context()))))
	watch := &stopwatch{Link: link, times: make([]float64, 0, 200)}
	if err := must(rl.NewWorker(link.run.Settings, episodes, 1)).Run(b.Context(), watch); len(watch.times) < cap(watch.times) {
		b.Fatal(err)
	}
	slices.Sort(watch.times)
	mean := 0.0
	for _, t := range watch.times {
		mean += t / float64(len(watch.times))
	}
	return watch.times[len(watch.times)*95/100] / mean
}
