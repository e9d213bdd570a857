package profile

import (
	"math"
	"testing"
)

func load(t testing.TB, path string) *Profile {
	t.Helper()
	p, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func near(got, want float64) bool { return math.Abs(got-want) <= 1e-9*want }

func TestSpeed(t *testing.T) {
	p := load(t, "testdata/v1.yaml")
	for _, c := range []struct {
		why, model, gpuType string
		gpus                int
		spread              bool
		want                float64
	}{
		{"listed", "ResNet-50", "v100", 4, false, 16},
		{"listed as spread", "ResNet-50", "v100", 4, true, 9.5},
		{"one GPU is never spread", "ResNet-50", "v100", 1, true, 4},
		{"lenient names", "resnet_50", "NVIDIA A100-SXM4-80GB", 1, false, 8},
		{"listed as 0", "BERT", "v100", 1, false, 0},
		{"beside a size listed as 0", "BERT", "v100", 2, false, 0},
		{"listed for other types only", "ResNet-50", "a100", 4, false, 0},
		{"unknown type", "ResNet-50", "h100", 1, false, 0},
		{"no GPUs", "ResNet-50", "v100", 0, false, 0},
		{"its family's mean", "LM (batch size 40)", "a100", 1, false, 50},
		{"stages: loading hides the backward pass", "VGG-16", "a100", 1, false, 1000.0 / 80},
		{"stages: the exchange outlasts both", "VGG-16", "a100", 4, false, 4000.0 / (20 + 120)},
		{"stages: the network comes on top", "VGG-16", "a100", 4, true, 4000.0 / (20 + 120 + 150)},
	} {
		if got := p.Speed(c.model, c.gpuType, c.gpus, c.spread); !near(got, c.want) {
			t.Errorf("%s: speed %v, want %v", c.why, got, c.want)
		}
	}
	if got := p.Speed("ResNet-50", "v100", 2, false); got < 7.5 || got > 8.5 {
		t.Errorf("between 4 steps/s on 1 GPU and 16 on 4, 2 GPUs give %v", got)
	}
	if !p.Knows("resnet50") || p.Knows("LM") || p.Knows("") {
		t.Error("only the table's own models are known")
	}
	if p.Predicted("ResNet-50", 4) || p.Predicted("VGG-16", 3) || !p.Predicted("ResNet-50", 2) || !p.Predicted("new", 1) {
		t.Error("only sizes with neither a row nor stages are predicted")
	}
	if p.Memory("bert") != 9400 || p.Memory("new") != 0 || !p.Modelled() {
		t.Errorf("memory %v and %v, modelled %v", p.Memory("bert"), p.Memory("new"), p.Modelled())
	}
}

func TestATableWithNothingToLearnFrom(t *testing.T) {
	p, err := New(Table{PredictPairs: true, Speeds: []Speed{{Model: "m", Type: "t4", GPUs: 1, Steps: 10}}})
	if err != nil {
		t.Fatal(err)
	}
	local, spread := p.Speed("m", "t4", 8, false), p.Speed("m", "t4", 8, true)
	if !near(local, 10*math.Pow(8, 0.9)) || spread <= 10 || spread >= local {
		t.Errorf("8 GPUs give %v on one node and %v spread", local, spread)
	}
	if a, b := p.Pair("m", "new", "t4", 1); a != 0.5 || b != 0.5 {
		t.Errorf("sharing gives %v and %v, with no sign of a gain", a, b)
	}
	if accuracy := p.CrossValidate(); len(accuracy) > 0 {
		t.Errorf("one row cannot show %+v", accuracy)
	}
}

func TestPairsAreForbiddenUnlessKnownOrAskedFor(t *testing.T) {
	strict := load(t, "testdata/v1.yaml")
	predicting := strict.WithPredictedPairs()
	for _, c := range []struct {
		why, a, b, gpuType string
		gpus               int
		strict, predicting bool
	}{
		{"measured", "BERT", "ResNet-50", "a100", 1, true, true},
		{"from stages", "VGG-16", "VGG-16", "a100", 8, true, true},
		{"not measured", "ResNet-50", "ResNet-50", "a100", 1, false, true},
		{"measured on one GPU only", "BERT", "ResNet-50", "a100", 2, false, true},
		{"unknown model", "new", "VGG-16", "a100", 1, false, true},
		{"failed", "BERT", "BERT", "a100", 1, false, false},
		{"failed on one GPU", "BERT", "BERT", "a100", 2, false, false},
		{"one cannot run there", "BERT", "ResNet-50", "v100", 1, false, false},
	} {
		without, _ := strict.Pair(c.a, c.b, c.gpuType, c.gpus)
		with, _ := predicting.Pair(c.a, c.b, c.gpuType, c.gpus)
		if (without > 0) != c.strict || (with > 0) != c.predicting {
			t.Errorf("%s: speed %v, and %v with predicted pairs", c.why, without, with)
		}
	}
	if a, b := predicting.Pair("BERT", "ResNet-50", "a100", 2); a != 0.6 || b != 0.75 {
		t.Errorf("a pair of gangs has the speeds %v and %v, not those measured on one GPU", a, b)
	}
}

func TestGPUTypesAsDriversNameThem(t *testing.T) {
	var table Table
	for i, name := range []string{"a10", "a100", "v100", "t4", "RTX 4090", "rtx3090", "NVIDIA L40S", "h100-pcie", "h100-nvl", "mig", "a100_1g.10gb"} {
		table.Speeds = append(table.Speeds, Speed{Model: "m", Type: name, GPUs: 1, Steps: float64(i + 1)})
	}
	p, err := New(table)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]float64{
		"NVIDIA A10G": 1, "A100": 2, "NVIDIA A100-SXM4-80GB": 2, "nvidia_a100_80gb_pcie": 2,
		"Tesla-V100-SXM2-16GB": 3, "V100M32": 3, "Tesla T4": 4, "NVIDIA GeForce RTX 4090": 5, "rtx4090": 5,
		"NVIDIA-GeForce-RTX-3090": 6, "l40s": 7, "NVIDIA H100 PCIe": 8, "MIG": 10,
		"nvidia_a100_1g.10gb": 11, "a100_3g.20gb": 0, "a100_1g.5gb": 0,
		"h100": 0, "NVIDIA T400": 0, "RTX A1000": 0, "rtx": 0, "NVIDIA": 0, "": 0, "A100-SXM4-40GB-MIG-1g.5gb": 0,
	} {
		if got := p.Speed("m", name, 1, false); got != want || p.KnowsType(name) != (want > 0) {
			t.Errorf("%q finds type number %v, want %v", name, got, want)
		}
	}
}

func TestCapacityBelievesASizeInTheName(t *testing.T) {
	for name, want := range map[string]float64{
		"a100": 81920, "NVIDIA A100-SXM4-40GB": 40960, "V100M32": 32768, "NVIDIA H100 80GB HBM3": 81559, "k80": 0,
	} {
		if got := Builtin().Capacity(name); got != want {
			t.Errorf("%s holds %v MiB, want %v", name, got, want)
		}
	}
}

func TestCatalogue(t *testing.T) {
	p := Builtin()
	for _, gpuType := range p.Types() {
		least, most := 2.0, 0.0
		for _, a := range p.Models() {
			if p.Memory(a) == 0 || p.Memory(a) > p.Capacity(gpuType) {
				t.Errorf("%s needs %v MiB, and a %s has %v", a, p.Memory(a), gpuType, p.Capacity(gpuType))
			}
			if local, spread := p.Speed(a, gpuType, 6, false), p.Speed(a, gpuType, 6, true); spread <= 0 || spread >= local {
				t.Errorf("%s on 6 × %s: %v on one node, %v spread", a, gpuType, local, spread)
			}
			for _, b := range p.Models() {
				x, y := p.Pair(a, b, gpuType, 1)
				least, most = min(least, x+y), max(most, x+y)
			}
		}
		if least <= 0 || most-least < 0.3 {
			t.Errorf("on %s, pairs' speeds add up to between %v and %v: they hardly differ", gpuType, least, most)
		}
	}
}

func TestAProfileKeepsItsOwnTable(t *testing.T) {
	table := Table{Stages: []Stages{paperBERT}}
	p, err := New(table)
	if err != nil {
		t.Fatal(err)
	}
	table.Stages[0].Load, p.Table().Stages[0].Load = 1, 1
	if p.Table().Stages[0] != paperBERT {
		t.Error("a caller changed the profile")
	}
}

// checkAnswers holds for any profile and any question.
func checkAnswers(t *testing.T, p *Profile, a, b, gpuType string, gpus int) {
	for _, spread := range []bool{false, true} {
		if speed := p.Speed(a, gpuType, gpus, spread); !(speed >= 0) || math.IsInf(speed, 0) {
			t.Fatalf("%q on %d × %s: speed %v", a, gpus, gpuType, speed)
		}
	}
	x, y := p.Pair(a, b, gpuType, gpus)
	if !(x >= 0 && x <= 1 && y >= 0 && y <= 1) || (x == 0) != (y == 0) {
		t.Fatalf("%q beside %q on %d × %s: %v, %v", a, b, gpus, gpuType, x, y)
	}
	if y2, x2 := p.Pair(b, a, gpuType, gpus); x != x2 || y != y2 {
		t.Fatalf("%q beside %q on %d × %s: %v, %v one way and %v, %v the other", a, b, gpus, gpuType, x, y, x2, y2)
	}
}

func TestEveryAnswerIsInRangeAndSymmetric(t *testing.T) {
	for _, p := range []*Profile{Builtin(), load(t, "testdata/v1.yaml"), load(t, "testdata/gavel.json")} {
		models := append(p.Models(), "", "new", "LM (batch size 1)")
		for _, p := range []*Profile{p, p.WithPredictedPairs()} {
			for _, gpuType := range p.Types() {
				for _, gpus := range []int{1, 2, 3, 4, 64, maxGPUs} {
					for i := range len(models) * len(models) {
						checkAnswers(t, p, models[i/len(models)], models[i%len(models)], gpuType, gpus)
					}
					if p.Speed("", gpuType, gpus, false) <= 0 || p.Speed("new", gpuType, gpus, true) <= 0 {
						t.Errorf("an unknown model cannot run on %d × %s", gpus, gpuType)
					}
				}
			}
		}
	}
}

func TestLookUpsDoNotAllocate(t *testing.T) {
	p := Builtin().WithPredictedPairs()
	if n := testing.AllocsPerRun(10, func() {
		p.Speed("resnet50", "NVIDIA A100-SXM4-80GB", 3, true)
		p.Pair("BERT", "new", "V100", 2)
		p.Pair("BERT", "A2C", "t4", 2)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkLookUps(b *testing.B) {
	gavel, catalogue := loadGavel(b), Builtin()
	for name, lookUp := range map[string]func(){
		"measured speed": func() { gavel.Speed("ResNet-50 (batch size 32)", "v100", 4, false) },
		"measured pair":  func() { gavel.Pair("ResNet-50 (batch size 32)", "A3C", "v100", 1) },
		"lenient names":  func() { catalogue.Speed("resnet50", "NVIDIA A100-SXM4-80GB", 4, false) },
		"staged pair":    func() { catalogue.Pair("ResNet-50", "BERT", "a100", 4) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				lookUp()
			}
		})
	}
}
