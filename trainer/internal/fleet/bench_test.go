//go:build workers && linux

package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"gonum.org/v1/gonum/stat"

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

// BenchmarkUpdate measures the CPU time and the bytes of one update, on the generated
// workload. A real worker process gives a worker's. The learner's and the server's
// are taken at full load, from links that skip the play and repeat a real gradient.
func BenchmarkUpdate(b *testing.B) {
	const warmStart = 200
	for _, hidden := range []string{"32", "64"} {
		b.Run("hidden="+hidden, func(b *testing.B) {
			server := startServer(b, jetStream)
			learner := start(b, roost(), "train", "--nats", server.url, "--workers", "0", "--time", "100h", "--episodes", "40",
				"--hidden", hidden, "--warm-start", strconv.Itoa(warmStart))
			worker, run := server.worker(), server.observe()
			run.advances(b, warmStart+10)
			each := perUpdate(b, run, 200, func() map[string]float64 {
				return map[string]float64{"worker-µs": cpuTime(worker.cmd.Process.Pid), "worker-B": server.traffic("worker")}
			})
			worker.kill()

			link := &shift{connection: run, run: parseAnnouncement(must(run.readRun(b.Context())))}
			link.values = must(run.js.KeyValue(b.Context(), run.bucket()))
			slowness, update := timeBatches(b, link)
			defer flood(b.Context(), link, update)()
			maps.Copy(each, perUpdate(b, run, 5000, func() map[string]float64 {
				return map[string]float64{
					"learner-µs": cpuTime(learner.cmd.Process.Pid), "server-µs": cpuTime(server.cmd.Process.Pid), "learner-B": server.traffic("learner"),
				}
			}))

			for name, value := range each {
				b.ReportMetric(value, name+"/update")
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(each["worker-µs"]/each["learner-µs"], "workers/learner-core")
			b.ReportMetric(each["worker-µs"]/each["server-µs"], "workers/server-core")
			b.ReportMetric(slowness, "p95/mean-batch")
		})
	}
}

// perUpdate returns how much each total grows for one update, over at least so many.
func perUpdate(b *testing.B, run *connection, updates int64, totals func() map[string]float64) map[string]float64 {
	first, before := run.updates(), totals()
	eventually(b, "updates", func() bool {
		time.Sleep(time.Second) // seldom, since the server pays for each look
		return run.updates() >= first+updates
	})
	each, count := totals(), float64(run.updates()-first)
	for name := range each {
		each[name] = (each[name] - before[name]) / count
	}
	return each
}

// flood does all that many workers do on the network, as fast as it can.
func flood(ctx context.Context, link rl.Link, update rl.Update) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var group sync.WaitGroup
	for range queueLength / 2 {
		group.Go(func() {
			u, w := update, rl.Weights{Params: make([]float32, len(update.Gradient))}
			for link.Pull(ctx, &w) == nil {
				u.Version = w.Version
				_ = link.Push(ctx, &u) // fails only once the context has ended
			}
		})
	}
	return func() { cancel(); group.Wait() }
}

// A stopwatch is a link that times a worker's batches, and stops it when it has enough.
type stopwatch struct {
	rl.Link
	began float64
	times []float64
	last  rl.Update
}

func (s *stopwatch) Pull(ctx context.Context, w *rl.Weights) error {
	defer func() { s.began = cpuTime(os.Getpid()) }()
	return s.Link.Pull(ctx, w)
}

func (s *stopwatch) Push(_ context.Context, u *rl.Update) error {
	s.times = append(s.times, cpuTime(os.Getpid())-s.began)
	if len(s.times) < cap(s.times) {
		return nil
	}
	s.last = *u
	return context.Canceled
}

// timeBatches returns the 95th percentile of a batch's time over the mean, and the last
// update. Among N equal workers, such a batch comes back N times that many updates old.
func timeBatches(b *testing.B, link *shift) (slowness float64, last rl.Update) {
	episodes := must(decodeEpisodes(must(link.fetchEpisodes(b.Context()))))
	watch := &stopwatch{Link: link, times: make([]float64, 0, 200)}
	if err := must(rl.NewWorker(link.run.Settings, episodes, 1)).Run(b.Context(), watch); !errors.Is(err, context.Canceled) {
		b.Fatal(err)
	}
	slices.Sort(watch.times)
	return stat.Quantile(0.95, stat.Empirical, watch.times, nil) / stat.Mean(watch.times, nil), watch.last
}
