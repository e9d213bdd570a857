package profile

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

const (
	// takingTurns is each partner's speed where a table has no pair to learn from: half, so that sharing
	// gains nothing until it is measured to.
	takingTurns = 0.5
	// slowestPrediction keeps a predicted pair from standing still, and is so slow that no policy would
	// choose it.
	slowestPrediction = 0.05
	// maxExamples bounds the models that others are compared with or paired with by stage times, and so
	// the time for a fit, which would grow with the square of the models. Measured tables have fewer, and
	// are used whole.
	maxExamples = 200
)

// An observation is the relative speed of a job beside a partner on a GPU type.
type observation struct {
	job, partner *model
	gpuType      int
	speed        float64
}

// interference predicts a job's speed beside a partner as
//
//	the type's mean + the job's tolerance + the partner's courtesy.
//
// A model that was seen in no pair borrows its traits from models that resemble it.
type interference struct {
	// base is indexed by type, and traits by model id and then by type.
	base   []float64
	traits [][]traits
}

type traits struct {
	tolerance, courtesy float64
	observed            bool
}

func (f *interference) speed(job, partner *model, t int) float64 {
	return min(max(f.base[t]+f.traits[job.id][t].tolerance+f.traits[partner.id][t].courtesy, slowestPrediction), 1)
}

// observations returns the pairs that work, from both sides: the measured ones,
// or in a table with none, those that stage times imply.
func (p *Profile) observations() []observation {
	models := p.sortedModels()
	var all []observation
	add := func(a, b *model, t int, speeds [2]float64) {
		if speeds[0] > 0 {
			all = append(all, observation{a, b, t, speeds[0]})
			if a != b {
				all = append(all, observation{b, a, t, speeds[1]})
			}
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(p.pairs), func(x, y pairKey) int {
		return cmp.Or(x.a-y.a, x.b-y.b, x.gpuType-y.gpuType, x.gpus-y.gpus)
	}) {
		add(models[key.a], models[key.b], key.gpuType, p.pairs[key])
	}
	if len(all) > 0 {
		return all
	}
	models = models[:min(len(models), maxExamples)]
	for i, a := range models {
		for _, b := range models[i:] {
			for t := range p.types {
				if x, y := a.on[t].stages, b.on[t].stages; x != nil && y != nil {
					add(a, b, t, stagedPair(x, y, 1, p.table.Contention))
				}
			}
		}
	}
	return all
}

func (p *Profile) fitInterference(seen []observation) *interference {
	f := &interference{base: typeMeans(seen, len(p.types)), traits: make([][]traits, p.typical.id+1)}
	for id := range f.traits {
		f.traits[id] = make([]traits, len(p.types))
	}
	f.backfit(seen)
	p.borrowTraits(f)
	return f
}

// typeMeans gives a type without pairs the mean of the others.
func typeMeans(seen []observation, types int) []float64 {
	var overall mean
	byType := make([]mean, types)
	for _, o := range seen {
		overall.add(o.speed, 1)
		byType[o.gpuType].add(o.speed, 1)
	}
	means := make([]float64, types)
	for t := range means {
		means[t] = cmp.Or(byType[t].value(), overall.value(), takingTurns)
	}
	return means
}

// backfit finds the traits of the models that were observed, by least squares.
// Each is pulled towards 0 as if by one more observation.
func (f *interference) backfit(seen []observation) {
	types := len(f.base)
	misses := make([]mean, len(f.traits)*types)
	for range 10 {
		clear(misses)
		for _, o := range seen {
			misses[o.job.id*types+o.gpuType].add(o.speed-f.base[o.gpuType]-f.traits[o.partner.id][o.gpuType].courtesy, 1)
		}
		for i, miss := range misses {
			own := &f.traits[i/types][i%types]
			own.tolerance, own.observed = miss.sum/(miss.weight+1), miss.weight > 0
		}
		clear(misses)
		for _, o := range seen {
			misses[o.partner.id*types+o.gpuType].add(o.speed-f.base[o.gpuType]-f.traits[o.job.id][o.gpuType].tolerance, 1)
		}
		for i, miss := range misses {
			f.traits[i/types][i%types].courtesy = miss.sum / (miss.weight + 1)
		}
	}
}

// borrowTraits fills in what backfit could not: a mean of the observed models'
// traits, weighted by resemblance, and near 0 where none is alike.
func (p *Profile) borrowTraits(f *interference) {
	// The weight of the prior, 0, against the resemblances. It is small, so that it prevails only where no
	// model is alike.
	const priorWeight = 0.05
	var examples []*model
	everyone := slices.AppendSeq(p.sortedModels(), maps.Values(p.families))
	logSpeeds := make([][]float64, len(f.traits))
	for _, m := range everyone {
		logSpeeds[m.id] = p.logSpeeds(m)
		if len(examples) < maxExamples && slices.ContainsFunc(f.traits[m.id], func(t traits) bool { return t.observed }) {
			examples = append(examples, m)
		}
	}
	weights := make([]float64, len(examples))
	for _, m := range everyone {
		for i, example := range examples {
			weights[i] = resemblance(logSpeeds[m.id], logSpeeds[example.id], m.family == example.family)
		}
		for t, own := range f.traits[m.id] {
			if own.observed {
				continue
			}
			tolerance, courtesy := mean{weight: priorWeight}, mean{weight: priorWeight}
			for i, example := range examples {
				if theirs := f.traits[example.id][t]; theirs.observed {
					tolerance.add(theirs.tolerance, weights[i])
					courtesy.add(theirs.courtesy, weights[i])
				}
			}
			f.traits[m.id][t] = traits{tolerance: tolerance.value(), courtesy: courtesy.value()}
		}
	}
}

// resemblance is 1 for twins and falls towards 0. Models interfere alike if they
// gain alike from a faster GPU, which shows how much of it they use; if their
// steps, and so their kernels, are of like length; and if they are of one family.
func resemblance(logSpeedsA, logSpeedsB []float64, sameFamily bool) float64 {
	var gap, squared mean
	for t := range logSpeedsA {
		d := logSpeedsA[t] - logSpeedsB[t]
		gap.add(d, 1)
		squared.add(d*d, 1)
	}
	stepLength := gap.value() * gap.value()
	gains := squared.value() - stepLength
	distance := 4*gains + stepLength
	if !sameFamily {
		distance += 2
	}
	return math.Exp(-distance)
}
