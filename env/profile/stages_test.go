package profile

import (
	"math/rand/v2"
	"testing"
)

var (
	paperBERT   = Stages{Model: "BERT", Type: "a10", Load: 10, Forward: 72, Backward: 61, Communicate: 363}
	paperResNet = Stages{Model: "ResNet", Type: "a10", Load: 10, Forward: 37, Backward: 76, Communicate: 98, Deferred: true}
)

func TestCuckoosWorkedExample(t *testing.T) {
	if got, want := cycle(paperBERT.worker(2), paperResNet.worker(2), 2), [...]float64{10, 72, 363, 98}; got != want {
		t.Errorf("the stages last %v, want %v", got, want)
	}
	p, err := New(Table{Stages: []Stages{paperBERT, paperResNet}})
	if err != nil {
		t.Fatal(err)
	}
	bert, resnet := p.Pair("BERT", "ResNet", "a10", 2)
	for model, relative := range map[string]float64{"BERT": bert, "ResNet": resnet} {
		if step := 2 * 1000 / (relative * p.Speed(model, "a10", 2, false)); step < 542.999 || step > 543.001 {
			t.Errorf("an iteration of %s takes %v ms, want 543", model, step)
		}
	}
}

func TestCycle(t *testing.T) {
	computes := worker{forward: 10, backward: 20}
	loads := worker{load: 30, forward: 1}
	defers := worker{forward: 10, communicate: 50, deferred: true}
	for _, c := range []struct {
		why              string
		leader, follower worker
		want             [stagesInCycle]float64
	}{
		{"two that compute take turns", computes, computes, [...]float64{0, 10, 40, 10}},
		{"loading hides computing", computes, loads, [...]float64{0, 30, 1, 0}},
		{"a deferred exchange meets the follower's", defers, defers, [...]float64{0, 10, 10, 100}},
	} {
		if got := cycle(c.leader, c.follower, 2); got != c.want {
			t.Errorf("%s: the stages last %v, want %v", c.why, got, c.want)
		}
	}
}

// The reference runs a thousand rounds and takes the mean of the later half.
func TestCycleIsTheSteadyState(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() worker {
		ms := func() float64 { return float64(random.IntN(200) * random.IntN(2)) }
		return worker{load: ms(), forward: 1 + ms(), backward: ms(), communicate: ms(), deferred: random.IntN(2) == 0}
	}
	for range 3000 {
		leader, follower, contention := draw(), draw(), 1+random.Float64()
		got, want := total(cycle(leader, follower, contention)), 0.0
		x, y := leader, follower
		y.follows = true
		for step := 1; step <= 1000*stagesInCycle; step++ {
			if length := runStage(&x, &y, step%stagesInCycle, contention); step > 500*stagesInCycle {
				want += length / 500
			}
		}
		if got < 0.99*want || got > 1.01*want || got < 0.999*max(leader.alone(), follower.alone()) {
			t.Errorf("%+v leads %+v with λ = %v: %v ms, want %v", leader, follower, contention, got, want)
		}
	}
}
