package kernel

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/roost/roost/models/internal/kernel/peak"
)

// BenchmarkForwardAgainstPeak takes turns between the forward pass and a loop of nothing but
// FMA on the widest unit. "of-peak" is the ratio of their FLOP/s in the median turn, and
// counts only the work that is done: shared columns count once.
func BenchmarkForwardAgainstPeak(b *testing.B) {
	const inputs, calls, rounds = 90, 50, 20_000
	loop, lanes := peak.AVX2, 8
	switch active {
	case avx512:
		loop, lanes = peak.AVX512, 16
	case portable:
		b.Skip("no vector unit is in use")
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for _, width := range []int{32, 64} {
		for _, shared := range []int{0, 30} {
			for _, rows := range []int{5, 12, 48} {
				b.Run(fmt.Sprintf("%v/hidden=%d/shared=%d/rows=%d", active, width, shared, rows), func(b *testing.B) {
					x, params, scores := decision(rng, rows, inputs, shared), network(rng, inputs, width), make([]float32, rows)
					var forward, ratios []float64
					flops := 2 * width * (shared + rows*(inputs-shared+width+2))
					for b.Loop() {
						start := time.Now()
						loop(rounds)
						middle := time.Now()
						for range calls {
							Forward(scores, x, params, inputs, width)
						}
						each := float64(time.Since(middle)) / calls
						peakRate := float64(2*lanes*peak.Sums*rounds) / float64(middle.Sub(start))
						forward, ratios = append(forward, each), append(ratios, float64(flops)/each/peakRate)
					}
					b.ReportMetric(median(forward), "ns/op")
					b.ReportMetric(float64(flops)/median(forward), "GFLOP/s")
					b.ReportMetric(median(ratios), "of-peak")
				})
			}
		}
	}
}

func median(xs []float64) float64 {
	slices.Sort(xs)
	return xs[len(xs)/2]
}
