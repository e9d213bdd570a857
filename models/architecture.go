package models

import (
	"fmt"
	"maps"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// MLP is the default architecture, and the one that runs on the fused kernels: two hidden
// ReLU layers, through which each row passes alone.
const MLP = "mlp"

// An architecture builds the graph of one decision from Gorgonia's stock ops. It returns
// a vector of each row's score, and one of each row's value.
//
// It asks for the same weights, in the same order, for any number of rows. It must not tell rows
// by their place, since learning reorders them. Checkpoints store its name, so a
// change to what it computes needs a new one.
type architecture func(d *decision) (scores, values *gorgonia.Node)

// architectures holds all but [MLP].
var architectures = map[string]architecture{
	"pooled": pooled,
}

// Architectures returns the name of every architecture, [MLP] first.
func Architectures() []string {
	return append([]string{MLP}, slices.Sorted(maps.Keys(architectures))...)
}

// leastRows is the fewest rows of a decision's graph. Gorgonia takes a matrix of one row for a
// vector, and a vector of one number for a scalar, so a lone candidate goes in twice.
const leastRows = 2

// A decision is what an architecture builds on.
type decision struct {
	rows   *gorgonia.Node // candidates × features
	hidden int            // the width that the user asked for

	unbound []float32      // the network's parameters that have no node yet
	params  gorgonia.Nodes // those that have
	layout  []parameter
	fixed   int // counts the constants, to name them
}

// A parameter is one tensor of weights.
type parameter struct {
	name  string
	shape tensor.Shape
	scale float64 // of its first values, against He initialisation by its first dimension
}

// newDecision starts a graph that reads rows and the weights of n at each run. If n has none yet, they are zeros.
func newDecision(g *gorgonia.ExprGraph, n *Net, rows []float32) *decision {
	return &decision{rows: input(g, "rows", rows, len(rows)/n.inputs, n.inputs), hidden: n.hidden, unbound: n.params}
}

func (d *decision) candidates() int { return d.rows.Shape()[0] }

// weights adds a tensor that learns, and that checkpoints store under the name.
func (d *decision) weights(name string, scale float64, shape ...int) *gorgonia.Node {
	size := tensor.Shape(shape).TotalSize()
	if len(d.unbound) == 0 {
		d.unbound = make([]float32, size)
	}
	node := input(d.rows.Graph(), "weights "+name, d.unbound[:size:size], shape...)
	d.unbound, d.params, d.layout = d.unbound[size:], append(d.params, node), append(d.layout, parameter{name, shape, scale})
	return node
}

// constant adds a tensor in which every number is v.
func (d *decision) constant(v float32, shape ...int) *gorgonia.Node {
	d.fixed++
	data := slices.Repeat([]float32{v}, tensor.Shape(shape).TotalSize())
	return input(d.rows.Graph(), fmt.Sprint("constant ", d.fixed), data, shape...)
}

// linear is x·weight + bias, for a matrix x. Its weight is the transpose of PyTorch's, since
// Gorgonia takes as long to transpose as to multiply.
func (d *decision) linear(name string, x *gorgonia.Node, outputs int, scale float64) *gorgonia.Node {
	weight := d.weights(name+".weight", scale, x.Shape()[1], outputs)
	bias := d.weights(name+".bias", 0, outputs)
	biases := matMul(d.constant(1, x.Shape()[0], 1), gorgonia.Must(gorgonia.Reshape(bias, tensor.Shape{1, outputs})))
	return add(matMul(x, weight), biases)
}

// head maps each row of x to its score and its value.
func (d *decision) head(x *gorgonia.Node) (scores, values *gorgonia.Node) {
	outputs := d.linear("head", x, 2, headScale)
	column := func(name string, pick ...float32) *gorgonia.Node {
		return matMul(outputs, input(d.rows.Graph(), name, pick, 2))
	}
	return column("score", 1, 0), column("value", 0, 1)
}

func matMul(a, b *gorgonia.Node) *gorgonia.Node { return gorgonia.Must(gorgonia.Mul(a, b)) }
func relu(x *gorgonia.Node) *gorgonia.Node      { return gorgonia.Must(gorgonia.Rectify(x)) }
