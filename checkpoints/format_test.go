package checkpoints

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/nlpodyssey/safetensors"

	"github.com/roost/roost/models"
)

// PyTorch wrote this file, and computed the two scores and the value expected of each network.
const version1 = "testdata/v1.safetensors"

func TestVersion1StillLoads(t *testing.T) {
	c, err := Load(version1)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range [][3]float32{{0.010739, 0.335907, -0.039000}, {-0.053812, -0.185252, -0.025902}} {
		scores := make([]float32, 2)
		net := c.Net
		if i == 1 {
			net = c.Latest
		}
		value := net.Forward([]float32{1, -2, 0.5, 3}, scores)
		for j, got := range append(scores, value) {
			if !(math.Abs(float64(got-want[j])) < 1e-5) {
				t.Errorf("network %d: output %d is %v, want %v", i, j, got, want[j])
			}
		}
	}
	want := full(t)
	want.Net, want.Latest, want.Optimizer = c.Net, c.Latest, nil
	if !reflect.DeepEqual(c, want) {
		t.Errorf("loaded %+v, want %+v", c, want)
	}
}

// This file holds a pooled network with its optimiser. Each of the five parts has other numbers.
const version2 = "testdata/v2.safetensors"

func TestVersion2StillLoads(t *testing.T) {
	c, err := Load(version2)
	if err != nil {
		t.Fatal(err)
	}
	o := c.Optimizer
	if c.Net.Architecture() != "pooled" || o.Steps != 3 {
		t.Errorf("the architecture is %s, after %d steps", c.Net.Architecture(), o.Steps)
	}
	wants := [][3]float32{
		{-0.005090, 0.010372, -0.003938},
		{-0.014925, -0.010469, 0.002063},
		{-0.010418, -0.002303, 0.001547},
		{0.000672, 0.001507, 0.000930},
		{-0.011693, 0.012113, -0.016842},
	}
	for i, net := range []*models.Net{c.Net, c.Latest, o.Mean, o.Square, o.Average} {
		scores := make([]float32, 2)
		value := net.Forward([]float32{1, -2, 0.5, 3}, scores)
		for j, got := range append(scores, value) {
			if !(math.Abs(float64(got-wants[i][j])) < 1e-5) {
				t.Errorf("part %d: output %d is %v, want %v", i, j, got, wants[i][j])
			}
		}
	}
}

func TestAFileHasTheFirstVersionThatHoldsIt(t *testing.T) {
	plain, pooled := full(t), fullOf(t, "pooled")
	plain.Optimizer, pooled.Optimizer = nil, nil
	for c, want := range map[*Checkpoint]string{plain: "1", pooled: "2", full(t): "2"} {
		if !bytes.Contains(encode(t, c), []byte(`"format_version":"`+want+`"`)) {
			t.Errorf("%s with the optimiser %v is not in version %s", c.Net.Architecture(), c.Optimizer, want)
		}
	}
}

func TestTheShippedPolicyCarriesNoOptimizer(t *testing.T) {
	if c, err := Default(); err != nil || c.Optimizer != nil {
		t.Errorf("copy it with internal/ship, as `make policy` does (%v)", err)
	}
}

func TestTheArchitectureIsNamed(t *testing.T) {
	for _, name := range []string{`"mlp"`, "mlp"} {
		_, err := Decode(spoiled(t, func(f file) {
			if written := f.metadata["architecture"]; written != `"mlp"` {
				t.Errorf("Encode wrote the architecture %s", written)
			}
			f.metadata["architecture"] = name
		}))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	_, err := Decode(spoiled(t, func(f file) {
		f.metadata["architecture"] = `"attention"`
		f.zeros("query.weight", safetensors.F32, 32, 32) // which must not be blamed
	}))
	wantError(t, err, `architecture is "attention", but this Roost runs only mlp, pooled`)
}

// file is a checkpoint taken apart, for a test to spoil.
type file struct {
	tensorSet
	metadata map[string]string
}

func (f file) zeros(name string, dtype safetensors.DType, shape ...uint64) {
	size := dtype.Size()
	for _, n := range shape {
		size *= n
	}
	f.tensorSet[name], _ = safetensors.NewTensorView(dtype, shape, make([]byte, size))
}

func spoiled(t testing.TB, spoil func(file)) []byte {
	t.Helper()
	data := encode(t, full(t))
	n, header, err := safetensors.ReadMetadata(data)
	if err != nil {
		t.Fatal(err)
	}
	tensors, err := readTensors(header, data[8+n:])
	if err != nil {
		t.Fatal(err)
	}
	spoil(file{tensors, header.Metadata()})
	data, err = safetensors.Serialize(tensors, header.Metadata())
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func withHeader(header string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)
}

// hugeTensor claims the largest size that an offset can hold.
func hugeTensor() []byte {
	header := `{"__metadata__":{"format_version":"1","features":"[]","objective":"{\"jct_weight\":0}"},` +
		`"0.weight":{"dtype":"U8","shape":[%[1]d],"data_offsets":[0,%[1]d]}}`
	return withHeader(fmt.Sprintf(header, uint64(math.MaxUint64)))
}

// badFiles maps a part of the expected error to a file.
func badFiles(t testing.TB) map[string][]byte {
	good := encode(t, full(t))
	set := func(key, value string) []byte { return spoiled(t, func(f file) { f.metadata[key] = value }) }
	unset := func(key string) []byte { return spoiled(t, func(f file) { delete(f.metadata, key) }) }
	drop := func(name string) []byte { return spoiled(t, func(f file) { delete(f.tensorSet, name) }) }
	reshape := func(name string, shape ...uint64) []byte {
		return spoiled(t, func(f file) { f.zeros(name, safetensors.F32, shape...) })
	}
	return map[string][]byte{
		"empty":                                {},
		"git lfs pull":                         []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"),
		"torch.save":                           []byte("PK\x03\x04archive/data.pkl"),
		"not in the safetensors":               []byte("<!DOCTYPE html>"),
		"header is too large":                  []byte("\xff\xff\xff\xff\xff\xff\xff\xff{}"),
		"its header alone needs":               good[:100],
		"truncated or damaged":                 good[:len(good)-1],
		"damaged":                              append(slices.Clone(good), 0),
		"or damaged":                           hugeTensor(),
		"not a Roost checkpoint":               withHeader("{}"),
		"upgrade Roost":                        set("format_version", "3"),
		"not a version number":                 set("format_version", "0"),
		`lacks "features"`:                     unset("features"),
		`lacks "objective"`:                    unset("objective"),
		`lacks "jct_weight"`:                   set("objective", `{"JCTWeight":1}`),
		"jct_weight is negative":               set("objective", `{"jct_weight":-1}`),
		`metadata "features"`:                  set("features", "slack,size"),
		"1 features are named":                 set("features", `["slack"]`),
		`repeated name "a"`:                    set("features", `["a","a"]`),
		`metadata "progress"`:                  set("progress", `{"seconds":NaN}`),
		"progress is negative":                 set("progress", `{"steps":-1}`),
		"1 lows and 0 highs":                   set("calibration", `{"low":[0]}`),
		`"size" runs from 2 down to`:           set("calibration", `{"low":[0,2],"high":[1,1]}`),
		`metadata "calibration"`:               set("calibration", `{"low":[0,0],"high":[1,1e39]}`),
		`"0.weight" is missing`:                drop("0.weight"),
		`"latest.4.bias" is missing`:           drop("latest.4.bias"),
		`"6.weight" is no part`:                reshape("6.weight", 2, 2),
		"has 1 dimensions":                     reshape("0.weight", 64),
		"shape [1 32], want [2 32]":            reshape("4.weight", 1, 32),
		"4096 inputs, not 0":                   reshape("0.weight", 1<<62, 0),
		`"2.bias" has the type F64`:            spoiled(t, func(f file) { f.zeros("2.bias", safetensors.F64, 32) }),
		`"2.bias" holds NaN at index`:          spoiled(t, func(f file) { copy(f.tensorSet["2.bias"].Data(), "\xff\xff\xff\xff") }),
		"pooled needs a width":                 set("architecture", "pooled"),
		"has taken -1 steps":                   set("optimizer", `{"steps":-1}`),
		`"latest.adam_mean.0.bias" is no part`: unset("optimizer"),
		`"latest.average.0.bias" is missing`:   drop("latest.average.0.bias"),
		"mean squares include -1":              spoiled(t, func(f file) { copy(f.tensorSet["latest.adam_square.2.bias"].Data(), "\x00\x00\x80\xbf") }),
		"a multiple of 32": spoiled(t, func(f file) {
			for i, shape := range [][2]uint64{{8, 2}, {8, 8}, {2, 8}} {
				f.zeros(fmt.Sprint(2*i, ".weight"), safetensors.F32, shape[:]...)
				f.zeros(fmt.Sprint(2*i, ".bias"), safetensors.F32, shape[0])
			}
		}),
	}
}

func TestBadFilesGetOneClearError(t *testing.T) {
	for want, data := range badFiles(t) {
		_, err := Decode(data)
		wantError(t, err, want)
	}
}

func TestNoTruncatedFileLoads(t *testing.T) {
	data := encode(t, full(t))
	for n := 0; n < len(data); n += 1 + n/50 {
		if _, err := Decode(data[:n]); err == nil {
			t.Fatalf("the first %d of %d bytes loaded", n, len(data))
		}
	}
}

func FuzzDecode(f *testing.F) {
	data, err := os.ReadFile(version1)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(data)
	f.Add(encode(f, fullOf(f, "pooled")))
	for _, data := range badFiles(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := Decode(data)
		if err != nil {
			return
		}
		c.Net.Forward(make([]float32, len(c.Features)), make([]float32, 1))
		first := encode(t, c)
		again, err := Decode(first)
		if err != nil || !bytes.Equal(encode(t, again), first) {
			t.Fatalf("a loaded checkpoint does not survive being saved (%v)", err)
		}
	})
}
