package packer_test

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/internal/shareddata"
	"github.com/roost/roost/trainer"
)

var generations = flag.Int("tune", 0, "search for better weights for this many generations")

// TestTune is the cross-entropy search that found the packer's weights:
//
//	go test ./agent/packer -run Tune -tune 40 -v -timeout 1h
//
// It starts from the current weights, draws fresh episodes for each generation
// from the mix that trains the shipped policy, and fails if it ends up worse on
// the validation episodes than it began.
func TestTune(t *testing.T) {
	if *generations == 0 {
		t.Skip("pass -tune GENERATIONS to search")
	}
	const population, elite, episodesEach = 24, 6, 60
	train, valid := tuningGyms(t)
	random := rand.New(rand.NewPCG(1, 1))
	mean := packer.New().Weights()
	deviation := slices.Repeat([]float64{0.08}, len(mean))
	before := cost(t, mean, valid)
	for generation := range *generations {
		random.Shuffle(len(train), func(i, j int) { train[i], train[j] = train[j], train[i] })
		trials := make([][]float64, population) // each ends with its cost
		for i := range trials {
			for k := range mean {
				trials[i] = append(trials[i], mean[k]+deviation[k]*random.NormFloat64())
			}
			trials[i] = append(trials[i], cost(t, trials[i], train[:episodesEach]))
		}
		slices.SortFunc(trials, func(a, b []float64) int { return cmp.Compare(a[len(mean)], b[len(mean)]) })
		for k := range mean {
			var best []float64
			for _, trial := range trials[:elite] {
				best = append(best, trial[k])
			}
			m, d := stat.MeanStdDev(best, nil)
			mean[k], deviation[k] = 0.3*mean[k]+0.7*m, 0.8*deviation[k]+0.2*d
		}
		t.Logf("generation %d: validation cost %.4f with %.3f", generation, cost(t, mean, valid), mean)
	}
	if after := cost(t, mean, valid); after > before {
		t.Errorf("validation cost rose from %.4f to %.4f: keep the old weights", before, after)
	}
}

func cost(t *testing.T, weights []float64, gyms []*env.Gym) (mean float64) {
	p := packer.New()
	copy(p.Weights(), weights)
	for _, gym := range gyms {
		result, err := gym.Play(p, 1)
		check(t, err)
		mean += result.Cost / float64(len(gyms))
	}
	return mean
}

func tuningGyms(t *testing.T) (train, valid []*env.Gym) {
	speeds, err := profile.Load(shareddata.Path(t, "data/gavel/simulation_throughputs.json.gz"))
	check(t, err)
	nodes, err := env.ParseCluster("v100=2x8,p100=2x8,k80=2x8")
	check(t, err)
	cluster, err := env.NewCluster(nodes, speeds)
	check(t, err)
	load := func(set string) []trainer.Episode {
		traces, err := trace.Load(shareddata.Path(t, "bench/"+set), trace.Options{})
		check(t, err)
		episodes, _ := trainer.TraceEpisodes(cluster, traces, env.DefaultOptions())
		return episodes
	}
	gyms := func(episodes []trainer.Episode) (gyms []*env.Gym) {
		for _, e := range episodes {
			gym, err := e.Gym()
			check(t, err)
			// The scenarios' queues are so long that their costs would drown the rest.
			if result, _ := gym.Play(packer.New(), 1); result.Cost < 1 {
				gyms = append(gyms, gym)
			}
		}
		return gyms
	}
	trainSet, validSet, err := trainer.Vary(load("train"), load("valid"), 1)
	check(t, err)
	return gyms(trainSet), gyms(validSet)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
