package gavel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/roost/roost/agent/internal/policytest"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/internal/shareddata"
)

func TestJobsTakeTurnsByRounds(t *testing.T) {
	cluster := policytest.Cluster(t, "fast=1x1", nil)
	jobs := []env.Job{policytest.Job("a", 800, 1, 0), policytest.Job("b", 500, 1, 0)}
	policytest.ExpectStretches(t, cluster, policytest.PlayWithRestart(t, New(), cluster, jobs, 0),
		"a 0-360 fast-0, a 720-1080 fast-0, a 1220-1300 fast-0, b 360-720 fast-0, b 1080-1220 fast-0")
}

func TestSlowRestartsLengthenRounds(t *testing.T) {
	cluster := policytest.Cluster(t, "fast=1x1", nil)
	jobs := []env.Job{policytest.Job("a", 2000, 1, 0), policytest.Job("b", 500, 1, 0)}
	policytest.ExpectStretches(t, cluster, policytest.PlayWithRestart(t, newPolicy(parameters{10, 8}), cluster, jobs, 100),
		"a 0-1080 fast-0, a 1580-2600 fast-0, b 1080-1580 fast-0")
}

// Three jobs share a fast GPU and a slow one. Each then runs 12/11 as fast as with a third of both.
func TestTheJobThatGainsMostHasMostOfTheFastType(t *testing.T) {
	const equal = 2.0 / 3
	shares := maxMin([]class{{1, equal, []float64{1, 1.0 / 4}}, {1, equal, []float64{1, 1.0 / 3}}, {1, equal, []float64{1, 1.0 / 2}}}, []float64{1, 1})
	if want := []float64{5.0 / 11, 0, 5.0 / 11, 1.0 / 11, 1.0 / 11, 10.0 / 11}; !floats.EqualApprox(slices.Concat(shares...), want, 1e-5) {
		t.Errorf("the shares are %.3f", shares)
	}
}

func TestSharesFitAndBeatEqualOnes(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		capacity, classes, gpus := make([]float64, 2+random.IntN(3)), make([]class, 1+random.IntN(8)), 0.0
		for t := range capacity {
			capacity[t] = float64(random.IntN(9))
		}
		capacity[0]++
		for i := range classes {
			classes[i].gpus = float64(1 + random.IntN(8))
			for range capacity {
				classes[i].speeds = append(classes[i].speeds, float64(random.IntN(5))/4) // so many are equal, and some 0
			}
			gpus += classes[i].gpus
		}
		for i := range classes {
			classes[i].equal = min(floats.Sum(capacity)/gpus, 1)
		}
		used := make([]float64, len(capacity))
		for i, shares := range maxMin(classes, capacity) {
			c := classes[i]
			floats.AddScaled(used, c.gpus, shares)
			speed, equal := floats.Dot(shares, c.speeds), c.equal*floats.Dot(capacity, c.speeds)/floats.Sum(capacity)
			if floats.Sum(shares) > 1+1e-5 || speed < equal-2*least*c.equal {
				t.Errorf("seed %d: %+v gets %v of %v", seed, c, shares, capacity)
			}
		}
		floats.Sub(used, capacity)
		if floats.Max(used) > 1e-4 {
			t.Errorf("seed %d: the shares pass the capacity by %v", seed, used)
		}
	}
}

func TestEqualSharesAreOfGPUTimeByWeight(t *testing.T) {
	sized := func(gpus int, weight float64) job {
		return job{Request: &env.Request{Job: env.Job{GPUs: gpus, Weight: weight}}}
	}
	// The small job can use only 1 of the 7 GPUs. The others have 2 and 4.
	if got := equalShares([]job{sized(8, 1), sized(1, 1), sized(8, 2)}, 7); !floats.EqualApprox(got, []float64{0.25, 1, 0.5}, 1e-12) {
		t.Errorf("the shares are %v", got)
	}
}

func TestAServerDoesNearlyAsWellAsTheGym(t *testing.T) {
	cluster := policytest.Cluster(t, trace.DefaultCluster, nil)
	jobs, err := trace.Generate(trace.Workload{Jobs: 45, Load: 3}, 1)
	if err != nil {
		t.Fatal(err)
	}
	gym := policytest.PlayWithRestart(t, New(), cluster, jobs, 120)
	served := policytest.PlayWithRestart(t, policytest.Served(t, New), cluster, jobs, 120)
	if gym.Stops == 0 || served.MeanJCT > 1.1*gym.MeanJCT || served.Stops > 2*gym.Stops {
		t.Errorf("mean JCT is %.0f with %d stops, and in a server %.0f with %d", gym.MeanJCT, gym.Stops, served.MeanJCT, served.Stops)
	}
}

// BenchmarkTheAuthorsTrace compares mean JCT with that of Gavel's own simulator.
func BenchmarkTheAuthorsTrace(b *testing.B) {
	const theirs = 188_417
	speeds, err := profile.Load(shareddata.Path(b, "data/gavel/simulation_throughputs.json.gz"))
	if err != nil {
		b.Fatal(err)
	}
	traces, err := trace.Load(shareddata.Path(b, "data/gavel/traces/ed69ec.trace"), trace.Options{})
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		ours := policytest.PlayWithRestart(b, New(), policytest.Cluster(b, "v100=3x4,p100=3x4,k80=3x4", speeds), traces[0].Jobs, 0).MeanJCT
		b.ReportMetric(ours, "s-JCT")
		if math.Abs(ours/theirs-1) > 0.05 {
			b.Errorf("mean JCT is %.0f s, and the authors' %d s", ours, theirs)
		}
	}
}
