package fused

import (
	"fmt"
	"hash"
	"hash/fnv"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// op makes a Gorgonia operation out of a function on float32 vectors. It owns its
// result, so a run of the graph neither allocates one nor takes it from a global pool.
type op struct {
	name      string // Gorgonia merges nodes that have one name and the same inputs
	size      int    // the length of the result
	constants int    // how many of the first inputs take no gradient
	run       func(out []float32, in [][]float32)

	// diff builds the gradient of each input from the output y and its gradient dy.
	// It is nil for an op that is itself a gradient.
	diff func(y, dy *gorgonia.Node) gorgonia.Nodes

	in     [][]float32
	result *tensor.Dense
}

var vectorType = gorgonia.TensorType{Dims: 1, Of: tensor.Float32}

// apply adds o to the graph of its inputs.
func apply(o op, inputs ...*gorgonia.Node) *gorgonia.Node {
	o.result = tensor.New(tensor.WithBacking(make([]float32, o.size)))
	o.in = make([][]float32, len(inputs))
	return gorgonia.Must(gorgonia.ApplyOp(&o, inputs...))
}

func (o *op) Do(inputs ...gorgonia.Value) (gorgonia.Value, error) {
	for i, v := range inputs {
		o.in[i] = floats(v)
	}
	o.run(o.result.Float32s(), o.in)
	return o.result, nil
}

func floats(v gorgonia.Value) []float32 { return v.(*tensor.Dense).Float32s() }

func (o *op) SymDiff(_ gorgonia.Nodes, y, dy *gorgonia.Node) (gorgonia.Nodes, error) {
	if o.diff == nil {
		return nil, fmt.Errorf("%s has no gradient", o.name)
	}
	return o.diff(y, dy), nil
}

func (o *op) DiffWRT(inputs int) []bool {
	wrt := make([]bool, inputs)
	for i := range wrt {
		wrt[i] = i >= o.constants
	}
	return wrt
}

func (o *op) Type() hm.Type {
	types := make([]hm.Type, len(o.in)+1)
	for i := range types {
		types[i] = vectorType
	}
	return hm.NewFnType(types...)
}

func (o *op) InferShape(...gorgonia.DimSizer) (tensor.Shape, error) {
	return o.result.Shape().Clone(), nil
}

func (o *op) Hashcode() uint32 {
	h := fnv.New32a()
	o.WriteHash(h)
	return h.Sum32()
}

func (o *op) WriteHash(h hash.Hash) { fmt.Fprint(h, o.name) }
func (o *op) String() string        { return o.name }
func (o *op) Arity() int            { return len(o.in) }
func (o *op) ReturnsPtr() bool      { return false }
func (o *op) CallsExtern() bool     { return false }
func (o *op) OverwritesInput() int  { return -1 }
