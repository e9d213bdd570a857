package models

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// This file restates the network and the losses naively, in float64.

var losses = map[string]Loss{
	"Policy":    {Kind: Policy, Entropy: 0.3, Value: 0.7},
	"Q":         {Kind: Q},
	"RelativeQ": {Kind: RelativeQ},
}

func referenceForward(layers [3]Layer, rows []float32) (scores []float64, value float64) {
	inputs := len(layers[0].Weight) / len(layers[0].Bias)
	for row := range slices.Chunk(rows, inputs) {
		x := widen(row)
		for depth, layer := range layers {
			y := widen(layer.Bias)
			for i := range y {
				for j := range x {
					y[i] += float64(layer.Weight[i*len(x)+j]) * x[j]
				}
				if depth < 2 {
					y[i] = max(0, y[i])
				}
			}
			x = y
		}
		scores, value = append(scores, x[0]), value+x[1]
	}
	return scores, value / float64(len(scores))
}

func referenceLoss(n *Net, loss Loss, batch []Example) (mean float64) {
	layers := n.Layers()
	for _, e := range batch {
		scores, value := referenceForward(layers, e.Rows)
		if loss.Kind == Policy {
			mean += referencePolicyLoss(loss, e, scores, value)
		} else {
			mean += referenceQLoss(loss, e, scores, value)
		}
	}
	return mean / float64(len(batch))
}

func referencePolicyLoss(loss Loss, e Example, scores []float64, value float64) (total float64) {
	var sum float64
	for _, s := range scores {
		sum += math.Exp(s)
	}
	for a, s := range scores {
		pi := math.Exp(s) / sum
		total += -at(e.Log, a)*math.Log(pi) - at(e.Gain, a)*pi + float64(loss.Entropy)*pi*math.Log(pi)
	}
	if e.HasReturn {
		total += float64(loss.Value) * math.Pow(value-float64(e.Return), 2)
	}
	return total
}

func referenceQLoss(loss Loss, e Example, scores []float64, value float64) (total float64) {
	var meanScore, weightedError, weights float64
	for _, s := range scores {
		meanScore += s / float64(len(scores))
	}
	errs := make([]float64, len(scores))
	for a, s := range scores {
		errs[a] = value + s - meanScore - at(e.Target, a)
		weightedError += at(e.Weight, a) * errs[a]
		weights += at(e.Weight, a)
	}
	for a, err := range errs {
		if loss.Kind == RelativeQ && weights > 0 {
			err -= weightedError / weights
		}
		if math.Abs(err) <= 1 {
			total += at(e.Weight, a) * err * err / 2
		} else {
			total += at(e.Weight, a) * (math.Abs(err) - 0.5)
		}
	}
	return total
}

func at(column []float32, i int) float64 {
	if column == nil {
		return 0
	}
	return float64(column[i])
}

func widen(s []float32) []float64 {
	wide := make([]float64, len(s))
	for i, v := range s {
		wide[i] = float64(v)
	}
	return wide
}

func newRNG() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func normal(rng *rand.Rand, n int) []float32 {
	s := make([]float32, n)
	for i := range s {
		s[i] = float32(rng.NormFloat64())
	}
	return s
}

// noisyNet is unlike a new network in that its biases and outputs are far from zero.
func noisyNet(t testing.TB, rng *rand.Rand, inputs, hidden int) *Net {
	n := must(New(inputs, hidden, rng.Uint64()))(t)
	for i, v := range normal(rng, len(n.params)) {
		n.params[i] += v / float32(math.Sqrt(float64(hidden))) / 2
	}
	return n
}

// randomBatch has an example for each row count. Some leave their optional parts out.
func randomBatch(rng *rand.Rand, inputs int, rowCounts ...int) []Example {
	batch := make([]Example, len(rowCounts))
	for i, rows := range rowCounts {
		e := Example{
			Rows: normal(rng, rows*inputs), Log: normal(rng, rows), Gain: normal(rng, rows),
			Target: normal(rng, rows), Weight: normal(rng, rows), Return: rng.Float32(), HasReturn: true,
		}
		for a, w := range e.Weight {
			e.Weight[a] = max(0, w+0.5)
		}
		switch i % 4 {
		case 2:
			e.Log, e.Target, e.HasReturn = nil, nil, false
		case 3:
			e.Gain, e.Weight = nil, nil
		}
		batch[i] = e
	}
	return batch
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func near(got, want, tolerance float64) bool {
	return math.Abs(got-want) <= tolerance*(1+math.Abs(want))
}

func assertNear(t testing.TB, what string, got []float32, want []float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d numbers, want %d", what, len(got), len(want))
	}
	for i := range got {
		if !near(float64(got[i]), want[i], tolerance) {
			t.Fatalf("%s[%d] = %v, want %v", what, i, got[i], want[i])
		}
	}
}
