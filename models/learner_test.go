package models

import (
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
)

func gradient(t testing.TB, l *Learner, n *Net, batch []Example) (float32, []float32) {
	t.Helper()
	grad := slices.Repeat([]float32{99}, len(n.params)) // must be overwritten
	return must(l.Gradient(n, batch, grad))(t), grad
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	for name, loss := range losses {
		t.Run(name, func(t *testing.T) {
			rng := newRNG()
			n, batch := noisyNet(t, rng, 5, 32), randomBatch(rng, 5, 7, 1, 4, 3, 2)
			value, grad := gradient(t, must(NewLearner(n, loss))(t), n, batch)
			if want := referenceLoss(n, loss, batch); !near(float64(value), want, 1e-5) {
				t.Errorf("loss = %v, want %v", value, want)
			}
			want := make([]float64, len(grad))
			for i, w := range n.params {
				up, down := w+1e-6, w-1e-6
				n.params[i] = up
				rise := referenceLoss(n, loss, batch)
				n.params[i] = down
				rise -= referenceLoss(n, loss, batch)
				n.params[i] = w
				want[i] = rise / (float64(up) - float64(down))
			}
			assertNear(t, "gradient", grad, want, 1e-5)
		})
	}
}

func TestABatchIsTheMeanOfItsExamples(t *testing.T) {
	for name, loss := range losses {
		t.Run(name, func(t *testing.T) {
			rng := newRNG()
			n := noisyNet(t, rng, 9, 64)
			batch := randomBatch(rng, 9, 300, 212, 48, graphRows+1, 1, 500, 500, 30, 2)
			l := must(NewLearner(n, loss))(t)
			want := make([]float64, len(n.params))
			for i := range batch {
				_, grad := gradient(t, l, n, batch[i:i+1])
				for j, g := range grad {
					want[j] += float64(g) / float64(len(batch))
				}
			}
			value, grad := gradient(t, l, n, batch)
			assertNear(t, "gradient", grad, want, 1e-4)
			if want := referenceLoss(n, loss, batch); !near(float64(value), want, 1e-4) {
				t.Errorf("loss = %v, want %v", value, want)
			}
		})
	}
}

func TestABadBatchLeavesNoTrace(t *testing.T) {
	for name, loss := range losses {
		rng := newRNG()
		n := noisyNet(t, rng, 6, 32)
		good, bad := randomBatch(rng, 6, 3, 5), randomBatch(rng, 6, 40, 40)
		fill(bad[0].Rows, float32(math.NaN()))
		l := must(NewLearner(n, loss))(t)
		_, before := gradient(t, l, n, good)
		if value, grad := gradient(t, l, n, bad); !math.IsNaN(float64(value)) || NewAdam(n).Step(grad, 0.1) == nil {
			t.Errorf("%s: NaN features gave the loss %v and a usable gradient", name, value)
		}
		if _, after := gradient(t, l, n, good); !slices.Equal(before, after) {
			t.Errorf("%s: the gradient depends on an earlier batch", name)
		}
	}
}

func TestProbabilitiesMayUnderflow(t *testing.T) {
	rng := newRNG()
	n, batch := noisyNet(t, rng, 6, 32), randomBatch(rng, 6, 40)
	batch[0].Log, batch[0].HasReturn = nil, false
	l := must(NewLearner(n, Loss{Kind: Policy}))(t)
	for range 100 {
		for i := range batch[0].Rows {
			batch[0].Rows[i] *= 1.3
		}
		scores, _ := referenceForward(n.Layers(), batch[0].Rows)
		var gain, sum float64
		for a, s := range scores {
			p := math.Exp(s - slices.Max(scores))
			gain, sum = gain+p*at(batch[0].Gain, a), sum+p
		}
		value, grad := gradient(t, l, n, batch)
		if err := NewAdam(n).Step(grad, 0); err != nil || !near(float64(value), -gain/sum, 1e-4) {
			t.Fatalf("with scores up to %v the loss is %v, want %v (%v)", slices.Max(scores), value, -gain/sum, err)
		}
	}
}

func TestLearnersRunSideBySide(t *testing.T) {
	rng := newRNG()
	start, batch := noisyNet(t, rng, 8, 32), randomBatch(rng, 8, 20, 9, 14)
	train := func(loss Loss) []float32 {
		n := start.Clone()
		l, err := NewLearner(n, loss)
		adam, grad := NewAdam(n), make([]float32, len(n.params))
		for step := 0; step < 100 && err == nil; step++ {
			_, err = l.Gradient(n, batch, grad)
			if err == nil {
				err = adam.Step(grad, 1e-3)
			}
		}
		if err != nil {
			t.Error(err)
		} else if before, after := referenceLoss(start, loss, batch), referenceLoss(n, loss, batch); after >= before {
			t.Errorf("training took the loss from %v to %v", before, after)
		}
		return n.params
	}
	alone := map[string][]float32{}
	for name, loss := range losses {
		alone[name] = train(loss)
	}
	var wg sync.WaitGroup
	for range 3 {
		for name, loss := range losses {
			wg.Go(func() {
				if !slices.Equal(train(loss), alone[name]) {
					t.Errorf("%s learns something else beside other learners", name)
				}
			})
		}
	}
	wg.Wait()
}

func TestGradientRefusesWhatDoesNotFit(t *testing.T) {
	n := must(New(2, 32, 1))(t)
	l := must(NewLearner(n, Loss{}))(t)
	grad := make([]float32, len(n.params))
	for want, c := range map[string]struct {
		at   *Net
		e    Example
		grad []float32
	}{
		"has 3 inputs":                {must(New(3, 32, 1))(t), Example{}, grad},
		"the gradient has 1 numbers":  {n, Example{}, grad[:1]},
		"example 0: 0 features":       {n, Example{}, grad},
		"example 0: 3 features":       {n, Example{Rows: grad[:3]}, grad},
		"Gain has 3 numbers for 2 ro": {n, Example{Rows: grad[:4], Gain: grad[:3]}, grad},
	} {
		if _, err := l.Gradient(c.at, []Example{c.e}, c.grad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if _, err := NewLearner(n, Loss{Kind: 7}); err == nil {
		t.Error("an unknown loss was accepted")
	}
	if value, grad := gradient(t, l, n, nil); value != 0 || slices.Max(grad) != 0 {
		t.Error("an empty batch has a loss or a gradient")
	}
}
