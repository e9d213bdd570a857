package trainer

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/models"
	"github.com/roost/roost/trainer/internal/rl"
)

// stateAfter gives a run the updates from first up to last, each of one gym step, and returns
// what it then saves. Like a worker's, each gradient depends on the weights, but its noise depends on its number alone.
func stateAfter(t *testing.T, c Config, first, last int) *checkpoints.Checkpoint {
	t.Helper()
	r := must(newRun(t.Context(), c))
	for i := first; i < last; i++ {
		var w rl.Weights
		if err := r.learner.Pull(t.Context(), &w); err != nil {
			t.Fatal(err)
		}
		u, noise := rl.Update{Gradient: w.Params, Version: w.Version, Steps: 1}, rand.New(rand.NewPCG(uint64(i), 0))
		for j := range u.Gradient {
			u.Gradient[j] += float32(noise.NormFloat64())
		}
		u.Low, u.High = rl.EmptyRanges(len(r.Checkpoint.Features))
		if err := r.learner.Push(t.Context(), &u); err != nil {
			t.Fatal(err)
		}
	}
	if err := r.review(r.learner.report()); err != nil {
		t.Fatal(err)
	}
	return must(checkpoints.Load(c.Out))
}

func TestAResumedRunEqualsOneThatWasNeverInterrupted(t *testing.T) {
	const steps = 60
	for architecture, warmStart := range map[string]int{models.MLP: 10, "pooled": 40} { // cut after it, and within it
		c := smallConfig()
		c.Architecture, c.WarmStart, c.Steps, c.Out = architecture, warmStart, steps, filepath.Join(t.TempDir(), "policy")
		want := stateAfter(t, c, 0, steps)

		c.Init = stateAfter(t, c, 0, steps/2)
		c.Resume, c.Steps = true, steps/2
		got := stateAfter(t, c, steps/2, steps)
		for name, pair := range map[string][2]*models.Net{
			"weights":          {got.Latest, want.Latest},
			"averaged weights": {got.Optimizer.Average, want.Optimizer.Average},
			"means":            {got.Optimizer.Mean, want.Optimizer.Mean},
			"mean squares":     {got.Optimizer.Square, want.Optimizer.Square},
		} {
			if !slices.Equal(pair[0].Params(), pair[1].Params()) {
				t.Errorf("%s: the %s differ", architecture, name)
			}
		}
		if got.Optimizer.Steps != steps {
			t.Errorf("%s: the optimiser has taken %d steps", architecture, got.Optimizer.Steps)
		}

		c.Init.Optimizer = nil // as in a file of version 1
		if fresh := stateAfter(t, c, steps/2, steps); fresh.Optimizer.Steps != steps/2 || slices.Equal(fresh.Latest.Params(), want.Latest.Params()) {
			t.Errorf("%s: without its state, the optimiser does not start afresh", architecture)
		}
	}
}
