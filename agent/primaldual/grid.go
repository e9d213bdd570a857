package primaldual

import "github.com/roost/roost/agent/internal/grid"

// Grid returns the settings from which tuned was chosen, for agent/internal/tune.
func (*policy) Grid() (points []grid.Point) {
	for _, lambda := range []float64{1.1, 2, 4, 16, 256} {
		for _, window := range []float64{1.0 / 16, 1.0 / 4, 1, 4} {
			setting := parameters{lambda, window}
			points = append(points, grid.Point{Setting: setting, Policy: &policy{parameters: setting}})
		}
	}
	return points
}
