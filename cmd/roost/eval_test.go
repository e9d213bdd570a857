//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/roost/roost/trainer"
)

func TestAPolicyAskedOverHTTPGetsItsOwnCost(t *testing.T) {
	for _, c := range []struct {
		policy          string
		rules, workload []string
	}{
		{"sjf", []string{"--max-wait=0"}, []string{"--episodes=2"}},
		{"packer", []string{"--max-wait=2h", "--slowdown-weight=1", "--tardiness-weight=1", "--energy-weight=1"}, []string{"--episodes=1", "--run-times=hidden"}},
		{"packer", []string{"--max-wait=0", "--slowdown-weight=1", "--energy-weight=1"}, []string{"--episodes=1", "--restart=2m"}},
	} {
		server := startServe(t, append(c.rules, "--token=secret", "--policy="+c.policy)...)
		var out bytes.Buffer
		eval := rootCommand()
		eval.SetArgs(slices.Concat([]string{"eval", "--json", "--token=secret", "--policy", c.policy + "," + server.url}, c.rules, c.workload))
		eval.SetOut(&out)
		eval.SetErr(io.Discard)
		var found trainer.Evaluation
		if err := eval.ExecuteContext(t.Context()); err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(out.Bytes(), &found); err != nil {
			t.Fatal(err)
		}
		if inside, asked := found.Results[0], found.Results[1]; asked.Policy != server.url || math.Abs(asked.Cost-inside.Cost) > 1e-6 {
			t.Errorf("%+v: %s costs %v, and inside eval %v", c, asked.Policy, asked.Cost, inside.Cost)
		}
	}
}
