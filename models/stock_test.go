package models

import (
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// stock is the network and its losses on Gorgonia's own ops alone, for a fixed batch of
// examples of one length. It checks the fused graph, and is the benchmarks' baseline.
type stock struct {
	expr           *G.ExprGraph
	examples, rows int
	params         G.Nodes // each layer's weights, then its biases
	scores, values *G.Node // examples × rows
	machine        G.VM
}

func newStock(n *Net, batch []Example) *stock {
	s := &stock{expr: G.NewGraph(), examples: len(batch), rows: len(batch[0].Rows) / n.inputs}
	var features []float32
	for _, e := range batch {
		features = append(features, e.Rows...)
	}
	linear := func(name string, x *G.Node, weights, biases []float32) *G.Node {
		w := s.matrix(name+"Weights", weights, len(weights)/len(biases), len(biases))
		b := s.matrix(name+"Biases", biases, 1, len(biases))
		s.params = append(s.params, w, b)
		return G.Must(G.BroadcastAdd(G.Must(G.Mul(x, w)), b, nil, []byte{0}))
	}
	first, second, head := n.split(n.Clone().params)
	in, h := n.inputs, n.hidden
	x := s.matrix("features", features, s.examples*s.rows, in)
	x = G.Must(G.Rectify(linear("first", x, first[:in*h], first[in*h:])))
	x = G.Must(G.Rectify(linear("second", x, second[:h*h], second[h*h:])))
	headWeights := make([]float32, 2*h)
	transpose(headWeights, head, 2, h)
	outputs := linear("head", x, headWeights, head[2*h:])
	output := func(name string, selector ...float32) *G.Node {
		return G.Must(G.Reshape(G.Must(G.Mul(outputs, s.matrix(name, selector, 2, 1))), tensor.Shape{s.examples, s.rows}))
	}
	s.scores, s.values = output("score", 1, 0), output("value", 0, 1)
	return s
}

func (s *stock) matrix(name string, data []float32, rows, columns int) *G.Node {
	value := tensor.New(tensor.WithShape(rows, columns), tensor.WithBacking(data))
	return G.NewMatrix(s.expr, tensor.Float32, G.WithName(name), G.WithShape(rows, columns), G.WithValue(value))
}

// column is an examples × rows input.
func (s *stock) column(name string, batch []Example, get func(e Example, row int) float64) *G.Node {
	var data []float32
	for _, e := range batch {
		for row := range s.rows {
			data = append(data, float32(get(e, row)))
		}
	}
	return s.matrix(name, data, s.examples, s.rows)
}

// differentiate adds the loss and its gradient to the graph.
func (s *stock) differentiate(t testing.TB, loss Loss, batch []Example) (grads G.Nodes) {
	// A product with ones is the quickest stock way to give each row its example's sum.
	ones := make([]float32, s.rows*s.rows)
	fill(ones, 1)
	allOnes := s.matrix("ones", ones, s.rows, s.rows)
	sum := func(x *G.Node) *G.Node { return G.Must(G.Mul(x, allOnes)) }
	scale := func(x *G.Node, by float32) *G.Node { return mul(x, G.NewConstant(by)) }
	share := 1 / float32(s.rows)

	var rowLoss *G.Node
	if loss.Kind == Policy {
		log := s.column("log", batch, func(e Example, a int) float64 { return at(e.Log, a) })
		gain := s.column("gain", batch, func(e Example, a int) float64 { return at(e.Gain, a) })
		returns := s.column("return", batch, func(e Example, _ int) float64 { return float64(e.Return) })
		valueWeight := s.column("valueWeight", batch, func(e Example, _ int) float64 {
			if !e.HasReturn {
				return 0
			}
			return float64(loss.Value * share)
		})
		logPi := sub(s.scores, G.Must(G.Log(sum(G.Must(G.Exp(s.scores))))))
		actor := add(mul(log, logPi), mul(sub(gain, scale(logPi, loss.Entropy)), G.Must(G.Exp(logPi))))
		rowLoss = sub(mul(valueWeight, G.Must(G.Square(sub(scale(sum(s.values), share), returns)))), actor)
	} else {
		target := s.column("target", batch, func(e Example, a int) float64 { return at(e.Target, a) })
		weight := s.column("weight", batch, func(e Example, a int) float64 { return at(e.Weight, a) })
		miss := sub(add(s.scores, scale(sum(sub(s.values, s.scores)), share)), target)
		if loss.Kind == RelativeQ {
			miss = sub(miss, G.Must(G.HadamardDiv(sum(mul(weight, miss)), add(sum(weight), G.NewConstant(float32(1e-9))))))
		}
		excess := G.Must(G.Rectify(sub(G.Must(G.Abs(miss)), G.NewConstant(float32(1)))))
		rowLoss = mul(weight, scale(sub(G.Must(G.Square(miss)), G.Must(G.Square(excess))), 0.5))
	}
	return must(G.Grad(scale(G.Must(G.Sum(rowLoss)), 1/float32(s.examples)), s.params...))(t)
}

func (s *stock) run(t testing.TB) {
	if s.machine == nil {
		s.machine = G.NewTapeMachine(s.expr)
	}
	s.machine.Reset()
	if err := s.machine.RunAll(); err != nil {
		t.Fatal(err)
	}
}

// flatten writes the gradients to grad in the order of Params.
func flatten(grad []float32, grads G.Nodes) {
	for i, node := range grads {
		part := floats(node)
		if i == 4 {
			transpose(grad, part, len(part)/2, 2)
		} else {
			copy(grad, part)
		}
		grad = grad[len(part):]
	}
}

func TestForwardMatchesStockOps(t *testing.T) {
	rng := newRNG()
	n, batch := noisyNet(t, rng, 56, 64), randomBatch(rng, 56, 48)
	s, scores := newStock(n, batch), make([]float32, 48)
	s.run(t)
	value := n.Forward(batch[0].Rows, scores)
	var want float64
	for _, v := range floats(s.values) {
		want += float64(v) / 48
	}
	assertNear(t, "outputs", append(scores, value), append(widen(floats(s.scores)), want), 1e-5)
}

func TestFusedGradientsMatchStockOps(t *testing.T) {
	for name, loss := range losses {
		t.Run(name, func(t *testing.T) {
			rng := newRNG()
			n, batch := noisyNet(t, rng, 56, 64), randomBatch(rng, 56, 17, 17, 17, 17, 17)
			s, want := newStock(n, batch), make([]float32, len(n.params))
			grads := s.differentiate(t, loss, batch)
			s.run(t)
			flatten(want, grads)
			_, got := gradient(t, must(NewLearner(n, loss))(t), n, batch)
			assertNear(t, "gradient", got, widen(want), 2e-5)
		})
	}
}

func floats(n *G.Node) []float32 { return n.Value().(*tensor.Dense).Float32s() }
