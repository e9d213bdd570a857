package models

import (
	"fmt"
	"slices"
)

// Layer is one layer's parameters, in the order of PyTorch's nn.Linear.
type Layer struct {
	Weight []float32 // outputs × inputs, row-major
	Bias   []float32 // one for each output
}

// Layers returns a copy of the two hidden layers and the output layer, whose outputs
// are the score and the value. It panics for another architecture than [MLP]; [Net.Tensors] suits them all.
func (n *Net) Layers() [3]Layer {
	if n.architecture != MLP {
		panic("models: Layers does not describe the architecture " + n.architecture)
	}
	first, second, head := n.split(n.params)
	dense := func(layer []float32, inputs int) Layer {
		weight := make([]float32, inputs*n.hidden)
		transpose(weight, layer, inputs, n.hidden)
		return Layer{Weight: weight, Bias: slices.Clone(layer[len(weight):])}
	}
	return [3]Layer{
		dense(first, n.inputs),
		dense(second, n.hidden),
		{Weight: slices.Clone(head[:2*n.hidden]), Bias: slices.Clone(head[2*n.hidden:])},
	}
}

// FromLayers is the inverse of [Net.Layers].
func FromLayers(layers [3]Layer) (*Net, error) {
	hidden := len(layers[0].Bias)
	inputs := len(layers[0].Weight) / max(hidden, 1)
	n, err := newZero(MLP, inputs, hidden)
	if err != nil {
		return nil, err
	}
	sizes := [4]int{inputs, hidden, hidden, 2}
	for i, layer := range layers {
		if in, out := sizes[i], sizes[i+1]; len(layer.Weight) != out*in || len(layer.Bias) != out {
			return nil, fmt.Errorf("layer %d has %d weights and %d biases, want %d and %d",
				i, len(layer.Weight), len(layer.Bias), out*in, out)
		}
	}
	n.setLayers(layers)
	return n, nil
}

func (n *Net) setLayers(layers [3]Layer) {
	inputs, hidden := n.inputs, n.hidden
	first, second, head := n.split(n.params)
	transpose(first, layers[0].Weight, hidden, inputs)
	copy(first[inputs*hidden:], layers[0].Bias)
	transpose(second, layers[1].Weight, hidden, hidden)
	copy(second[hidden*hidden:], layers[1].Bias)
	copy(head, layers[2].Weight)
	copy(head[2*hidden:], layers[2].Bias)
}

// transpose writes the transpose of the rows × columns matrix src to dst.
func transpose(dst, src []float32, rows, columns int) {
	for i := range rows {
		for j := range columns {
			dst[j*rows+i] = src[i*columns+j]
		}
	}
}
