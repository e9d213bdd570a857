// Heuristic is a policy of one's own, in a module of its own, compared with Roost's in the table of `roost eval`.
package main

import (
	"context"
	"flag"
	"log"
	"math"
	"os"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/trainer"
	"github.com/roost/roost/trainer/report"
)

// thrifty takes the start that adds least to the cost, with a charge for the GPU time that
// it keeps from others. It waits only if nothing can start, and stops no job.
type thrifty struct{ charge float64 }

func (p thrifty) Decide(s *env.State) env.Decision {
	candidates := s.Candidates()
	best, least := &candidates[len(candidates)-1], math.Inf(1)
	for i := range candidates {
		c := &candidates[i]
		if price := c.AddedCost + p.charge*c.GPUTime/s.MeanIdeal(); c.Job != nil && c.Stops == 0 && price < least {
			best, least = c, price
		}
	}
	return env.Decision{Action: s.Action(best)}
}

func compare(count int) (*trainer.Evaluation, error) {
	nodes, err := env.ParseCluster(trace.DefaultCluster)
	if err != nil {
		return nil, err
	}
	cluster, err := env.NewCluster(nodes, nil)
	if err != nil {
		return nil, err
	}
	// For your own jobs, use trace.Load and trainer.TraceEpisodes.
	episodes, err := trainer.GeneratedEpisodes(cluster, count, env.DefaultOptions(), 1)
	if err != nil {
		return nil, err
	}
	return trainer.Compare(context.Background(), episodes, []trainer.Contender{
		{Name: "thrifty", New: func() env.Policy { return thrifty{charge: 0.05} }},
		{Name: "packer"}, {Name: "sjf"}, {Name: "fifo"},
	}, agent.DefaultOptions())
}

func main() {
	count := flag.Int("episodes", 50, "how many episodes to generate")
	page := flag.String("report", "", "write a report with charts to `FILE.html`")
	flag.Parse()
	evaluation, err := compare(*count)
	if err == nil && *page != "" {
		err = report.SaveEvaluation(*page, evaluation, "Jobs and deadlines were drawn by the generator.")
	}
	if err == nil {
		err = evaluation.WriteTable(os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}
