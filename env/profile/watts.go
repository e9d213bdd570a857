package profile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ratedWatts are NVIDIA's limits on one GPU's power, for the SXM version where there is one. A K80's
// board has two GPUs. Training seldom draws all of that, so these stand in for measurements only as a model.
var ratedWatts = map[string]float64{
	"k80": 150, "p100": 300, "v100": 300, "t4": 70, "a10": 150, "a30": 165, "a40": 300, "a100": 400,
	"l4": 72, "l40": 300, "l40s": 350, "h100": 700, "h200": 700, "b200": 1000,
}

// usualWatts is for a type that has no rating here. It is the commonest of them.
const usualWatts = 300

// Watts returns the power that one busy GPU of a type draws, and whether that is modelled: the
// whole table is, or it has no figure for the type, which then gets its rated power.
func (p *Profile) Watts(gpuType string) (watts float64, modelled bool) {
	if t, ok := p.findType(gpuType); ok && p.types[t].watts > 0 {
		return p.types[t].watts, p.table.Modelled
	}
	key, ends := appendTypeKey(nil, nil, gpuType)
	for _, end := range slices.Backward(ends) {
		if rated, ok := ratedWatts[string(key[:end])]; ok {
			return rated, true
		}
	}
	return usualWatts, true
}

func (p *Profile) addWatts() error {
	for _, name := range slices.Sorted(maps.Keys(p.table.Watts)) {
		t, ok := p.typeNames[strings.ToLower(name)]
		switch watts := p.table.Watts[name]; {
		case !ok:
			return unlisted("gpu_watts", name)
		case p.types[t].watts != 0:
			return fmt.Errorf("gpu_watts: %q is given twice", name)
		case !(watts >= minFigure && watts <= maxFigure):
			return fmt.Errorf("gpu_watts of %s: %v is not between %v and %v", name, watts, minFigure, maxFigure)
		default:
			p.types[t].watts = watts
		}
	}
	return nil
}
