package gavel

import "github.com/roost/roost/agent/internal/grid"

// Grid returns the settings from which tuned was chosen, for agent/internal/tune.
func (*policy) Grid() (points []grid.Point) {
	for _, restarts := range []float64{3, 9, 15, 30, 60} {
		setting := parameters{restarts, tuned.halfLife}
		points = append(points, grid.Point{Setting: setting, Policy: newPolicy(setting)})
	}
	return points
}
