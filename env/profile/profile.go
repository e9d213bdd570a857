// Package profile says how fast a training job runs on a GPU type: alone,
// spread over nodes, or sharing its GPUs with a partner. A figure is measured,
// follows from stage times, or is predicted from the rest of its table.
package profile

import (
	"maps"
	"slices"
)

// A Profile answers questions about a Table. It is immutable and safe for
// concurrent use, and its look-ups are cheap.
//
// GPU types compare without regard to case, and a name as the driver gives it,
// such as "NVIDIA A100-SXM4-80GB", finds the type a100. A model's name matches
// exactly, or else by its letters and digits, so resnet50 finds ResNet-50.
type Profile struct {
	table  Table
	models map[string]*model
	types  []gpuType
	pairs  map[pairKey][2]float64

	// These find names that are spelled otherwise; see names.go.
	typeNames, typeKeys map[string]int
	modelKeys           map[string]*model

	// families and typical stand in for models that the table lacks.
	families map[string]*model
	typical  *model
	// interference is nil unless pairs are predicted.
	interference *interference
}

type gpuType struct {
	name     string
	capacity float64
	watts    float64 // 0 if the table gives none
	// scaling is how a typical model gains from more GPUs, by placement.
	scaling [placements]curve
}

type model struct {
	name, family string
	// id counts from 0 over the table's models, and then their stand-ins.
	id      int
	standIn bool
	memory  float64
	// listed holds the shapes that the table gives for some type.
	listed map[shape]bool
	// on is indexed like Profile.types.
	on []figures
}

// figures is what is known of one model on one GPU type.
type figures struct {
	// speeds is sorted by size. Both placements hold the speed on one GPU.
	speeds [placements][]point
	stages *Stages
}

type point struct {
	gpus  int
	speed float64
}

type placement int

const (
	oneNode placement = iota
	severalNodes
	placements
)

type shape struct {
	gpus      int
	placement placement
}

func shapeOf(gpus int, spread bool) shape {
	if spread && gpus > 1 {
		return shape{gpus, severalNodes}
	}
	return shape{gpus, oneNode}
}

// A pairKey holds the ids of two models, a ≤ b.
type pairKey struct{ a, b, gpuType, gpus int }

// Speed returns the steps per second of a whole job that has its GPUs to
// itself, on one node or spread over several. It returns 0 if the job cannot
// run there, or the GPU type is unknown.
//
// An unknown model is predicted, and so is a size that the table gives for no
// type. A size that it gives for other types only cannot run on this one.
func (p *Profile) Speed(model, gpuType string, gpus int, spread bool) float64 {
	t, ok := p.findType(gpuType)
	if !ok || gpus < 1 {
		return 0
	}
	return p.speed(p.findModel(model), t, shapeOf(gpus, spread))
}

func (p *Profile) speed(m *model, t int, s shape) float64 {
	f := &m.on[t]
	for _, known := range f.speeds[s.placement] {
		if known.gpus == s.gpus {
			return known.speed
		}
	}
	switch {
	case f.stages != nil:
		return f.stages.speed(s)
	case m.listed[s]:
		return 0
	}
	return p.types[t].scale(f, s)
}

// Pair returns the speeds of two jobs of the given size that share their GPUs,
// each relative to its speed alone and so in (0, 1]. It returns 0, 0 if they
// may not share: the pair failed when measured, or it has neither a measurement
// nor stage times and the profile does not predict pairs.
func (p *Profile) Pair(a, b, gpuType string, gpus int) (float64, float64) {
	t, ok := p.findType(gpuType)
	if !ok || gpus < 1 {
		return 0, 0
	}
	x, y := p.findModel(a), p.findModel(b)
	if x.id > y.id {
		speeds := p.pair(y, x, t, gpus)
		return speeds[1], speeds[0]
	}
	speeds := p.pair(x, y, t, gpus)
	return speeds[0], speeds[1]
}

// pair needs a.id ≤ b.id.
func (p *Profile) pair(a, b *model, t, gpus int) (speeds [2]float64) {
	if speeds, ok := p.pairs[pairKey{a.id, b.id, t, gpus}]; ok {
		return speeds
	}
	staged := a.on[t].stages != nil && b.on[t].stages != nil
	if !staged && p.interference == nil || !p.runs(a, t, gpus) || !p.runs(b, t, gpus) {
		return speeds
	}
	single, measured := p.pairs[pairKey{a.id, b.id, t, 1}]
	switch {
	case measured && (single[0] == 0 || !staged):
		// Each GPU of a gang holds the same two workers as one GPU does.
		return single
	case staged:
		return stagedPair(a.on[t].stages, b.on[t].stages, gpus, p.table.Contention)
	}
	return [2]float64{p.interference.speed(a, b, t), p.interference.speed(b, a, t)}
}

func (p *Profile) runs(m *model, t, gpus int) bool {
	return p.speed(m, t, shapeOf(gpus, false)) > 0 || p.speed(m, t, shapeOf(gpus, true)) > 0
}

// WithPredictedPairs returns a profile that predicts the pairs that p lacks,
// those with unknown models included. A pair that failed stays forbidden.
func (p *Profile) WithPredictedPairs() *Profile {
	if p.interference != nil {
		return p
	}
	predicting := *p
	predicting.table.PredictPairs = true
	predicting.interference = p.fitInterference(p.observations())
	return &predicting
}

// Knows reports whether the table holds the model.
func (p *Profile) Knows(model string) bool { return !p.findModel(model).standIn }

// KnowsType reports whether the table holds the GPU type.
func (p *Profile) KnowsType(gpuType string) bool {
	_, ok := p.findType(gpuType)
	return ok
}

// TypeName returns the table's own name for a GPU type, such as "a100" for
// "NVIDIA A100-SXM4-80GB", or "" if it does not hold the type.
func (p *Profile) TypeName(gpuType string) string {
	if t, ok := p.findType(gpuType); ok {
		return p.types[t].name
	}
	return ""
}

// Predicted reports whether the model's speed at this size is a prediction,
// because the table has neither that size nor stage times for it.
func (p *Profile) Predicted(model string, gpus int) bool {
	m := p.findModel(model)
	staged := slices.ContainsFunc(m.on, func(f figures) bool { return f.stages != nil })
	return !staged && !m.listed[shapeOf(gpus, false)] && !m.listed[shapeOf(gpus, true)]
}

// Memory returns what the model keeps on each of its GPUs in MiB, or 0 if that
// is unknown.
func (p *Profile) Memory(model string) float64 { return p.findModel(model).memory }

// Capacity returns the memory of one GPU of the type in MiB, or 0 if that is
// unknown. A name that states another size than the table's, as "A100-SXM4-40GB"
// does beside an a100 of 80 GB, is believed.
func (p *Profile) Capacity(gpuType string) float64 {
	if t, ok := p.typeNames[gpuType]; ok {
		return p.types[t].capacity
	}
	t, ok := p.findType(gpuType)
	if !ok {
		return 0
	}
	// Drivers keep some memory back, so a card holds a little less than its name says.
	listed, named := p.types[t].capacity, capacityInName(gpuType)
	if listed > 0 && named > 0 && (listed > named || listed < 0.85*named) {
		return named
	}
	return listed
}

// Models returns the names of the table's models, sorted.
func (p *Profile) Models() []string { return slices.Sorted(maps.Keys(p.models)) }

// Types returns the table's GPU types, in lower case and sorted.
func (p *Profile) Types() []string { return slices.Sorted(maps.Keys(p.typeNames)) }

// Modelled reports whether the figures come from a model and not from measurement.
func (p *Profile) Modelled() bool { return p.table.Modelled }

// Table returns a copy of the table, from which New builds an equal profile.
func (p *Profile) Table() Table { return p.table.clone() }
