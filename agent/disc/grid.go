package disc

import "github.com/roost/roost/agent/internal/grid"

// Grid returns the settings from which the policy's own was chosen, for agent/internal/tune.
func (p policy) Grid() (points []grid.Point) {
	switch p.name {
	case Name:
		for _, recent := range []int{2, 6, 12} {
			for _, bonus := range []float64{0.0003, 0.003, 0.03} {
				for _, floor := range []float64{0.002, 0.02} {
					setting := potential{recent, bonus, floor}
					points = append(points, grid.Point{Setting: setting, Policy: policy{p.name, setting.shares}})
				}
			}
		}
	case HalvingName:
		for _, firstRung := range []int{1, 2, 3, 4} {
			for _, eta := range []int{2, 3, 4} {
				setting := halving{firstRung, eta}
				points = append(points, grid.Point{Setting: setting, Policy: policy{p.name, setting.shares}})
			}
		}
	}
	return points
}
