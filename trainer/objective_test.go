package trainer

import (
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

// BenchmarkObjectives trains a network briefly for the default objective, and one for each other term alone.
// It reports that term's metric under the second as a share of the first's, on other episodes, and the
// same for the packer. It fails unless the network's whole interval lies below 1.
func BenchmarkObjectives(b *testing.B) {
	cluster := must(env.NewCluster(must(env.ParseCluster(trace.DefaultCluster)), nil))
	play := func(b *testing.B, o env.Objective) []Summary {
		var options env.Options
		options.SetObjective(o)
		episodes := func(n int, seed uint64) []Episode { return must(GeneratedEpisodes(cluster, n, options, seed)) }
		c := DefaultConfig()
		c.Train, c.Valid, c.Steps, c.Workers = episodes(100, 101), episodes(16, 102), 600_000, 1
		network := Contender{Name: "network", Checkpoint: must(Train(b.Context(), c)).Checkpoint}
		// A few long jobs make most of the tardiness, so it takes many episodes to tell.
		return must(Compare(b.Context(), episodes(600, 103), []Contender{network, {Name: "packer"}}, agent.DefaultOptions())).Results
	}
	var usual []Summary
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
				usual = play(b, env.DefaultObjective())
			}
			var results []Summary
			for b.Loop() {
				results = play(b, c.weights)
			}
			for i, own := range results {
				before, change := changeIn(c.metric, usual[i].Runs, own.Runs)
				b.ReportMetric(1+change.Mean/before, own.Policy+"-of-default")
				b.ReportMetric((change.Interval[1]-change.Mean)/before, own.Policy+"-±95%")
				b.ReportMetric(own.MeanJCT/usual[i].MeanJCT, own.Policy+"-JCT-of-default")
				b.Logf("%s: from %.4g to %.4g (%.3f ± %.3f), with %.3f of the mean JCT", own.Policy, before, before+change.Mean,
					1+change.Mean/before, (change.Interval[1]-change.Mean)/before, own.MeanJCT/usual[i].MeanJCT)
				if own.Policy == "network" && change.Interval[1] >= 0 {
					b.Error("training for the metric did not clearly lower it")
				}
			}
		})
	}
}

// changeIn returns a metric's mean over the first runs, and by how much the second exceed them.
func changeIn(metric func(*env.Result) float64, first, second []env.Result) (before float64, change Difference) {
	differences := make([]float64, len(first))
	for i := range first {
		before += metric(&first[i]) / float64(len(first))
		differences[i] = metric(&second[i]) - metric(&first[i])
	}
	return before, meanDifference(differences)
}
