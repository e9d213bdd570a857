package checkpoints

import "github.com/roost/roost/env"

// Objective holds the weights of an episode's cost, whose terms [env.Objective] describes.
type Objective struct {
	JCTWeight       float64  `json:"jct_weight"`
	DeadlineWeight  *float64 `json:"deadline_weight,omitempty"` // nil counts as 1
	SlowdownWeight  float64  `json:"slowdown_weight,omitempty"`
	TardinessWeight float64  `json:"tardiness_weight,omitempty"`
	EnergyWeight    float64  `json:"energy_weight,omitempty"`
}

// ObjectiveOf is the inverse of [Objective.Weights].
func ObjectiveOf(weights env.Objective) Objective {
	o := Objective{JCTWeight: weights.JCT, SlowdownWeight: weights.Slowdown, TardinessWeight: weights.Tardiness, EnergyWeight: weights.Energy}
	if weights.Deadlines != 1 {
		o.DeadlineWeight = &weights.Deadlines
	}
	return o
}

// Weights returns the objective as [env.Rules.SetObjective] takes it.
func (o Objective) Weights() env.Objective {
	weights := env.Objective{Deadlines: 1, JCT: o.JCTWeight, Slowdown: o.SlowdownWeight, Tardiness: o.TardinessWeight, Energy: o.EnergyWeight}
	if o.DeadlineWeight != nil {
		weights.Deadlines = *o.DeadlineWeight
	}
	return weights
}
