package models

import (
	"fmt"
	"slices"
)

// A Tensor is a named part of a network's weights, in row-major order.
type Tensor struct {
	Name   string
	Shape  []int
	Values []float32
}

// Tensors returns a copy of all the weights, as a checkpoint stores them. Those of [MLP] have their
// names in the state_dict of PyTorch's nn.Sequential, whose ReLUs take the odd numbers.
func (n *Net) Tensors() (tensors []Tensor) {
	if n.architecture == MLP {
		for i, layer := range n.Layers() {
			outputs := len(layer.Bias)
			tensors = append(tensors,
				Tensor{fmt.Sprint(2*i, ".weight"), []int{outputs, len(layer.Weight) / outputs}, layer.Weight},
				Tensor{fmt.Sprint(2*i, ".bias"), []int{outputs}, layer.Bias})
		}
		return tensors
	}
	rest := slices.Clone(n.params)
	for _, p := range n.layout {
		size := p.shape.TotalSize()
		tensors, rest = append(tensors, Tensor{p.name, slices.Clone([]int(p.shape)), rest[:size:size]}), rest[size:]
	}
	return tensors
}

// SetTensors is the inverse of [Net.Tensors], and wants the same tensors in the same order.
func (n *Net) SetTensors(tensors []Tensor) error {
	if !slices.EqualFunc(tensors, n.Tensors(), func(a, b Tensor) bool {
		return a.Name == b.Name && slices.Equal(a.Shape, b.Shape) && len(a.Values) == len(b.Values)
	}) {
		return fmt.Errorf("the tensors are not those of a network with %s", n.describe())
	}
	if n.architecture == MLP {
		var layers [3]Layer
		for i := range layers {
			layers[i] = Layer{Weight: tensors[2*i].Values, Bias: tensors[2*i+1].Values}
		}
		n.setLayers(layers)
		return nil
	}
	rest := n.params
	for _, t := range tensors {
		rest = rest[copy(rest, t.Values):]
	}
	return nil
}
