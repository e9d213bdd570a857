package tiresias

import (
	"math"

	"github.com/roost/roost/agent/internal/grid"
)

// Grid returns the settings from which tuned was chosen, for agent/internal/tune.
func (*policy) Grid() (points []grid.Point) {
	add := func(setting parameters) {
		points = append(points, grid.Point{Setting: setting, Policy: newPolicy(setting)})
	}
	for _, first := range []float64{0.25, 1, 4, 16} {
		for _, setting := range []parameters{{queues: 2, growth: 10}, {queues: 3, growth: 10}, {queues: 5, growth: 4}, {queues: 10, growth: 2}} {
			setting.first, setting.promotion, setting.moves = first, math.Inf(1), true
			add(setting)
		}
	}
	// The other two are tried on one good setting of those.
	for _, promotion := range []float64{1, 4, 16} {
		add(parameters{queues: 3, first: 1, growth: 10, promotion: promotion, moves: true})
	}
	add(parameters{queues: 3, first: 1, growth: 10, promotion: math.Inf(1)})
	return points
}
