package profile

import (
	"maps"
	"math"
	"slices"
)

// A curve is how many times as fast a typical model runs on n > 1 GPUs as on
// one: exp(offset) × n^exponent.
type curve struct{ offset, exponent float64 }

// assumedScaling holds for a table without gangs, and pulls a fit to few.
var assumedScaling = [placements]curve{oneNode: {0, 0.9}, severalNodes: {-0.3, 0.85}}

func (c curve) logGain(gpus int) float64 {
	if gpus == 1 {
		return 0
	}
	return c.offset + c.exponent*math.Log(float64(gpus))
}

// scale predicts a size that the table lacks. It interpolates between the sizes
// on either side, and beyond them follows the type's typical curve. Next to a
// size that cannot run, the answer is 0.
func (g *gpuType) scale(f *figures, s shape) float64 {
	// Gangs in the other placement say more than one GPU does.
	from := s.placement
	other := placements - 1 - from
	if len(f.speeds[from]) == 0 || from == severalNodes && largest(f.speeds[from]) == 1 {
		from = other
	}
	points := f.speeds[from]
	if len(points) == 0 {
		return 0
	}
	at, found := search(points, s.gpus)
	below, above := points[max(at-1, 0)], points[min(at, len(points)-1)]
	if found {
		below = above
	}
	if below.speed == 0 || above.speed == 0 {
		return 0
	}
	level := math.Log(below.speed) - g.scaling[from].logGain(below.gpus)
	if below != above {
		part := math.Log(float64(s.gpus)/float64(below.gpus)) / math.Log(float64(above.gpus)/float64(below.gpus))
		level += part * (math.Log(above.speed) - g.scaling[from].logGain(above.gpus) - level)
	}
	gain := g.scaling[s.placement].logGain(s.gpus)
	if from == oneNode {
		gain = min(gain, g.scaling[oneNode].logGain(s.gpus)) // a guess never favours spreading
	}
	return math.Exp(level + gain)
}

func largest(points []point) int { return points[len(points)-1].gpus }

// known returns the speeds that the table gives or that its stage times imply.
func (f *figures) known(where placement) []point {
	if f.stages == nil || len(f.speeds[where]) > 0 {
		return f.speeds[where]
	}
	var points []point
	for _, gpus := range []int{1, 2, 4, 8} {
		points = append(points, point{gpus, f.stages.speed(shapeOf(gpus, where == severalNodes))})
	}
	return points
}

func (p *Profile) sortedModels() []*model {
	return slices.SortedFunc(maps.Values(p.models), func(a, b *model) int { return a.id - b.id })
}

func (p *Profile) fitScaling() {
	models := p.sortedModels()
	for t := range p.types {
		for where := range placements {
			p.types[t].scaling[where] = fitCurve(models, t, where)
		}
	}
}

// fitCurve is a ridge regression, in logarithms, of each gang's gain over one GPU.
func fitCurve(models []*model, t int, where placement) curve {
	// The assumed curve counts as a tenth of a measurement: it decides where there are none, and one
	// outweighs it.
	const priorWeight = 0.1
	assumed := assumedScaling[where]
	n, x, xx, y, xy := priorWeight, 0.0, priorWeight, 0.0, 0.0
	for _, m := range models {
		points := m.on[t].known(where)
		if len(points) == 0 || points[0].gpus != 1 || points[0].speed == 0 {
			continue
		}
		for _, gang := range points[1:] {
			if gang.speed > 0 {
				size := math.Log(float64(gang.gpus))
				miss := math.Log(gang.speed/points[0].speed) - assumed.logGain(gang.gpus)
				n, x, xx, y, xy = n+1, x+size, xx+size*size, y+miss, xy+size*miss
			}
		}
	}
	// Far beyond the table, more GPUs neither hurt nor gain more than their number.
	exponent := min(max(assumed.exponent+(n*xy-x*y)/(n*xx-x*x), 0), 1)
	return curve{assumed.offset + (y-(exponent-assumed.exponent)*x)/n, exponent}
}
