package gavel

import "github.com/roost/roost/agent/internal/grid"

// Grid returns the settings from which tuned was chosen, for agent/internal/tune.
func (*policy) Grid() (points []grid.Point) {
	for _, setting := range []parameters{{3, 8}, {9, 8}, {15, 8}, {30, 8}, {60, 8}, {120, 8}, {15, 64}, {30, 64}, {60, 64}, {30, 512}} {
		points = append(points, grid.Point{Setting: setting, Policy: newPolicy(setting)})
	}
	return points
}
