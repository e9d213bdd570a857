package main

import (
	"fmt"
	"io"
	"math"
	"text/tabwriter"

	"github.com/roost/roost/agent/gavel"
	"github.com/roost/roost/agent/internal/grid"
	"github.com/roost/roost/agent/tiresias"
	"github.com/roost/roost/env"
)

// A stopper is a baseline that stops jobs. It is tuned on the two benchmarks of the
// packer's moves, and on every stride-th of their validation episodes.
type stopper struct {
	policy                     env.Policy
	deadlinesStride, logStride int
}

func stoppers() map[string]stopper {
	return map[string]stopper{
		tiresias.Name: {tiresias.New(), 2, 3},
		gavel.Name:    {gavel.New(), 6, 3}, // its linear programs make the first slow
	}
}

func every[T any](stride int, all []T) (some []T) {
	for i := 0; i < len(all); i += stride {
		some = append(some, all[i])
	}
	return some
}

// tune prints the grid. The mean is geometric, with the weights of the packer's own search.
// Unlike that, it charges nothing for stops and waits beyond their cost.
func (s stopper) tune(w io.Writer, folder string) error {
	quick := env.DefaultOptions()
	quick.Restart = new(env.Restart(120))
	served := quick
	served.MaxWait, served.HiddenRunTimes = 24*3600, true
	l := loader{folder: folder}
	deadlines := l.gyms(l.cluster("v100=2x8,p100=2x8,k80=2x8", true), every(s.deadlinesStride, l.episodes("valid")), quick)
	logs := l.gyms(l.cluster("v100=16x8", false), every(s.logStride, l.episodes("logs/valid")), served)
	if l.err != nil {
		return l.err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "setting\tdeadlines\tstops\tlogs\tstops\tmean")
	for _, point := range s.policy.(grid.Tunable).Grid() {
		fmt.Fprintf(table, "%+v", point.Setting)
		var costs []float64
		for _, gyms := range [][]*env.Gym{deadlines, logs} {
			m, err := measure(point.Policy, gyms)
			if err != nil {
				return fmt.Errorf("%+v: %w", point.Setting, err)
			}
			costs = append(costs, m.cost)
			fmt.Fprintf(table, "\t%.4f\t%.2f", m.cost, m.stops)
		}
		fmt.Fprintf(table, "\t%.4f\n", math.Cbrt(costs[0]*costs[0]*costs[1]))
	}
	return table.Flush()
}
