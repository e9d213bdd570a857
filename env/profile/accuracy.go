package profile

import (
	"maps"
	"math"
	"slices"
)

// maxFolds bounds the fits of one cross-validation, each of which rebuilds the profile. It is above
// the models of Gavel's table. Beyond it, a fold holds out several models at once.
const maxFolds = 32

// An Accuracy is a predictor's error on figures that it was not fitted to.
type Accuracy struct {
	// Predicted is "pair speed" or "gang speed".
	Predicted string `json:"predicted"`
	// HeldOut says what was hidden from each fit.
	HeldOut string `json:"held_out"`
	Samples int    `json:"samples"`
	// Error is the mean absolute error, as a share of the speed alone for pairs,
	// and of the true speed for gangs.
	Error float64 `json:"error"`
	// Baseline is the same error for one constant slowdown on each GPU type (its
	// median), or for a speed that grows in step with GPUs.
	Baseline float64 `json:"baseline"`
}

// CrossValidate hides each model's figures in turn, fits the predictors to the
// rest of the table, and returns their errors on what was hidden. It leaves out
// what the table has too few models to show.
func (p *Profile) CrossValidate() []Accuracy {
	seen := p.observations()
	familyNames := slices.Sorted(maps.Keys(p.families))
	byModel := func(m *model) int { return m.id % maxFolds }
	byFamily := func(m *model) int {
		i, _ := slices.BinarySearch(familyNames, m.family)
		return i % maxFolds
	}
	return slices.DeleteFunc([]Accuracy{
		p.validatePairs("a model's pairs", seen, byModel, false),
		p.validatePairs("a family's pairs", seen, byFamily, false),
		p.validatePairs("all about a model", seen, byModel, true),
		p.validateGangs(byModel),
	}, func(a Accuracy) bool { return a.Samples == 0 })
}

// validatePairs treats the hidden models as unknown ones if unknown is set.
// Otherwise the predictor still sees their names and their speeds alone.
func (p *Profile) validatePairs(heldOut string, seen []observation, foldOf func(*model) int, unknown bool) Accuracy {
	var miss, baseline mean
	for fold := range maxFolds {
		var train, test []observation
		for _, o := range seen {
			if foldOf(o.job) == fold || foldOf(o.partner) == fold {
				test = append(test, o)
			} else {
				train = append(train, o)
			}
		}
		if len(train) == 0 || len(test) == 0 {
			continue
		}
		shown := func(m *model) *model {
			if unknown && foldOf(m) == fold {
				return p.typical
			}
			return m
		}
		fitted, constant := p.fitInterference(train), typeMedians(train, len(p.types))
		for _, o := range test {
			miss.add(math.Abs(fitted.speed(shown(o.job), shown(o.partner), o.gpuType)-o.speed), 1)
			baseline.add(math.Abs(constant[o.gpuType]-o.speed), 1)
		}
	}
	return Accuracy{"pair speed", heldOut, int(miss.weight), miss.value(), baseline.value()}
}

// typeMedians returns the constant for each type that has the least absolute error.
func typeMedians(seen []observation, types int) []float64 {
	speeds := make([][]float64, types)
	for _, o := range seen {
		speeds[o.gpuType] = append(speeds[o.gpuType], o.speed)
	}
	medians := typeMeans(seen, types)
	for t, all := range speeds {
		if len(all) > 0 {
			slices.Sort(all)
			medians[t] = all[len(all)/2]
		}
	}
	return medians
}

// validateGangs predicts each model's gangs from its speed on one GPU.
func (p *Profile) validateGangs(foldOf func(*model) int) Accuracy {
	var miss, baseline mean
	models := p.sortedModels()
	for fold := range maxFolds {
		train := slices.DeleteFunc(slices.Clone(models), func(m *model) bool { return foldOf(m) == fold })
		test := slices.DeleteFunc(slices.Clone(models), func(m *model) bool { return foldOf(m) != fold })
		for t := range p.types {
			fitted := gpuType{scaling: [placements]curve{fitCurve(train, t, oneNode), fitCurve(train, t, severalNodes)}}
			for _, m := range test {
				fitted.scoreGangs(&m.on[t], &miss, &baseline)
			}
		}
	}
	return Accuracy{"gang speed", "a model's gangs", int(miss.weight), miss.value(), baseline.value()}
}

func (g *gpuType) scoreGangs(truth *figures, miss, baseline *mean) {
	for where := range placements {
		points := truth.known(where)
		if len(points) == 0 || points[0].gpus != 1 || points[0].speed == 0 {
			continue
		}
		var shown figures
		shown.add(shapeOf(1, false), points[0].speed)
		for _, gang := range points[1:] {
			if gang.speed > 0 {
				miss.add(math.Abs(g.scale(&shown, shape{gang.gpus, where})/gang.speed-1), 1)
				baseline.add(math.Abs(points[0].speed*float64(gang.gpus)/gang.speed-1), 1)
			}
		}
	}
}
