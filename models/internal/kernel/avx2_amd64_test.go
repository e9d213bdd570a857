//go:build !purego

package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAssemblyMatchesPureGo(t *testing.T) {
	if !useAVX2 {
		t.Skip("this processor lacks AVX2 or FMA")
	}
	defer func() { useAVX2 = true }()
	rng := rand.New(rand.NewPCG(1, 2))
	for trial := range 150 {
		rows, inputs, width := trial%10, 1+rng.IntN(70), TileColumns*(1+rng.IntN(3))
		if trial%7 == 0 {
			rows += rng.IntN(3 * gradientRows)
		}
		random := func(n int) []float32 {
			s := make([]float32, n)
			for i := range s {
				s[i] = float32(rng.IntN(9)-4) / 8 // few digits, so that products are nearly exact
			}
			if n > 0 && trial%5 == 0 {
				s[rng.IntN(n)] = float32(math.NaN())
			}
			return s
		}
		x, h, dh, dy := random(rows*inputs), random(rows*width), random(rows*width), random(2*(rows+3))
		first, second, head := random(DenseSize(inputs, width)), random(DenseSize(width, width)), random(HeadSize(width))

		for name, c := range map[string]struct {
			size int
			run  func(out []float32)
		}{
			"Forward": {rows + 1, func(out []float32) {
				out[rows] = Forward(out[:rows], x, slices.Concat(first, second, head), inputs, width)
			}},
			"Dense":          {len(h), func(out []float32) { Dense(out, x, first, rows, inputs, width) }},
			"Head":           {2 * rows, func(out []float32) { Head(out[:rows], out[rows:], h, head, width) }},
			"ReLUGrad":       {len(h), func(out []float32) { ReLUGrad(out, dh, h, rows, width) }},
			"DenseParamGrad": {len(first), func(out []float32) { DenseParamGrad(out, x, dh, rows, inputs, width) }},
			"DenseInputGrad": {len(h), func(out []float32) { DenseInputGrad(out, dh, second, make([]float32, width*width), rows, width) }},
			"HeadParamGrad":  {len(head), func(out []float32) { HeadParamGrad(out, h, dy, rows, width) }},
			"HeadInputGrad":  {len(h), func(out []float32) { HeadInputGrad(out, dy, head, rows, width) }},
		} {
			// The margins show a write outside the result.
			const margin = 4 * TileColumns
			result := func(assembly bool) []float32 {
				useAVX2 = assembly
				all := slices.Repeat([]float32{77}, margin+c.size+margin)
				c.run(all[margin:][:c.size:c.size])
				return all
			}
			got, want := result(true), result(false)
			for i := range want {
				g, w := float64(got[i]), float64(want[i])
				if math.IsNaN(g) != math.IsNaN(w) || math.Abs(g-w) > 1e-5*(1+math.Abs(w)) {
					t.Fatalf("%s of %d rows, %d inputs, width %d: element %d is %v, want %v", name, rows, inputs, width, i-margin, g, w)
				}
			}
		}
	}
}
