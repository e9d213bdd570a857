package models

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	G "gorgonia.org/gorgonia"
)

// attention uses other stock ops than pooled does, to show that the design holds for them too.
func attention(d *decision) (scores, values *G.Node) {
	x := G.Must(G.Tanh(d.linear("first", d.rows, d.hidden, 0.3)))
	keys := G.Must(G.Transpose(d.linear("key", x, 8, 0.3)))
	heeded := matMul(G.Must(G.SoftMax(matMul(d.linear("query", x, 8, 0.3), keys))), x)
	centred := G.Must(G.BroadcastSub(x, G.Must(G.Mean(x, 0)), nil, []byte{0}))
	outputs := d.linear("head", G.Must(G.Sigmoid(G.Must(G.Concat(1, heeded, centred)))), 2, 0.3)
	return G.Must(G.Slice(outputs, nil, G.S(0))), G.Must(G.Slice(outputs, nil, G.S(1)))
}

func eachStockArchitecture(t *testing.T, test func(t *testing.T, n *Net)) {
	architectures["attention"] = attention
	defer delete(architectures, "attention")
	for _, name := range Architectures()[1:] {
		t.Run(name, func(t *testing.T) {
			n := must(Build(name, 5, 32, 1))(t)
			for i, v := range normal(newRNG(), len(n.params)) {
				n.params[i] += v / 10
			}
			test(t, n)
		})
	}
}

func TestPooledMatchesTheReference(t *testing.T) {
	rng, n := newRNG(), must(Build("pooled", 5, 32, 1))(t)
	copy(n.params, normal(rng, len(n.params)))
	tensors := map[string][]float32{}
	for _, tensor := range n.Tensors() {
		tensors[tensor.Name] = tensor.Values
	}
	linear := func(name string, x []float64) []float64 {
		y := widen(tensors[name+".bias"])
		for i, w := range tensors[name+".weight"] {
			y[i%len(y)] += float64(w) * x[i/len(y)]
		}
		return y
	}
	for _, count := range []int{1, 2, 48, 2} {
		rows, own, mean := normal(rng, count*5), [][]float64{}, make([]float64, 32)
		for row := range slices.Chunk(rows, 5) {
			h := linear("first", widen(row))
			for i := range h {
				h[i] = max(0, h[i])
				mean[i] += h[i] / float64(count)
			}
			own = append(own, h)
		}
		want := make([]float64, count+1)
		for a := range own {
			h := linear("own", own[a])
			for i, v := range linear("mean", mean) {
				h[i] = max(0, h[i]+v)
			}
			outputs := linear("head", h)
			want[a], want[count] = outputs[0], want[count]+outputs[1]/float64(count)
		}
		got := make([]float32, count+1)
		got[count] = n.Forward(rows, got[:count])
		assertNear(t, "outputs", got, want, 1e-4)
	}
}

// actedLoss is the loss of what Forward makes of whole decisions.
func actedLoss(n *Net, loss Loss, batch []Example) (mean float64) {
	for _, e := range batch {
		rows := slices.Concat(e.Rows, e.Others)
		scores := make([]float32, len(rows)/n.inputs)
		value, compared := float64(n.Forward(rows, scores)), widen(scores[:len(e.Rows)/n.inputs])
		if loss.Kind == Policy {
			mean += referencePolicyLoss(loss, e, compared, value)
		} else {
			mean += referenceQLoss(loss, e, compared, value)
		}
	}
	return mean / float64(len(batch))
}

func TestStockArchitecturesLearnWhatTheyActOn(t *testing.T) {
	eachStockArchitecture(t, func(t *testing.T, n *Net) {
		for name, loss := range losses {
			rng := newRNG()
			batch := randomBatch(rng, 5, 7, 1, 3, 2, 7, 3)
			if loss.Kind != Q { // whose V, a mean over Rows alone, Forward does not give
				batch[5].Others, batch[5].HasReturn = normal(rng, 4*5), false
			}
			l := must(NewLearner(n, loss))(t)
			gradient(t, l, n, randomBatch(rng, 5, 7, 2)) // which must leave no trace
			value, grad := gradient(t, l, n, batch)
			if want := actedLoss(n, loss, batch); !near(float64(value), want, 1e-5) {
				t.Errorf("%s: loss = %v, want %v", name, value, want)
			}

			// Float32 is too coarse for one weight's slope, so each tensor moves along its gradient.
			at := 0
			for _, tensor := range n.Tensors() {
				part, norm := grad[at:][:len(tensor.Values)], 1e-9
				for _, g := range part {
					norm = math.Hypot(norm, float64(g))
				}
				moved := func(by float64) float64 {
					m := n.Clone()
					for i, g := range part {
						m.params[at+i] += float32(by * float64(g) / norm)
					}
					return actedLoss(m, loss, batch)
				}
				const step = 1e-3
				if slope := (moved(step) - moved(-step)) / (2 * step); math.Abs(slope-norm) > 1e-3+0.02*norm {
					t.Errorf("%s: along the gradient of %s the slope is %v, want %v", name, tensor.Name, slope, norm)
				}
				at += len(part)
			}
		}
	})
}

func TestStockArchitecturesActSideBySide(t *testing.T) {
	eachStockArchitecture(t, func(t *testing.T, n *Net) {
		rows := normal(newRNG(), 6*5)
		play := func(n *Net) (all []float32) {
			for i := range 24 {
				scores := make([]float32, 1+i%6)
				value := n.Forward(rows, scores)
				all = append(append(all, scores...), value)
			}
			return all
		}
		before, clone := play(n), n.Clone()
		n.params[0]++
		want := play(n)
		if slices.Equal(want, before) || !slices.Equal(play(clone), before) {
			t.Error("a network and its clone do not each follow their own weights")
		}
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				if !slices.Equal(play(n), want) {
					t.Error("the scores differ beside other goroutines")
				}
			})
		}
		wg.Wait()
	})
}

// nearestTheMean is a decision whose best candidate is the one nearest the mean of them all.
// They lie around a random centre, so a row alone says almost nothing.
func nearestTheMean(rng *rand.Rand) (e Example, best int) {
	centre, mean := 4*rng.Float32()-2, float32(0)
	e = Example{Rows: make([]float32, 3), Log: make([]float32, 3)}
	for i := range e.Rows {
		e.Rows[i] = centre + 2*rng.Float32() - 1
		mean += e.Rows[i] / 3
	}
	for i, x := range e.Rows {
		if math.Abs(float64(x-mean)) < math.Abs(float64(e.Rows[best]-mean)) {
			best = i
		}
	}
	e.Log[best] = 1
	return e, best
}

func TestPooledLearnsWhatMLPCannot(t *testing.T) {
	accuracy := func(architecture string) (right float64) {
		const steps, trials = 400, 300
		rng, n := newRNG(), must(Build(architecture, 1, 32, 1))(t)
		l, adam, batch := must(NewLearner(n, Loss{Kind: Policy}))(t), NewAdam(n), make([]Example, 8)
		for step := range steps {
			for i := range batch {
				batch[i], _ = nearestTheMean(rng)
			}
			_, grad := gradient(t, l, n, batch)
			if err := adam.Step(grad, 0.02*float64(steps-step)/steps); err != nil {
				t.Fatal(err)
			}
		}
		for range trials {
			e, best := nearestTheMean(rng)
			n.Forward(e.Rows, e.Log)
			if slices.Index(e.Log, slices.Max(e.Log)) == best {
				right += 1.0 / trials
			}
		}
		return right
	}
	pooled, plain := accuracy("pooled"), accuracy(MLP)
	t.Logf("pooled picks the best candidate in %.2f of decisions, and mlp in %.2f", pooled, plain)
	if pooled < 0.8 || plain > 0.5 {
		t.Error("want at least 0.8, and at most 0.5")
	}
}
