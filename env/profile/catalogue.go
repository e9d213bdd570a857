package profile

import (
	"math"
	"sync"
)

// The catalogue is a model, not a measurement. Its figures are our estimates,
// guided by Muri's stage times on a V100 (Zhao et al., SIGCOMM 2022), Sia's
// profiles (SOSP 2023), Lambda's GPU benchmarks and MISO's memory figures (SoCC 2022).

// catalogueContention makes two jobs that only compute run at 2/3 each. Gavel
// measured a median of 0.69 on a V100.
const catalogueContention = 1.5

var catalogueTypes = [...]struct {
	name     string
	capacity float64 // MiB
	host     float64 // speed of loading, against a V100's machine
	link     float64 // GB/s of an all-reduce within a node
	network  float64 // GB/s of one between nodes, after what overlaps with computing
}{
	{"t4", 15360, 0.9, 6, 3},
	{"v100", 16384, 1, 40, 6},
	{"a10", 23028, 1.2, 12, 6},
	{"a100", 81920, 1.5, 120, 12},
	{"h100", 81559, 2, 240, 24},
}

var catalogueModels = [...]struct {
	name      string
	memory    float64 // MiB
	load, gpu float64 // ms for a step on a V100
	gradients float64 // MB
	deferred  bool
	speedUp   [len(catalogueTypes)]float64 // of the GPU's part, against a V100
}{
	{"A2C", 1600, 250, 14, 7, false, [...]float64{0.7, 1, 1, 1.2, 1.4}},
	{"BERT", 9400, 2, 180, 440, false, [...]float64{0.31, 1, 0.74, 2.7, 5.3}},
	{"CycleGAN", 5600, 25, 200, 110, true, [...]float64{0.4, 1, 0.85, 1.7, 2.6}},
	{"DeepSpeech2", 6800, 110, 190, 160, false, [...]float64{0.43, 1, 0.8, 1.1, 1.6}},
	{"DLRM", 4200, 130, 45, 90, false, [...]float64{0.5, 1, 0.85, 1.6, 2.3}},
	{"GPT-2", 13200, 2, 410, 500, false, [...]float64{0.3, 1, 0.8, 2.8, 5.5}},
	{"MobileNet", 5600, 150, 80, 14, true, [...]float64{0.45, 1, 0.85, 1.5, 2.2}},
	{"ResNet-18", 3100, 260, 110, 47, true, [...]float64{0.38, 1, 0.8, 1.7, 2.7}},
	{"ResNet-50", 9900, 90, 230, 102, true, [...]float64{0.32, 1, 0.77, 1.9, 3.1}},
	{"Transformer", 6000, 15, 150, 260, false, [...]float64{0.35, 1, 0.8, 2.2, 3.9}},
	{"VGG-16", 7400, 115, 140, 550, true, [...]float64{0.33, 1, 0.75, 2, 3.3}},
}

// Builtin returns the catalogue: eleven model families on the types t4, v100,
// a10, a100 and h100. All its figures are modelled, from stage times.
func Builtin() *Profile { return builtin() }

var builtin = sync.OnceValue(func() *Profile {
	t := Table{Modelled: true, Contention: catalogueContention, Capacity: map[string]float64{}, Memory: map[string]float64{}}
	for _, m := range catalogueModels {
		t.Memory[m.name] = m.memory
		for i, g := range catalogueTypes {
			t.Capacity[g.name] = g.capacity
			gpu := m.gpu / m.speedUp[i]
			t.Stages = append(t.Stages, Stages{
				Model: m.name, Type: g.name, Deferred: m.deferred,
				Load: hundredths(m.load / g.host), Forward: hundredths(gpu / 3), Backward: hundredths(gpu * 2 / 3),
				Communicate: hundredths(m.gradients / g.link), Network: hundredths(m.gradients / g.network),
			})
		}
	}
	p, err := New(t)
	if err != nil {
		panic("profile: the catalogue is invalid: " + err.Error())
	}
	return p
})

func hundredths(x float64) float64 { return math.Round(x*100) / 100 }
