package profile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// New checks a table and builds its profile. It keeps a copy of the table.
func New(t Table) (*Profile, error) {
	if t.Contention != 0 && !(t.Contention >= 1 && t.Contention <= 100) {
		return nil, fmt.Errorf("contention: %v is not between 1 and 100", t.Contention)
	}
	p := &Profile{table: t.clone()}
	for _, step := range []func() error{p.addNames, p.addSpeeds, p.addStages, p.addPairs, p.addMemory, p.addWatts} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	p.indexNames()
	p.fitScaling()
	p.addStandIns()
	if t.PredictPairs {
		return p.WithPredictedPairs(), nil
	}
	return p, nil
}

// addNames numbers the models and types in sorted order, so that the order of
// a table's rows changes no result.
func (p *Profile) addNames() error {
	p.models, p.typeNames = map[string]*model{}, map[string]int{}
	for i, row := range p.table.Speeds {
		if err := row.validate(); err != nil {
			return &rowError{"speeds", i, err}
		}
		p.models[row.Model], p.typeNames[strings.ToLower(row.Type)] = nil, 0
	}
	for i, row := range p.table.Stages {
		if err := row.validate(); err != nil {
			return &rowError{"stages", i, err}
		}
		p.models[row.Model], p.typeNames[strings.ToLower(row.Type)] = nil, 0
	}
	switch {
	case len(p.models) == 0:
		return errors.New("the profile has neither speeds nor stages")
	case len(p.models) > maxModels:
		return fmt.Errorf("%d models pass the limit of %d", len(p.models), maxModels)
	case len(p.typeNames) > maxTypes:
		return fmt.Errorf("%d GPU types pass the limit of %d", len(p.typeNames), maxTypes)
	}
	for t, name := range p.Types() {
		p.typeNames[name] = t
		p.types = append(p.types, gpuType{name: name})
	}
	for id, name := range p.Models() {
		p.models[name] = &model{name: name, id: id, listed: map[shape]bool{}, on: make([]figures, len(p.types))}
	}
	return nil
}

func (p *Profile) addSpeeds() error {
	for i, row := range p.table.Speeds {
		m, s := p.models[row.Model], shapeOf(row.GPUs, row.Spread)
		f := &m.on[p.typeNames[strings.ToLower(row.Type)]]
		if len(f.speeds[s.placement]) >= maxSizes {
			return &rowError{"speeds", i, fmt.Errorf("%q on %s passes the limit of %d sizes", row.Model, row.Type, maxSizes)}
		}
		if !f.add(s, row.Steps) {
			return &rowError{"speeds", i, fmt.Errorf("%q on %d × %s is given twice", row.Model, row.GPUs, row.Type)}
		}
		m.listed[s] = true
	}
	return nil
}

// add reports false if the shape already has a speed.
func (f *figures) add(s shape, speed float64) bool {
	at, found := search(f.speeds[s.placement], s.gpus)
	if found {
		return false
	}
	f.speeds[s.placement] = slices.Insert(f.speeds[s.placement], at, point{s.gpus, speed})
	if s.gpus == 1 {
		f.speeds[severalNodes] = slices.Insert(f.speeds[severalNodes], 0, point{1, speed})
	}
	return true
}

func search(points []point, gpus int) (int, bool) {
	return slices.BinarySearchFunc(points, gpus, func(p point, gpus int) int { return p.gpus - gpus })
}

func (p *Profile) addStages() error {
	for i, row := range p.table.Stages {
		f := &p.models[row.Model].on[p.typeNames[strings.ToLower(row.Type)]]
		if f.stages != nil {
			return &rowError{"stages", i, fmt.Errorf("%q on %s is given twice", row.Model, row.Type)}
		}
		f.stages = &row
	}
	return nil
}

func (p *Profile) addPairs() error {
	p.pairs = make(map[pairKey][2]float64, len(p.table.Pairs))
	for i, row := range p.table.Pairs {
		if err := p.addPair(row); err != nil {
			return &rowError{"pairs", i, err}
		}
	}
	return nil
}

func (p *Profile) addPair(row Pair) error {
	a, b := p.models[row.A], p.models[row.B]
	t, ok := p.typeNames[strings.ToLower(row.Type)]
	switch {
	case a == nil:
		return unlisted("a", row.A)
	case b == nil:
		return unlisted("b", row.B)
	case !ok:
		return unlisted("gpu_type", row.Type)
	}
	if err := row.validate(); err != nil {
		return err
	}
	key, speeds := pairKey{a.id, b.id, t, row.GPUs}, [2]float64{row.SpeedA, row.SpeedB}
	if a.id > b.id {
		key.a, key.b, speeds = b.id, a.id, [2]float64{row.SpeedB, row.SpeedA}
	}
	if _, repeated := p.pairs[key]; repeated {
		return fmt.Errorf("%q beside %q on %d × %s is given twice", row.A, row.B, row.GPUs, row.Type)
	}
	p.pairs[key] = speeds
	return nil
}

func (p *Profile) addMemory() error {
	for _, name := range slices.Sorted(maps.Keys(p.table.Memory)) {
		m := p.models[name]
		if m == nil {
			return unlisted("memory", name)
		}
		m.memory = p.table.Memory[name]
		if err := checkFigure("memory of "+name, m.memory, maxFigure); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.table.Capacity)) {
		t, ok := p.typeNames[strings.ToLower(name)]
		if !ok {
			return unlisted("gpu_memory", name)
		}
		if p.types[t].capacity != 0 {
			return fmt.Errorf("gpu_memory: %q is given twice", name)
		}
		p.types[t].capacity = p.table.Capacity[name]
		if err := checkFigure("gpu_memory of "+name, p.types[t].capacity, maxFigure); err != nil {
			return err
		}
	}
	return nil
}

func unlisted(field, name string) error {
	return fmt.Errorf("%s: %.200q is in no row of speeds or stages", field, name)
}
