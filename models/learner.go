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
	loss  Loss
	graph *graph
}

// NewLearner returns a learner for networks with the inputs and width of shape.
//
// Deprecated: It only exposes the machinery of training. Use trainer.Train.
func NewLearner(shape *Net, loss Loss) (*Learner, error) {
	g, err := newGraph(shape.Clone(), loss, graphRows)
	if err != nil {
		return nil, err
	}
	return &Learner{loss: loss, graph: g}, nil
}

// Gradient returns the mean loss of batch under the weights of at, and overwrites grad,
// which is laid out as at.Params(), with its gradient. An empty batch gives zeros.
func (l *Learner) Gradient(at *Net, batch []Example, grad []float32) (loss float32, err error) {
	weights := l.graph.weights
	if at.inputs != weights.inputs || at.hidden != weights.hidden {
		return 0, fmt.Errorf("the network has %d inputs and width %d, but the learner has %d and %d",
			at.inputs, at.hidden, weights.inputs, weights.hidden)
	}
	if err := checkGradientLength(grad, at.params); err != nil {
		return 0, err
	}
	longest := 0
	for i := range batch {
		rows, err := batch[i].rowCount(at.inputs)
		if err != nil {
			return 0, fmt.Errorf("example %d: %w", i, err)
		}
		longest = max(longest, rows)
	}
	if longest > l.graph.batch.Capacity() {
		larger, err := newGraph(weights, l.loss, 2*longest)
		if err != nil {
			return 0, err
		}
		l.graph = larger
	}

	copy(weights.params, at.params)
	clear(grad)
	for rest := batch; len(rest) > 0; {
		rest = l.graph.load(rest)
		part, err := l.graph.accumulate(grad, 1/float32(len(batch)))
		if err != nil {
			return 0, err
		}
		loss += part
	}
	return loss, nil
}

// rowCount returns the number of rows, once all the example's slices agree on it.
func (e *Example) rowCount(inputs int) (int, error) {
	rows := len(e.Rows) / inputs
	if rows == 0 || len(e.Rows)%inputs != 0 {
		return 0, fmt.Errorf("%d features do not make rows of %d", len(e.Rows), inputs)
	}
	names := [...]string{"Log", "Gain", "Target", "Weight"}
	for i, column := range [...][]float32{e.Log, e.Gain, e.Target, e.Weight} {
		if len(column) != 0 && len(column) != rows {
			return 0, fmt.Errorf("%s has %d numbers for %d rows", names[i], len(column), rows)
		}
	}
	return rows, nil
}

func checkGradientLength(grad, params []float32) error {
	if len(grad) != len(params) {
		return fmt.Errorf("the gradient has %d numbers, but the network has %d weights", len(grad), len(params))
	}
	return nil
}
