package api

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/roost/roost/env"
)

func init() { _ = flag.Set("rapid.seed", "1") }

const everyField = `{"now":1e3,"time_limit":0.5,"unfinished":["gone"],"stopping":[{"job":"s","on":["n:0"]}],"history":{"jobs":2,"worth":{"a100":1}},
 "nodes":[{"name":"n","gpu_type":"a100","gpus":2,"unavailable":[1],"resources":{"cpu":8}}],
 "running":[{"job":"r\u00e9\ud83d\ude00","gpus":1,"steps":12.5,"model":"BERT","start":0,"restart":"never","on":["n:0"],"elapsed":3,"guarded":true}],
 "pending":[{"job":"p\"\n","gpus":2,"run_times":{"a100":6},"restart":60,"progress":{"stops":1,"done":2},"nodes":[],"accuracy":[0.5],"start":null}]}`

// Whatever the quick reader takes, the careful one must read alike.
func TestTheTwoReadersAgree(t *testing.T) {
	if _, _, ok := readQuickly([]byte(everyField)); !ok {
		t.Fatal("a usual request is not read quickly")
	}
	pieces := []string{
		"", " ", ",", `"`, `\`, "{", "}", "[", "]", ":", "0", "-", ".", "e", "+", "null", "1e999", "99999999999999999999", "A", "\xff", "\x00", "\t", `\ud800`,
		`"job":"x",`, `"now":2,`, `"pending":null,`, `"gpus":null,`,
	}
	for at := range 2 * len(everyField) { // a piece goes before each byte, and then in its place
		for _, piece := range pieces {
			body := []byte(everyField[:at/2] + piece + everyField[(at+1)/2:])
			quickly, quickNow, ok := readQuickly(body)
			if !ok {
				continue
			}
			carefully, now, err := readCarefully(body)
			if err != nil || !reflect.DeepEqual(quickNow, now) || spell(quickly) != spell(carefully) {
				t.Fatalf("%s\nis read quickly as %s\nand carefully as %s, %v", body, spell(quickly), spell(carefully), err)
			}
		}
	}
}

func TestLongListsAreReadQuicklyHoweverTheyAreSpaced(t *testing.T) {
	sent := env.Snapshot{Now: 1, Nodes: []env.Node{{Name: "n", Type: "a100", GPUs: 1}}}
	for i := range 1000 {
		job := env.Job{Name: fmt.Sprint("j", i), GPUs: 1, RunTimes: map[string]float64{"a100": float64(i)}, Resources: map[string]float64{"cpu": 1}}
		sent.Pending = append(sent.Pending, job)
	}
	compact, _ := json.Marshal(sent)
	indented, _ := json.MarshalIndent(sent, "\r", "\t")
	for _, body := range [][]byte{compact, indented, bytes.ReplaceAll(compact, []byte(","), []byte(", "))} {
		if r, _, ok := readQuickly(body); !ok || !reflect.DeepEqual(r.Pending, sent.Pending) {
			t.Errorf("%.100q is not read quickly, or is misread", body)
		}
	}
	for _, name := range []string{`a},{"job":"b`, "a},{", "a}]"} {
		sent.Pending[500].Name = name
		body, _ := json.Marshal(sent)
		if r, err := ReadRequest(body); err != nil || !reflect.DeepEqual(r.Pending, sent.Pending) {
			t.Errorf("with a job named %s the list is misread: %v", name, err)
		}
	}
}

// spell makes no difference between an empty list and none.
func spell(r *Request) string {
	text, _ := json.Marshal(r)
	return strings.ReplaceAll(string(text), "[]", "null")
}

func TestAppendJSONAgreesWithTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, node := rapid.Make[Decision]().Draw(t, "decision"), Node{Node: env.Node{Name: "<\xff\u2028"}, Problems: map[int]string{10: "a", 9: "b"}}
		report := JobReport{Job: rapid.Make[Job]().Draw(t, "job"), Request: rapid.Make[env.Job]().Draw(t, "request")}
		for _, value := range []any{&d, report.Job, report, node, JobReport{}, Job{End: math.NaN()}} {
			got, err := AppendJSON(nil, value)
			want, errWant := json.Marshal(value)
			var a, b any
			if err != nil && errWant != nil {
				continue
			}
			if json.Unmarshal(respellScores(got), &a) != nil || json.Unmarshal(respellScores(want), &b) != nil || !reflect.DeepEqual(a, b) {
				t.Fatalf("got %s, %v\nwant %s, %v", got, err, want, errWant)
			}
		}
	})
}

var scorePattern = regexp.MustCompile(`[,{]"score":[-+.e0-9]+`)

// respellScores gives each the digits of its exact value, as a float32 may have two shortest spellings.
func respellScores(text []byte) []byte {
	return scorePattern.ReplaceAllFunc(text, func(field []byte) []byte {
		key, digits, _ := strings.Cut(string(field), ":")
		score, _ := strconv.ParseFloat(digits, 32)
		return fmt.Appendf(nil, "%s:%v", key, score)
	})
}
