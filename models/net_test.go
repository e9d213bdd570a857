package models

import (
	"math"
	"slices"
	"testing"
)

func TestForwardMatchesTheReference(t *testing.T) {
	rng := newRNG()
	for _, shape := range [][2]int{{1, 32}, {56, 32}, {57, 64}, {13, 96}, {7, 256}, {3, 512}} {
		n := noisyNet(t, rng, shape[0], shape[1])
		for _, count := range []int{1, 2, 3, 4, 5, 16, 17, 49} {
			rows, scores := normal(rng, count*n.Inputs()), make([]float32, count)
			value := n.Forward(rows, scores)
			wantScores, wantValue := referenceForward(n.Layers(), rows)
			assertNear(t, "outputs", append(scores, value), append(wantScores, wantValue), 2e-5)
		}
	}
}

func TestAScoreDependsOnItsRowAlone(t *testing.T) {
	rng := newRNG()
	for _, hidden := range []int{32, 64} {
		n := noisyNet(t, rng, 11, hidden)
		rows, all := normal(rng, 50*11), make([]float32, 50)
		n.Forward(rows, all)
		for lo := range all {
			for hi := lo; hi <= len(all); hi++ {
				some := make([]float32, hi-lo)
				n.Forward(rows[lo*11:], some)
				if !slices.Equal(some, all[lo:hi]) {
					t.Fatalf("width %d: rows %d to %d score differently on their own", hidden, lo, hi)
				}
			}
		}
	}
}

func TestNaNReachesOnlyItsOwnScore(t *testing.T) {
	rng := newRNG()
	n, scores := noisyNet(t, rng, 4, 32), make([]float32, 7)
	for i := range 7 * 4 {
		rows := normal(rng, 7*4)
		rows[i] = float32(math.NaN())
		if value := n.Forward(rows, scores); !math.IsNaN(float64(value)) {
			t.Fatalf("NaN at %d gave the value %v", i, value)
		}
		for row, score := range scores {
			if math.IsNaN(float64(score)) != (row == i/4) {
				t.Fatalf("NaN at %d gave the scores %v", i, scores)
			}
		}
	}
}

func TestForwardAllocatesNothing(t *testing.T) {
	n := must(New(56, 64, 1))(t)
	allocations := testing.AllocsPerRun(10, func() {
		var rows [48 * 56]float32
		var scores [48]float32
		n.Forward(rows[:], scores[:])
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestForwardNeverReadsPastItsRows(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("two scores came from one row")
		}
	}()
	must(New(4, 32, 1))(t).Forward(make([]float32, 4, 8), make([]float32, 2))
}

func TestNew(t *testing.T) {
	n := must(New(56, 32, 7))(t)
	if !slices.Equal(n.Params(), must(New(56, 32, 7))(t).Params()) || slices.Equal(n.Params(), must(New(56, 32, 8))(t).Params()) {
		t.Error("the weights are not a function of the seed")
	}
	scores := make([]float32, 48)
	n.Forward(normal(newRNG(), 48*56), scores)
	if spread := slices.Max(scores) - slices.Min(scores); spread == 0 || spread > 0.2 {
		t.Errorf("the first scores span %v, want a nearly uniform policy", spread)
	}
	for _, shape := range [][2]int{{0, 32}, {1 << 30, 32}, {4, 0}, {4, -32}, {4, 48}, {4, 544}} {
		if _, err := New(shape[0], shape[1], 1); err == nil {
			t.Errorf("the shape %v was accepted", shape)
		}
	}
}

func TestCopiesShareNothing(t *testing.T) {
	n := noisyNet(t, newRNG(), 5, 64)
	want, clone, layers := slices.Clone(n.Params()), n.Clone(), n.Layers()
	clear(n.Params())
	if !slices.Equal(clone.Params(), want) || !slices.Equal(must(FromLayers(layers))(t).Params(), want) {
		t.Error("a copy differs from the network as it was")
	}
	layers[2].Bias = layers[2].Bias[:1]
	for _, bad := range [][3]Layer{layers, {}} {
		if _, err := FromLayers(bad); err == nil {
			t.Error("layers that do not fit were accepted")
		}
	}
}
