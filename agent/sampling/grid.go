package sampling

import "github.com/roost/roost/agent/internal/grid"

// Grid returns the settings from which tuned was chosen, for agent/internal/tune.
func (p *policy) Grid() (points []grid.Point) {
	for _, batch := range []int{2, 3, 5, 8} {
		for _, skew := range []float64{0.5, 1} {
			for _, beta := range []float64{0, 0.05, 0.3} {
				setting := tuned
				setting.batch, setting.skew, setting.beta = batch, skew, beta
				points = append(points, grid.Point{Setting: setting, Policy: &policy{parameters: setting, seed: p.seed}})
			}
		}
	}
	return points
}
