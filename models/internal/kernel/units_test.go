package kernel

import (
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// eachUnit runs a test on every unit of this processor.
func eachUnit(t *testing.T, test func(*testing.T)) {
	defer func(u unit) { active = u }(active)
	for _, active = range available() {
		t.Run(active.String(), test)
	}
}

func normal(rng *rand.Rand, n int) []float32 {
	s := make([]float32, n)
	for i := range s {
		s[i] = float32(rng.NormFloat64())
	}
	return s
}

// decision returns rows whose first columns are the same.
func decision(rng *rand.Rand, rows, inputs, shared int) []float32 {
	x := normal(rng, rows*inputs)
	for row := range slices.Chunk(x, inputs) {
		copy(row[:shared], x)
	}
	return x
}

func network(rng *rand.Rand, inputs, width int) []float32 {
	return normal(rng, DenseSize(inputs, width)+DenseSize(width, width)+HeadSize(width))
}

func TestEveryUnitMatchesThePortableCode(t *testing.T) { eachUnit(t, matchPortable) }

func matchPortable(t *testing.T) {
	tested := active
	if tested == portable {
		t.Skip("it is the reference")
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for trial := range 150 {
		rows, inputs, width := trial%16, 1+rng.IntN(70), TileColumns*(1+rng.IntN(4))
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
			result := func(u unit) []float32 {
				active = u
				all := slices.Repeat([]float32{77}, margin+c.size+margin)
				c.run(all[margin:][:c.size:c.size])
				return all
			}
			got, want := result(tested), result(portable)
			for i := range want {
				g, w := float64(got[i]), float64(want[i])
				if math.IsNaN(g) != math.IsNaN(w) || math.Abs(g-w) > 1e-5*(1+math.Abs(w)) {
					t.Fatalf("%s of %d rows, %d inputs, width %d: element %d is %v, want %v", name, rows, inputs, width, i-margin, g, w)
				}
			}
		}
	}
}

// The hash is that of AVX2. It holds a stored network to the same schedules on every vector unit.
func TestVectorUnitsAgreeToTheLastBit(t *testing.T) {
	eachUnit(t, func(t *testing.T) {
		if active == portable {
			t.Skip("it rounds differently")
		}
		rng, hash := rand.New(rand.NewPCG(3, 4)), crc32.NewIEEE()
		random := func(n int) []float32 { // from integers, which every processor draws alike
			s := make([]float32, n)
			for i := range s {
				s[i] = float32(rng.Int32()-1<<30) / (1 << 30)
			}
			return s
		}
		for rows := 1; rows < 30; rows++ {
			inputs, width := 60+rows, TileColumns*(1+rows%4)
			x, out := random(rows*inputs), make([]float32, rows+1)
			params := random(DenseSize(inputs, width) + DenseSize(width, width) + HeadSize(width))
			out[rows] = Forward(out[:rows], x, params, inputs, width)
			DenseParamGrad(params, x, random(rows*width), rows, inputs, width)
			fmt.Fprint(hash, out, params[:DenseSize(inputs, width)])
		}
		if got, want := hash.Sum32(), uint32(0x21f6a202); got != want {
			t.Errorf("the results hash to %#x, want %#x", got, want)
		}
	})
}

func TestSharingColumnsChangesNoBit(t *testing.T) {
	eachUnit(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(5, 6))
		for trial := range 200 {
			rows, inputs, width := 2+rng.IntN(30), 1+rng.IntN(50), TileColumns*(1+trial%2)
			shared := rng.IntN(inputs + 1)
			x, params := decision(rng, rows, inputs, inputs), network(rng, inputs, width)
			if shared < inputs {
				x[rng.IntN(rows)*inputs+shared]++ // one row alone differs, in one column
			}
			if got := sharedColumns(x, inputs); got > shared || got < min(shared, inputs&^7) {
				t.Fatalf("%d of %d columns count as shared, want %d", got, inputs, shared)
			}
			got, want := make([]float32, rows), make([]float32, rows)
			Forward(got, x, params, inputs, width)

			h1, h2, second := make([]float32, rows*width), make([]float32, rows*width), params[DenseSize(inputs, width):]
			Dense(h1, x, params, rows, inputs, width)
			Dense(h2, h1, second, rows, width, width)
			Head(want, h1, h2, second[DenseSize(width, width):], width)
			if !slices.Equal(got, want) {
				t.Fatalf("with %d of %d columns shared, the scores are %v, want %v", shared, inputs, got, want)
			}
		}
	})
}
