package models

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

const benchInputs = 64 // as many as the agent has features

// race takes turns between the two paths, so that a busy machine slows both alike, and
// reports how many times faster the tuned one is.
func race(b *testing.B, repeats int, tuned, stock func()) {
	var total [2]time.Duration
	for b.Loop() {
		for i, f := range []func(){tuned, stock} {
			start := time.Now()
			for range repeats {
				f()
			}
			total[i] += time.Since(start)
		}
	}
	calls := float64(b.N * repeats)
	b.ReportMetric(float64(total[0])/calls, "ns/op")
	b.ReportMetric(float64(total[1])/calls, "stock-ns/op")
	b.ReportMetric(float64(total[1])/float64(total[0]), "x-stock")
}

func eachWidth(b *testing.B, f func(b *testing.B, n *Net)) {
	for _, hidden := range []int{32, 64} {
		b.Run(fmt.Sprint("hidden=", hidden), func(b *testing.B) { f(b, noisyNet(b, newRNG(), benchInputs, hidden)) })
	}
}

// BenchmarkForwardAgainstStock scores 48 candidates.
func BenchmarkForwardAgainstStock(b *testing.B) {
	eachWidth(b, func(b *testing.B, n *Net) {
		batch, scores := randomBatch(newRNG(), benchInputs, 48), make([]float32, 48)
		s := newStock(n, batch)
		race(b, 100, func() { n.Forward(batch[0].Rows, scores) }, func() { s.run(b) })
	})
}

// BenchmarkLearnAgainstStock takes the policy loss's gradient over 512 rows, and an Adam
// step. The rate is zero, so that every step does the same work.
func BenchmarkLearnAgainstStock(b *testing.B) {
	eachWidth(b, func(b *testing.B, n *Net) {
		batch := randomBatch(newRNG(), benchInputs, slices.Repeat([]int{16}, 32)...)
		learner, s := must(NewLearner(n, losses["Policy"]))(b), newStock(n, batch)
		grads := s.differentiate(b, losses["Policy"], batch)
		adam, grad := NewAdam(n), make([]float32, len(n.params))
		step := func() {
			if err := adam.Step(grad, 0); err != nil {
				b.Fatal(err)
			}
		}
		race(b, 10,
			func() { must(learner.Gradient(n, batch, grad))(b); step() },
			func() { s.run(b); flatten(grad, grads); step() })
	})
}

// BenchmarkAgainstPooled gives the price of an architecture that runs on stock ops, for decisions of 12 candidates.
func BenchmarkAgainstPooled(b *testing.B) {
	plain, pooled := must(New(benchInputs, 32, 1))(b), must(Build("pooled", benchInputs, 32, 1))(b)
	batch, scores := randomBatch(newRNG(), benchInputs, slices.Repeat([]int{12}, 32)...), make([]float32, 12)
	b.Run("forward", func(b *testing.B) {
		race(b, 20, func() { plain.Forward(batch[0].Rows, scores) }, func() { pooled.Forward(batch[0].Rows, scores) })
	})
	learn := func(n *Net) func() {
		learner, grad := must(NewLearner(n, losses["Policy"]))(b), make([]float32, len(n.params))
		return func() { must(learner.Gradient(n, batch, grad))(b) }
	}
	b.Run("gradient", func(b *testing.B) { race(b, 1, learn(plain), learn(pooled)) })
}

func BenchmarkForward(b *testing.B) {
	eachWidth(b, func(b *testing.B, n *Net) {
		for _, count := range []int{2, 5, 12, 25, 48} {
			b.Run(fmt.Sprint("rows=", count), func(b *testing.B) {
				rows, scores := normal(newRNG(), count*benchInputs), make([]float32, count)
				for b.Loop() {
					n.Forward(rows, scores)
				}
				flops := 2 * count * n.hidden * (n.inputs + n.hidden + 2)
				b.ReportMetric(float64(flops)*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
			})
		}
	})
}

func BenchmarkGradient(b *testing.B) {
	eachWidth(b, func(b *testing.B, n *Net) {
		for _, examples := range []int{4, 32} {
			b.Run(fmt.Sprint("rows=", 16*examples), func(b *testing.B) {
				batch := randomBatch(newRNG(), benchInputs, slices.Repeat([]int{16}, examples)...)
				learner, grad := must(NewLearner(n, losses["Policy"]))(b), make([]float32, len(n.params))
				b.ReportAllocs()
				for b.Loop() {
					must(learner.Gradient(n, batch, grad))(b)
				}
			})
		}
	})
}

func BenchmarkAdam(b *testing.B) {
	eachWidth(b, func(b *testing.B, n *Net) {
		adam, grad := NewAdam(n), normal(newRNG(), len(n.params))
		b.ReportAllocs()
		for b.Loop() {
			if err := adam.Step(grad, 1e-6); err != nil {
				b.Fatal(err)
			}
		}
	})
}
