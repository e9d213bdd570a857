package trainer

import (
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

// BenchmarkObjectives trains a network briefly for the default objective, and one for each other
// term alone. It reports that term's metric under the second as a share of the first's, on other episodes.
func BenchmarkObjectives(b *testing.B) {
	cluster := must(env.NewCluster(must(env.ParseCluster(trace.DefaultCluster)), nil))
	play := func(b *testing.B, o env.Objective) Summary {
		var options env.Options
		options.SetObjective(o)
		episodes := func(n int, seed uint64) []Episode { return must(GeneratedEpisodes(cluster, n, options, seed)) }
		c := DefaultConfig()
		c.Train, c.Valid, c.Steps, c.Workers = episodes(100, 101), episodes(16, 102), 600_000, 1
		network := Contender{Name: "trained", Policy: "network", Checkpoint: must(Train(b.Context(), c)).Checkpoint}
		return must(Compare(b.Context(), episodes(200, 103), []Contender{network}, agent.DefaultOptions())).Results[0]
	}
	var usual *Summary
	for _, c := range []struct {
		name    string
		weights env.Objective
		metric  func(*env.Result) float64
	}{
		{"slowdown", env.Objective{Slowdown: 1}, func(r *env.Result) float64 { return 1 + r.Terms.Slowdown }},
		{"tardiness", env.Objective{Tardiness: 1}, func(r *env.Result) float64 { return r.MeanTardiness }},
		{"energy", env.Objective{Energy: 1}, func(r *env.Result) float64 { return r.Energy }},
	} {
		b.Run(c.name, func(b *testing.B) {
			if usual == nil {
				usual = new(play(b, env.DefaultObjective()))
			}
			var own Summary
			for b.Loop() {
				own = play(b, c.weights)
			}
			before, differences := 0.0, make([]float64, len(own.Runs))
			for i := range own.Runs {
				before += c.metric(&usual.Runs[i]) / float64(len(own.Runs))
				differences[i] = c.metric(&own.Runs[i]) - c.metric(&usual.Runs[i])
			}
			d := meanDifference(differences)
			b.ReportMetric(1+d.Mean/before, "of-default")
			b.ReportMetric((d.Interval[1]-d.Mean)/before, "±95%")
			b.ReportMetric(own.MeanJCT/usual.MeanJCT, "JCT-of-default")
			if d.Mean >= 0 {
				b.Errorf("training for it raised the metric from %.4g by %.4g", before, d.Mean)
			}
		})
	}
}
