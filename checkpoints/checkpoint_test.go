package checkpoints

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/roost/roost/models"
)

func newNet(t testing.TB, architecture string, inputs, hidden int, seed uint64) *models.Net {
	t.Helper()
	n, err := models.Build(architecture, inputs, hidden, seed)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

// full returns a checkpoint with every optional part.
func full(t testing.TB) *Checkpoint { return fullOf(t, models.MLP) }

func fullOf(t testing.TB, architecture string) *Checkpoint {
	net := func(seed uint64) *models.Net { return newNet(t, architecture, 2, 32, seed) }
	square := net(4)
	for i, x := range square.Params() {
		square.Params()[i] = x * x
	}
	return &Checkpoint{
		Net:         net(1),
		Latest:      net(2),
		Optimizer:   &Optimizer{Steps: 3, Mean: net(3), Square: square, Average: net(5)},
		Features:    []string{"slack", "size"},
		Objective:   Objective{JCTWeight: 0.25},
		Training:    map[string]string{"algorithm": "a3c", "trace": `"données"/<a>`},
		Progress:    Progress{Updates: 3, Steps: 1<<60 + 1, Seconds: 1.5, ValidCost: 0.1},
		Calibration: &Calibration{Weights: []float64{0.1, -2}, Low: []float32{-0.1, 0}, High: []float32{0.3, 0}, Samples: 9},
	}
}

func encode(t testing.TB, c *Checkpoint) []byte {
	t.Helper()
	data, err := c.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestWhatIsSavedIsLoaded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policy.safetensors")
	for _, want := range []*Checkpoint{full(t), fullOf(t, "pooled"), {Net: newNet(t, models.MLP, 1, 64, 1), Features: []string{"slack"}}} {
		if err := want.Save(path); err != nil {
			t.Fatal(err)
		}
		if err := want.nameInputs(); err != nil {
			t.Fatal(err)
		}
		got, err := Load(path)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("loaded %+v, %v; want %+v", got, err, want)
		}
		for range 10 {
			if !bytes.Equal(encode(t, got), encode(t, want)) {
				t.Fatal("equal checkpoints gave different bytes")
			}
		}
	}
}

func TestABadCheckpointNeverReplacesAGoodOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policy.safetensors")
	if err := full(t).Save(path); err != nil {
		t.Fatal(err)
	}
	for want, spoil := range map[string]func(*Checkpoint){
		"no network":                   func(c *Checkpoint) { c.Net = nil },
		`"0.weight" holds NaN`:         func(c *Checkpoint) { c.Net.Params()[0] = float32(math.NaN()) },
		`"latest.0.weight" holds +Inf`: func(c *Checkpoint) { c.Latest.Params()[0] = float32(math.Inf(1)) },
		"the latest network":           func(c *Checkpoint) { c.Latest = newNet(t, models.MLP, 2, 64, 1) },
		"the latest network is pooled": func(c *Checkpoint) { c.Latest = newNet(t, "pooled", 2, 32, 1) },
		"but no latest network":        func(c *Checkpoint) { c.Latest = nil },
		`"latest.average." do not fit`: func(c *Checkpoint) { c.Optimizer.Average = nil },
		"0 features are named":         func(c *Checkpoint) { c.Features = nil },
		`metadata "progress"`:          func(c *Checkpoint) { c.Progress.ValidCost = math.Inf(1) },
		`metadata "calibration"`:       func(c *Checkpoint) { c.Calibration.Weights[0] = math.NaN() },
		"header is too large":          func(c *Checkpoint) { c.Training["note"] = strings.Repeat("x", maxHeaderBytes) },
	} {
		c := full(t)
		spoil(c)
		wantError(t, c.Save(path), want)
	}
	if data, err := os.ReadFile(path); err != nil || !bytes.Equal(data, encode(t, full(t))) {
		t.Errorf("the good file changed (%v)", err)
	}
}

func TestLoadNamesTheFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "policy.safetensors")
	_, err := Load(path)
	wantError(t, err, path)
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v is not fs.ErrNotExist", err)
	}
	_, err = Load(dir)
	wantError(t, err, dir)

	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, 2*maxFileBytes)); err != nil {
		t.Fatal(err)
	}
	_, err = Load(path)
	wantError(t, err, path+": the file is too large")
}
