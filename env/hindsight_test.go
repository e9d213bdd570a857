package env_test

import (
	"math"
	"testing"

	"github.com/roost/roost/env"
)

func TestTrueCostIsBlindToEstimates(t *testing.T) {
	jobs := []env.Job{
		{Name: "long", GPUs: 1, Duration: 50_000, Deadline: 40_000},
		{Name: "a", Submit: 9000, GPUs: 1, Duration: 10},
		{Name: "b", Submit: 9000, GPUs: 1, Duration: 10},
		{Name: "c", Submit: 9500, GPUs: 1, Duration: 10},
	}
	options := env.DefaultOptions()
	options.HiddenRunTimes = true
	gym := plainGym(t, "v100=1x2", options, jobs...)
	s := gym.Reset(1).State
	if next := gym.Upcoming(); len(next) != 1 || next[0].Name != "c" {
		t.Fatalf("%d jobs are still to come", len(next))
	}
	// Nobody has waited, and one job in four will be late, though no estimate says so yet.
	if got := gym.TrueCost(); s.Now() != 9000 || math.Abs(got-0.25) > 1e-9 || math.Abs(gym.Cost()-got) < 0.01 {
		t.Errorf("at %v the true cost is %v, and the projected one %v", s.Now(), got, gym.Cost())
	}
}
