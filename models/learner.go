package models

import "fmt"

// graphRows is how many rows a graph takes at once: enough to outweigh Gorgonia's cost
// for each op, and few enough that the activations stay in the L2 cache.
const graphRows = 512

// Learner computes a loss and its gradient. It is not safe for concurrent use: give each
// goroutine its own.
//
// Deprecated: It only exposes the machinery of training. Use trainer.Train.
type Learner struct {
	loss    Loss
	weights *Net
	graphs  *graphs // a pointer, since programs may compare Learners
}

type graphs struct{ byRows map[int]*graph }

// NewLearner returns a learner for networks with the architecture, inputs and width of shape.
//
// Deprecated: It only exposes the machinery of training. Use trainer.Train.
func NewLearner(shape *Net, loss Loss) (*Learner, error) {
	l := &Learner{loss: loss, weights: shape.Clone(), graphs: &graphs{map[int]*graph{}}}
	if _, err := l.graph(leastRows); err != nil {
		return nil, err
	}
	return l, nil
}

// graph returns a graph for an example of so many rows.
func (l *Learner) graph(rows int) (g *graph, err error) {
	capacity := max(rows, leastRows)
	if !l.weights.SeesOtherRows() {
		capacity = graphRows
		for capacity < rows {
			capacity *= 2
		}
	}
	if l.graphs.byRows[capacity] == nil {
		l.graphs.byRows[capacity], err = newGraph(l.weights, l.loss, capacity)
	}
	return l.graphs.byRows[capacity], err
}

// load puts the first of batch's examples into a graph, with as many more as fit, and returns the rest.
func (l *Learner) load(batch []Example) (g *graph, rest []Example, err error) {
	size, load := len(batch[0].Rows), (*graph).load
	if l.weights.SeesOtherRows() {
		size, load = size+len(batch[0].Others), (*graph).loadWhole
	}
	g, err = l.graph(size / l.weights.inputs)
	if err != nil {
		return nil, nil, err
	}
	return g, load(g, batch), nil
}

// Gradient returns the mean loss of batch under the weights of at, and overwrites grad,
// which is laid out as at.Params(), with its gradient. An empty batch gives zeros.
func (l *Learner) Gradient(at *Net, batch []Example, grad []float32) (loss float32, err error) {
	if !l.weights.SameShape(at) {
		return 0, fmt.Errorf("the network has %s, but the learner has %s", at.describe(), l.weights.describe())
	}
	if err := checkGradientLength(grad, at.params); err != nil {
		return 0, err
	}
	for i := range batch {
		if err := batch[i].check(at.inputs); err != nil {
			return 0, fmt.Errorf("example %d: %w", i, err)
		}
	}

	copy(l.weights.params, at.params)
	clear(grad)
	for rest := batch; len(rest) > 0; {
		var g *graph
		g, rest, err = l.load(rest)
		if err != nil {
			return 0, err
		}
		part, err := g.accumulate(grad, 1/float32(len(batch)))
		if err != nil {
			return 0, err
		}
		loss += part
	}
	return loss, nil
}

// check makes sure that all the example's slices agree on the number of rows.
func (e *Example) check(inputs int) error {
	rows := len(e.Rows) / inputs
	if rows == 0 || len(e.Rows)%inputs != 0 {
		return fmt.Errorf("%d features do not make rows of %d", len(e.Rows), inputs)
	}
	if len(e.Others)%inputs != 0 {
		return fmt.Errorf("the %d features of the other candidates do not make rows of %d", len(e.Others), inputs)
	}
	names := [...]string{"Log", "Gain", "Target", "Weight"}
	for i, column := range [...][]float32{e.Log, e.Gain, e.Target, e.Weight} {
		if len(column) != 0 && len(column) != rows {
			return fmt.Errorf("%s has %d numbers for %d rows", names[i], len(column), rows)
		}
	}
	return nil
}

func checkGradientLength(grad, params []float32) error {
	if len(grad) != len(params) {
		return fmt.Errorf("the gradient has %d numbers, but the network has %d weights", len(grad), len(params))
	}
	return nil
}
