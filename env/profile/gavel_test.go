package profile

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/roost/roost/internal/shareddata"
)

const gavelFile = "data/gavel/simulation_throughputs.json.gz"

func loadGavel(t testing.TB) *Profile {
	t.Helper()
	return load(t, shareddata.Path(t, gavelFile))
}

// The reference reads the file directly, with none of the reader's code.
func TestEveryFigureOfGavelsTable(t *testing.T) {
	p := loadGavel(t)
	file, err := os.Open(shareddata.Path(t, gavelFile))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	var raw map[string]map[string]map[string]any
	if err := json.NewDecoder(text).Decode(&raw); err != nil {
		t.Fatal(err)
	}
	if len(p.Models()) != 26 || fmt.Sprint(p.Types()) != "[k80 p100 v100]" || p.Modelled() {
		t.Fatalf("models %v, types %v, modelled %v", p.Models(), p.Types(), p.Modelled())
	}
	key := func(model string, gpus int) string { return fmt.Sprintf("('%s', %d)", model, gpus) }
	for section, rows := range raw {
		gpuType, spread := strings.CutSuffix(section, "_unconsolidated")
		for _, a := range p.Models() {
			for _, gpus := range []int{1, 2, 4, 8} {
				_, listed := raw["v100"][key(a, gpus)]
				alone, _ := rows[key(a, gpus)]["null"].(float64)
				got := p.Speed(a, gpuType, gpus, spread)
				if listed && got != alone || !listed && got <= 0 || p.Predicted(a, gpus) == listed {
					t.Errorf("%s on %s: speed %v, predicted %v; the table has %v", key(a, gpus), section, got, p.Predicted(a, gpus), alone)
				}
				for _, b := range p.Models() {
					want := 0.0
					if both, ok := rows[key(a, gpus)][key(b, gpus)].([]any); ok && alone > 0 {
						want = min(1, both[0].(float64)/alone)
					}
					if got, _ := p.Pair(a, b, gpuType, gpus); got != want {
						t.Errorf("%s beside %s on %s: %v, want %v", key(a, gpus), b, section, got, want)
					}
				}
			}
		}
	}
}

func TestGavelsZerosAndNoise(t *testing.T) {
	p := load(t, "testdata/gavel.json").WithPredictedPairs()
	if small, large := p.Pair("Small", "Large", "v100", 1); small != 1 || large != 0.5 {
		t.Errorf("speeds %v and %v, want 1 (clamped) and 0.5", small, large)
	}
	if failed, _ := p.Pair("Large", "Large", "v100", 1); failed != 0 {
		t.Errorf("a pair that failed runs at %v", failed)
	}
	if unmeasured, _ := p.Pair("Small", "Small", "v100", 2); unmeasured != 0.8 {
		t.Errorf("a pair of gangs runs at %v, want the 0.8 of one GPU", unmeasured)
	}
}
