// Tune prints the grid from which a policy's parameters were chosen:
//
//	go run ./agent/internal/tune primal-dual
//
// or searches on from the packer's prices or the constants of its moves, given the folder that `make benchmark`
// filled and a number of generations:
//
//	go run ./agent/internal/tune packer benchmark 15
//	go run ./agent/internal/tune moves benchmark 5
//
// The grids of the baselines that stop jobs need that folder too:
//
//	go run ./agent/internal/tune tiresias benchmark
package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/roost/roost/agent/disc"
	"github.com/roost/roost/agent/internal/grid"
	"github.com/roost/roost/agent/internal/pricing"
	"github.com/roost/roost/agent/primaldual"
	"github.com/roost/roost/agent/sampling"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

const (
	// firstSeed is far above the seeds of the episodes that the docs report.
	firstSeed = 1000
	// episodes is the count behind the shipped settings, so the command repeats their choice.
	episodes = 20
)

// A subject is a policy and the scenario on which it is tuned.
type subject struct {
	policy   env.Policy
	scenario string
}

func subjects() map[string]subject {
	return map[string]subject{
		primaldual.Name:  {primaldual.New(), primaldual.Name},
		sampling.Name:    {sampling.New(1), sampling.Name},
		disc.Name:        {disc.New(), disc.Name},
		disc.HalvingName: {disc.Halving(), disc.Name},
	}
}

func main() {
	if err := run(os.Stdout, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "tune:", err)
		os.Exit(1)
	}
}

func run(w io.Writer, args []string) error {
	if len(args) == 3 && (args[0] == "packer" || args[0] == "moves") {
		return tunePacker(w, args[0], args[1], args[2])
	}
	if len(args) == 2 && stoppers()[args[0]].policy != nil {
		return stoppers()[args[0]].tune(w, args[1])
	}
	s, ok := subjects()[strings.Join(args, " ")]
	if !ok {
		return fmt.Errorf("name one of: %s; or tiresias|gavel FOLDER; or packer|moves FOLDER GENERATIONS", strings.Join(slices.Sorted(maps.Keys(subjects())), ", "))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "setting\tmean JCT\tweighted JCT\tto accuracy\tfairness")
	for _, point := range s.policy.(grid.Tunable).Grid() {
		m, err := mean(point.Policy, s.scenario, episodes)
		if err != nil {
			return fmt.Errorf("%+v: %w", point.Setting, err)
		}
		fmt.Fprintf(table, "%+v\t%.0f s\t%.0f s\t%.0f s\t%.3f\n", point.Setting, m.MeanJCT, m.WeightedJCT, m.TimeToAccuracy, m.Fairness)
	}
	return table.Flush()
}

func tunePacker(w io.Writer, part, folder, count string) error {
	generations, err := strconv.Atoi(count)
	if err != nil {
		return fmt.Errorf("generations: %q is not a whole number", count)
	}
	l := loader{folder: folder}
	s := pricesSearch
	if part == "moves" {
		s = movesSearch
	}
	found := s(&l)
	if l.err != nil {
		return l.err
	}
	return found.run(w, generations)
}

func pricesSearch(l *loader) search {
	return search{
		policy:  func(weights []float64) env.Policy { return &pricing.Pricer{Weights: pricing.Weights(weights)} },
		weights: pricing.Tuned[:], steps: pricing.Steps[:], mix: l.servedMix(env.DefaultOptions()),
	}
}

func movesSearch(l *loader) search {
	list := func(m pricing.Moves) (values []float64) {
		for _, field := range m.Fields() {
			values = append(values, *field)
		}
		return values
	}
	policy := func(weights []float64) env.Policy {
		p := pricing.New()
		for i, field := range p.Moves.Fields() {
			*field = weights[i]
		}
		return &p
	}
	return search{policy: policy, weights: list(pricing.TunedMoves), steps: list(pricing.MoveSteps), mix: l.stoppingMix()}
}

// mean plays episodes of a scenario, and averages the figures that run prints.
func mean(p env.Policy, scenario string, count uint64) (m env.Result, err error) {
	for i := range count {
		r, err := play(p, scenario, firstSeed+i)
		if err != nil {
			return m, err
		}
		m.MeanJCT += r.MeanJCT / float64(count)
		m.WeightedJCT += r.WeightedJCT / float64(count)
		m.TimeToAccuracy += r.TimeToAccuracy / float64(count)
		m.Fairness += r.Fairness / float64(count)
	}
	return m, nil
}

func play(p env.Policy, scenario string, seed uint64) (env.Result, error) {
	cluster, jobs, err := trace.Scenario(scenario, seed)
	if err != nil {
		return env.Result{}, err
	}
	gym, err := env.NewGym(cluster, jobs, env.DefaultOptions())
	if err != nil {
		return env.Result{}, err
	}
	return gym.Play(p, 1)
}
