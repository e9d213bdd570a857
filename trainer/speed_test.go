package trainer

import (
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/internal/shareddata"
)

const benchCluster = "v100=2x8,p100=2x8,k80=2x8"

func gavelCluster(t testing.TB, spec string) *env.Cluster {
	t.Helper()
	speeds := must(profile.Load(shareddata.Path(t, "data/gavel/simulation_throughputs.json.gz")))
	return must(env.NewCluster(must(env.ParseCluster(spec)), speeds))
}

func benchEpisodes(t testing.TB, set, cluster string) []Episode {
	t.Helper()
	traces := must(trace.Load(shareddata.Path(t, "bench/"+set), trace.Options{}))
	episodes, _ := TraceEpisodes(gavelCluster(t, cluster), traces, env.DefaultOptions())
	return episodes
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// BenchmarkStep times one decision and the gym's step after it, on one core.
func BenchmarkStep(b *testing.B) {
	gyms := must(gymsOf(b.Context(), benchEpisodes(b, "valid", benchCluster)))
	for _, name := range []string{"packer", "network", "agent"} {
		b.Run(name, func(b *testing.B) {
			policy := must(agent.New(name, agent.DefaultOptions()))
			episode, step := 0, gyms[0].Reset(1)
			b.ReportAllocs()
			for b.Loop() {
				for step.Done() {
					episode = (episode + 1) % len(gyms)
					step = gyms[episode].Reset(1)
				}
				step = must(gyms[episode].Step(policy.Decide(step.State).Action))
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "steps/s")
		})
	}
}
