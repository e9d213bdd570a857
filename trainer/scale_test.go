//go:build unix

package trainer

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
)

// cpuSeconds returns the processor time that the process has had, which other work on the machine leaves alone.
func cpuSeconds(b *testing.B) float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// overlay lays the first n episodes over each other, on n times their cluster.
func overlay(b *testing.B, episodes []Episode, n int) Episode {
	spec := fmt.Sprintf("v100=%dx8,p100=%[1]dx8,k80=%[1]dx8", 2*n)
	all := Episode{Cluster: gavelCluster(b, spec), Options: env.DefaultOptions()}
	for _, e := range episodes[:n] {
		for _, job := range e.Jobs {
			job.Name = e.Name + "/" + job.Name
			all.Jobs = append(all.Jobs, job)
		}
	}
	return all
}

// crowded makes the jobs arrive twice as fast, so that queues are long on a cluster of any size.
func crowded(e Episode) Episode {
	for i := range e.Jobs {
		job := &e.Jobs[i]
		job.Submit /= 2
		if job.Deadline != 0 {
			job.Deadline -= job.Submit
		}
	}
	return e
}

// BenchmarkScale plays ten crowded workloads one by one, and then laid over each other on ten
// times the GPUs. It does so from 48 GPUs with every policy, and from 960 with Roost's own.
func BenchmarkScale(b *testing.B) {
	episodes := benchEpisodes(b, "train", benchCluster)
	for n, names := range map[int][]string{1: agent.Names(), 20: {"agent", "network", "packer"}} {
		var small []Episode
		for i := range 10 {
			small = append(small, crowded(overlay(b, episodes[i*n:], n)))
		}
		large := crowded(overlay(b, episodes, 10*n))
		for _, name := range names {
			b.Run(fmt.Sprintf("from-%d/%s", 48*n, name), func(b *testing.B) {
				play := func(e Episode) (cost, seconds float64) {
					if name == "tiresias" || name == "gavel" {
						e.Options.Restart = new(env.Restart(120))
					}
					began := cpuSeconds(b)
					cost = must(must(e.Gym()).Play(must(agent.New(name, agent.DefaultOptions())), 1)).Cost
					return cost, cpuSeconds(b) - began
				}
				var cost, smallTime, largeTime float64
				for b.Loop() {
					for _, e := range small {
						_, seconds := play(e)
						smallTime += seconds / float64(len(small))
					}
					var seconds float64
					cost, seconds = play(large)
					largeTime += seconds
				}
				b.ReportMetric(cost, "cost")
				b.ReportMetric(largeTime/float64(b.N), "cpu-s")
				b.ReportMetric(largeTime/smallTime, "x-time")
			})
		}
	}
}
