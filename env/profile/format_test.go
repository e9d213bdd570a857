package profile

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func written(t *testing.T, p *Profile) []byte {
	t.Helper()
	var text bytes.Buffer
	if err := p.Write(&text); err != nil {
		t.Fatal(err)
	}
	return text.Bytes()
}

func checkRoundTrip(t *testing.T, p *Profile) {
	t.Helper()
	text := written(t, p)
	again, err := Read(bytes.NewReader(text))
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	// A nil map or slice in one table may be an empty one in the other.
	again.table = p.table
	if !reflect.DeepEqual(again, p) {
		t.Fatalf("the profile changed on its way through\n%.2000s", text)
	}
}

func TestWriteThenReadIsExact(t *testing.T) {
	odd := Table{Memory: map[string]float64{}}
	for _, name := range []string{"null", "~", "<<", "1", "true", " padded ", "a: b, {c} #d", "'\"", "模型"} {
		odd.Speeds = append(odd.Speeds, Speed{Model: name, Type: name, GPUs: 1, Steps: 1.0 / 3})
		odd.Memory[name] = 1e9
	}
	p, err := New(odd)
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range []*Profile{p, Builtin(), Builtin().WithPredictedPairs(), load(t, "testdata/v1.yaml")} {
		checkRoundTrip(t, p)
	}
	t.Run("Gavel", func(t *testing.T) { checkRoundTrip(t, loadGavel(t).WithPredictedPairs()) })
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, path := range []string{"testdata/v1.yaml", "testdata/gavel.json"} {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)
		if err != nil {
			t.Fatal(err)
		}
		var zipped bytes.Buffer
		zipper := gzip.NewWriter(&zipped)
		if _, err := zipper.Write(text); err != nil || zipper.Close() != nil {
			t.Fatal("cannot gzip")
		}
		for name, variant := range map[string][]byte{
			"BOM": append([]byte("\ufeff"), text...), "UTF-16": utf16, "gzip": zipped.Bytes(),
			"CRLF": bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")),
		} {
			if p, err := Read(bytes.NewReader(variant)); err != nil || !reflect.DeepEqual(p, load(t, path)) {
				t.Errorf("%s with %s gives another profile; error: %v", path, name, err)
			}
		}
	}
}

const (
	head    = "roost_profile: 1\nspeeds:\n"
	oneRow  = head + "- {model: m, gpu_type: t4, gpus: 1, steps_per_second: 2}\n"
	rowOpen = head + "- {model: m, gpu_type: t4, "
)

var badFiles = map[string]string{
	"```yaml\n" + oneRow:                            "Markdown fence on line 1",
	oneRow + "contention:\u00a02\nmodelled: true\n": "no-break space on line 4",

	" \n":                "empty",
	"job,submit\nj0,0\n": "not a profile",
	"# roost_profile\n":  "nothing but comments",
	"roost_profile: 1":   "neither speeds nor stages",
	"roost_profile: [":   "line 1",
	"version https://git-lfs.github.com/spec/v1\n": "Git LFS",
	"roost_profile: 2\nnew: 1":                     `line 1: roost_profile: the version is "2"`,

	rowOpen + "gpus: 1}":                                                    `line 3: the key "steps_per_second" is missing`,
	rowOpen + "gpus: 1, steps_per_second: }":                                "line 3: steps_per_second: it needs a number",
	rowOpen + "gpus: 1, steps_per_second: 2,5}":                             "line 3: a comma before 5",
	rowOpen + "gpus: 1, steps_per_second: NaN}":                             "line 3: steps_per_second: NaN",
	rowOpen + "gpus: 1, steps_per_second: -1}":                              "line 3: steps_per_second: -1",
	rowOpen + "gpus: 1, speed: 1}":                                          `line 3: the key "speed" is unknown`,
	rowOpen + "gpus: 1, gpus: 2}":                                           `line 3: the key "gpus" is given twice`,
	rowOpen + "gpus: 1.5, steps_per_second: 2}":                             `line 3: gpus: "1.5" is not a whole number`,
	rowOpen + "gpus: 0, steps_per_second: 2}":                               "line 3: gpus: 0",
	rowOpen + "gpus: 1, spread: true, steps_per_second: 2}":                 "line 3: spread",
	head + `- {model: "\e[2J", gpu_type: t4, gpus: 1, steps_per_second: 2}`: "cannot be printed",

	oneRow + "- {model: m, gpu_type: T4, gpus: 1, steps_per_second: 3}":                      `line 4: "m" on 1 × T4 is given twice`,
	oneRow + "pairs: [{a: m, b: n, gpu_type: t4, gpus: 1, speed_a: 1, speed_b: 1}]":          `line 4: b: "n" is in no row`,
	oneRow + "pairs: [{a: m, b: m, gpu_type: t4, gpus: 1, speed_a: 1.7, speed_b: 1.7}]":      "line 4: speed_a: 1.7",
	oneRow + "pairs: [{a: m, b: m, gpu_type: t4, gpus: 1, speed_a: 0, speed_b: 1}]":          "0 for both",
	oneRow + "stages: [{model: m, gpu_type: t4, load_ms: 1, forward_ms: 0, backward_ms: 1}]": "line 4: forward_ms",
	oneRow + "memory: {n: 1}":                    `memory: "n" is in no row`,
	oneRow + "memory: {m: 16GB}":                 `line 4: memory of "m": "16GB" is not a number`,
	oneRow + "memory: &a {m: 1}\ngpu_memory: *a": "line 5: gpu_memory: a profile takes no aliases",
	oneRow + "contention: 0.5":                   "contention: 0.5",
	oneRow + "---\n" + oneRow:                    "one YAML document",

	"{\n\"v100\": {":                                       "line 2, byte 11: the JSON is broken",
	`{"speeds": []}`:                                       `needs the key "roost_profile"`,
	`{"v100": {"m": {}}}`:                                  `"v100": the key "m" is not ('MODEL', GPUS)`,
	`{"v100": {"('m', 1)": {}}}`:                           `('m', 1): "null" must give the speed`,
	`{"v100": {"('m', 1)": {"null": -1}}}`:                 "('m', 1): steps_per_second: -1",
	`{"v100": {"('m', 1)": {"null": 1, "('m', 1)": [1]}}}`: "a pair needs two speeds",
}

func TestBadFilesNameThePlaceAndTheCause(t *testing.T) {
	for text, want := range badFiles {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

type endlessSpaces struct{}

func (endlessSpaces) Read(into []byte) (int, error) {
	return copy(into, strings.Repeat(" ", len(into))), nil
}

func TestAnEndlessFileIsRefused(t *testing.T) {
	if _, err := Read(io.MultiReader(strings.NewReader(oneRow), endlessSpaces{})); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	for text := range badFiles {
		f.Add([]byte(text))
	}
	for _, path := range []string{"testdata/v1.yaml", "testdata/gavel.json"} {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		p, err := Read(bytes.NewReader(text))
		if err != nil {
			return
		}
		p = p.WithPredictedPairs()
		checkRoundTrip(t, p)
		for _, gpuType := range p.Types() {
			for _, model := range append(p.Models(), "") {
				for _, gpus := range []int{1, 3, maxGPUs} {
					checkAnswers(t, p, model, p.Models()[0], gpuType, gpus)
				}
			}
		}
	})
}
