package models

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/roost/roost/models/internal/fused"
)

// graph is a compiled Gorgonia graph of the network, a loss and its gradient. That of an MLP
// takes examples packed end to end. That of another architecture takes one, of a fixed size.
type graph struct {
	expr  *gorgonia.ExprGraph
	batch *fused.Batch
	tape  *fused.Tape

	weights   *Net // backs the parameters' nodes
	features  []float32
	columns   []vector // the objective's inputs, one number for each row
	objective objective

	rowLoss *gorgonia.Node
	grads   gorgonia.Nodes // in the order of Params
}

// vector is an input of a graph, and the memory that it reads.
type vector struct {
	node *gorgonia.Node
	data []float32
}

// newGraph builds a graph with room for capacity rows, which reads weights at each run.
func newGraph(weights *Net, loss Loss, capacity int) (*graph, error) {
	objective, err := loss.objective()
	if err != nil {
		return nil, err
	}
	building.Lock()
	defer building.Unlock()
	g := &graph{expr: gorgonia.NewGraph(), batch: fused.NewBatch(capacity), weights: weights, objective: objective}
	g.features = make([]float32, capacity*weights.inputs)
	scores, values, params := g.network()
	g.rowLoss = objective.rowLoss(g, scores, values)

	// Starting from ones differentiates the sum of rowLoss, and spares Gorgonia's slow Sum.
	ones := g.input("ones", make([]float32, capacity))
	fill(ones.data, 1)
	g.grads, err = gorgonia.Backpropagate(gorgonia.Nodes{g.rowLoss}, gorgonia.Nodes{ones.node}, params)
	if err != nil {
		return nil, fmt.Errorf("differentiating the loss: %w", err)
	}

	g.tape = fused.NewTape(g.expr, append(gorgonia.Nodes{g.rowLoss}, g.grads...)...)
	g.tape.Fresh = weights.architecture != MLP
	return g, nil
}

// network adds the network to the graph. Its parameters are in the order of Params.
func (g *graph) network() (scores, values *gorgonia.Node, params gorgonia.Nodes) {
	if n := g.weights; n.architecture != MLP {
		d := newDecision(g.expr, n, g.features)
		scores, values = architectures[n.architecture](d)
		return scores, values, d.params
	}
	first, second, head := g.weights.split(g.weights.params)
	params = gorgonia.Nodes{g.input("first", first).node, g.input("second", second).node, g.input("head", head).node}
	scores, values = g.batch.Network(g.input("features", g.features).node, params[0], params[1], params[2])
	return scores, values, params
}

// input adds a tensor that reads data at each run. Gorgonia merges inputs of one name and shape.
func input(g *gorgonia.ExprGraph, name string, data []float32, shape ...int) *gorgonia.Node {
	value := tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data))
	return gorgonia.NewTensor(g, tensor.Float32, len(shape),
		gorgonia.WithName(name), gorgonia.WithShape(shape...), gorgonia.WithValue(value))
}

func (g *graph) input(name string, data []float32) vector {
	return vector{input(g.expr, name, data, len(data)), data}
}

// column adds an input that has one number for each row.
func (g *graph) column(name string) vector {
	v := g.input(name, make([]float32, g.batch.Capacity()))
	g.columns = append(g.columns, v)
	return v
}

// load replaces the graph's examples with as many of batch as fit, and returns the rest.
func (g *graph) load(batch []Example) []Example {
	g.batch.Reset()
	for _, c := range g.columns {
		clear(c.data)
	}
	for i := range batch {
		e := &batch[i]
		lo, rows := g.batch.Rows(), len(e.Rows)/g.weights.inputs
		if lo+rows > g.batch.Capacity() {
			return batch[i:]
		}
		g.batch.Add(rows)
		copy(g.features[lo*g.weights.inputs:], e.Rows)
		g.objective.set(e, lo, lo+rows)
	}
	return nil
}

// loadWhole replaces the graph's examples with one whole decision, whose rows fill it.
func (g *graph) loadWhole(batch []Example) []Example {
	e := &batch[0]
	g.load(batch[:1])
	copy(g.features[len(e.Rows):], e.Others)
	copy(g.features[len(e.Rows)+len(e.Others):], e.Rows) // see leastRows
	return batch[1:]
}

// accumulate adds scale times the loaded examples' gradient to grad, and returns scale
// times their loss.
func (g *graph) accumulate(grad []float32, scale float32) (float32, error) {
	if err := g.tape.Run(); err != nil {
		return 0, fmt.Errorf("running the graph: %w", err)
	}
	for _, node := range g.grads {
		part := g.tape.Result(node)
		for i, v := range part {
			grad[i] += scale * v
		}
		grad = grad[len(part):]
	}
	var loss float64
	for _, v := range g.tape.Result(g.rowLoss)[:g.batch.Rows()] {
		loss += float64(v)
	}
	return scale * float32(loss), nil
}
