// Package fused gives Gorgonia the operations that it lacks or runs slowly: whole layers
// on the kernels of package kernel, and reductions over examples of different lengths.
//
// Every node is a float32 vector; a matrix is stored row after row. As with
// gorgonia.Must, building a graph from nodes that do not fit is a bug, and panics.
package fused

import (
	"math"
	"slices"

	"gorgonia.org/gorgonia"
)

// Batch says which rows of a graph belong to which example. A graph's shapes are fixed,
// but its ops consult the Batch at each run: they skip the rows that are not in use.
type Batch struct {
	capacity int
	ends     []int // for each example, the row after its last
}

// NewBatch returns an empty batch with room for capacity rows.
func NewBatch(capacity int) *Batch { return &Batch{capacity: capacity} }

// Capacity is the number of rows that the graph has room for.
func (b *Batch) Capacity() int { return b.capacity }

// Rows is the number of rows in use.
func (b *Batch) Rows() int {
	if len(b.ends) == 0 {
		return 0
	}
	return b.ends[len(b.ends)-1]
}

// Add gives the next rows, at least one, to a new example.
func (b *Batch) Add(rows int) { b.ends = append(b.ends, b.Rows()+rows) }

// Reset forgets all examples.
func (b *Batch) Reset() { b.ends = b.ends[:0] }

// perExample makes an op's run from a function of one example's rows. Unused rows become 0.
func (b *Batch) perExample(f func(y, x []float32)) func([]float32, [][]float32) {
	return func(y []float32, in [][]float32) {
		start := 0
		for _, end := range b.ends {
			f(y[start:end], in[0][start:end])
			start = end
		}
		clear(y[start:])
	}
}

// Sum gives each row the sum of x over its example.
func (b *Batch) Sum(x *gorgonia.Node) *gorgonia.Node {
	return apply(op{
		name: "exampleSum", size: b.capacity,
		run: b.perExample(func(y, x []float32) {
			var sum float32
			for _, v := range x {
				sum += v
			}
			for i := range y {
				y[i] = sum
			}
		}),
		diff: func(_, dy *gorgonia.Node) gorgonia.Nodes { return gorgonia.Nodes{b.Sum(dy)} },
	}, x)
}

// LogSoftmax is the logarithm of the softmax of x over each example.
func (b *Batch) LogSoftmax(x *gorgonia.Node) *gorgonia.Node {
	return apply(op{
		name: "logSoftmax", size: b.capacity,
		run: b.perExample(func(y, x []float32) {
			top, sum := slices.Max(x), 0.0
			for _, v := range x {
				sum += math.Exp(float64(v - top))
			}
			logSum := float32(math.Log(sum))
			for i, v := range x {
				y[i] = v - top - logSum
			}
		}),
		diff: func(y, dy *gorgonia.Node) gorgonia.Nodes {
			softmax := gorgonia.Must(gorgonia.Exp(y))
			spread := gorgonia.Must(gorgonia.HadamardProd(softmax, b.Sum(dy)))
			return gorgonia.Nodes{gorgonia.Must(gorgonia.Sub(dy, spread))}
		},
	}, x)
}

// Huber is x²/2 where |x| ≤ 1, and |x| − 1/2 elsewhere.
func Huber(x *gorgonia.Node) *gorgonia.Node {
	slope := func(x float32) float32 { return max(-1, min(x, 1)) }
	return apply(op{
		name: "huber", size: length(x),
		run: func(y []float32, in [][]float32) {
			for i, v := range in[0] {
				s := slope(v)
				y[i] = s * (v - s/2)
			}
		},
		diff: func(_, dy *gorgonia.Node) gorgonia.Nodes {
			return gorgonia.Nodes{apply(op{name: "huberGrad", size: length(x), run: func(dx []float32, in [][]float32) {
				for i, v := range in[0] {
					dx[i] = slope(v) * in[1][i]
				}
			}}, x, dy)}
		},
	}, x)
}
