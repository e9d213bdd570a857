package main

import (
	"io"
	"strings"
	"testing"

	"github.com/roost/roost/agent/internal/grid"
	"github.com/roost/roost/env"
)

func TestEachGridHoldsTheShippedSettingAndOthers(t *testing.T) {
	for name, s := range subjects() {
		jct := func(p env.Policy) float64 {
			m, err := mean(p, s.scenario, 1)
			if err != nil {
				t.Fatal(err)
			}
			return m.MeanJCT
		}
		seen := map[float64]bool{}
		for _, point := range s.policy.(grid.Tunable).Grid() {
			seen[jct(point.Policy)] = true
		}
		if shipped := jct(s.policy); !seen[shipped] || len(seen) < 2 {
			t.Errorf("%s gives a mean JCT of %v, and its grid %v", name, shipped, seen)
		}
	}
}

func TestAnUnknownPolicyListsTheKnown(t *testing.T) {
	if err := run(io.Discard, []string{"fifo"}); err == nil || !strings.Contains(err.Error(), "disc, halving") {
		t.Errorf("the error is %v", err)
	}
}
