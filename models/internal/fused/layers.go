package fused

import (
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/roost/roost/models/internal/kernel"
)

// Network returns each row's score and value. The layers' parameters are laid out as in
// package kernel. The features take no gradient.
func (b *Batch) Network(features, first, second, head *gorgonia.Node) (scores, values *gorgonia.Node) {
	hidden := b.dense(b.dense(features, first), second)
	outputs := b.head(hidden, head)
	return b.half(outputs, 0), b.half(outputs, 1)
}

// dense is ReLU(x·weights + biases).
func (b *Batch) dense(x, layer *gorgonia.Node) *gorgonia.Node {
	inputs := length(x) / b.capacity
	width := length(layer) / (inputs + 1)
	o := op{name: "dense", size: b.capacity * width, run: func(y []float32, in [][]float32) {
		kernel.Dense(y, in[0], in[1], b.Rows(), inputs, width)
	}}
	takesFeatures := x.IsVar()
	if takesFeatures {
		o.constants = 1
	}
	o.diff = func(y, dy *gorgonia.Node) gorgonia.Nodes {
		dz := apply(op{name: "reluGrad", size: length(y), run: func(dz []float32, in [][]float32) {
			kernel.ReLUGrad(dz, in[0], in[1], b.Rows(), width)
		}}, dy, y)
		dLayer := apply(op{name: "denseParamGrad", size: length(layer), run: func(grad []float32, in [][]float32) {
			kernel.DenseParamGrad(grad, in[0], in[1], b.Rows(), inputs, width)
		}}, x, dz)
		if takesFeatures {
			return gorgonia.Nodes{nil, dLayer}
		}
		scratch := make([]float32, width*width)
		dx := apply(op{name: "denseInputGrad", size: length(x), run: func(dx []float32, in [][]float32) {
			kernel.DenseInputGrad(dx, in[0], in[1], scratch, b.Rows(), width)
		}}, dz, layer)
		return gorgonia.Nodes{dx, dLayer}
	}
	return apply(o, x, layer)
}

// head is all the scores, then all the values.
func (b *Batch) head(x, head *gorgonia.Node) *gorgonia.Node {
	width := length(x) / b.capacity
	return apply(op{
		name: "head", size: 2 * b.capacity,
		run: func(y []float32, in [][]float32) {
			clear(y)
			kernel.Head(y[:b.Rows()], y[b.capacity:], in[0], in[1], width)
		},
		diff: func(_, dy *gorgonia.Node) gorgonia.Nodes {
			dx := apply(op{name: "headInputGrad", size: length(x), run: func(dx []float32, in [][]float32) {
				kernel.HeadInputGrad(dx, in[0], in[1], b.Rows(), width)
			}}, dy, head)
			dHead := apply(op{name: "headParamGrad", size: length(head), run: func(grad []float32, in [][]float32) {
				kernel.HeadParamGrad(grad, in[0], in[1], b.Rows(), width)
			}}, x, dy)
			return gorgonia.Nodes{dx, dHead}
		},
	}, x, head)
}

// half is the first (0) or the second (1) half of x.
func (b *Batch) half(x *gorgonia.Node, which int) *gorgonia.Node {
	name, offset := fmt.Sprint("half", which), which*b.capacity
	return apply(op{
		name: name, size: b.capacity,
		run: func(y []float32, in [][]float32) { copy(y, in[0][offset:]) },
		diff: func(_, dy *gorgonia.Node) gorgonia.Nodes {
			return gorgonia.Nodes{apply(op{name: name + "Grad", size: length(x), run: func(dx []float32, in [][]float32) {
				clear(dx)
				copy(dx[offset:], in[0])
			}}, dy)}
		},
	}, x)
}

func length(vector *gorgonia.Node) int { return vector.Shape().TotalSize() }
