package trainer

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
)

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

// BenchmarkScale plays 4,000 jobs on 960 GPUs, and ten times both.
func BenchmarkScale(b *testing.B) {
	episodes := benchEpisodes(b, "train", benchCluster)
	small, large := overlay(b, episodes, 20), overlay(b, episodes, 200)
	for _, name := range []string{"packer", "network", "agent"} {
		b.Run(name, func(b *testing.B) {
			play := func(e Episode, times int) (cost, seconds float64) {
				began := time.Now()
				for range times {
					cost = must(must(e.Gym()).Play(must(agent.New(name, agent.DefaultOptions())), 1)).Cost
				}
				return cost, time.Since(began).Seconds() / float64(times)
			}
			for b.Loop() {
				smallCost, smallTime := play(small, 10) // once is too short to time
				largeCost, largeTime := play(large, 1)
				var memory runtime.MemStats
				runtime.ReadMemStats(&memory)
				b.ReportMetric(smallCost, "cost-960")
				b.ReportMetric(largeCost, "cost-9600")
				b.ReportMetric(largeTime/smallTime, "x-time")
				b.ReportMetric(float64(memory.Sys)/1e6, "MB")
			}
		})
	}
}
