package profile

import (
	"maps"
	"math"
	"slices"
)

// addStandIns makes the models that answer for names the table lacks: one for
// each family, such as ResNet-50 at any batch size, and one for all the rest.
func (p *Profile) addStandIns() {
	models := p.sortedModels()
	members := map[string][]*model{}
	for _, m := range models {
		if m.family != "" {
			members[m.family] = append(members[m.family], m)
		}
	}
	p.families = map[string]*model{}
	for i, family := range slices.Sorted(maps.Keys(members)) {
		p.families[family] = p.average(members[family], len(models)+i)
		p.families[family].family = family
	}
	p.typical = p.average(models, len(models)+len(members))
}

// average returns a stand-in with the members' geometric mean speed on one GPU.
// Members may be listed on different types, so each speed is first split into
// the model's part and the type's.
func (p *Profile) average(members []*model, id int) *model {
	logSpeeds := make([][]float64, len(members))
	for i, m := range members {
		logSpeeds[i] = p.logSpeeds(m)
	}
	ofModel, ofType := make([]float64, len(members)), make([]mean, len(p.types))
	for range min(len(members), 20) {
		clear(ofType)
		for i, row := range logSpeeds {
			for t, logSpeed := range row {
				ofType[t].add(logSpeed-ofModel[i], 1)
			}
		}
		for i, row := range logSpeeds {
			var rest mean
			for t, logSpeed := range row {
				rest.add(logSpeed-ofType[t].value(), 1)
			}
			ofModel[i] = rest.value()
		}
	}
	standIn := &model{id: id, standIn: true, on: make([]figures, len(p.types))}
	for t, level := range ofType {
		if level.weight > 0 {
			standIn.on[t].add(shapeOf(1, false), math.Exp(level.value()))
		}
	}
	return standIn
}

// logSpeeds returns the logarithm of the model's speed on one GPU of each type,
// and −∞ where it cannot run.
func (p *Profile) logSpeeds(m *model) []float64 {
	logs := make([]float64, len(p.types))
	for t := range logs {
		logs[t] = math.Log(p.speed(m, t, shapeOf(1, false)))
	}
	return logs
}

// A mean is a weighted mean that leaves out what is not finite. Of nothing, it is 0.
type mean struct{ sum, weight float64 }

func (m *mean) add(x, weight float64) {
	if !math.IsInf(x, 0) && !math.IsNaN(x) {
		m.sum, m.weight = m.sum+x*weight, m.weight+weight
	}
}

func (m mean) value() float64 {
	if m.weight == 0 {
		return 0
	}
	return m.sum / m.weight
}
