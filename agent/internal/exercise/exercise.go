// Package exercise plays policies through episodes, for their tests.
package exercise

import (
	"strings"
	"testing"

	"github.com/roost/roost/env"
)

// Gym builds a gym with true estimates on a cluster such as "v100=2x8".
func Gym(t testing.TB, spec string, jobs ...env.Job) *env.Gym {
	t.Helper()
	nodes, err := env.ParseCluster(spec)
	must(t, err)
	cluster, err := env.NewCluster(nodes, nil)
	must(t, err)
	gym, err := env.NewGym(cluster, jobs, env.DefaultOptions())
	must(t, err)
	return gym
}

// Play runs one episode.
func Play(t testing.TB, gym *env.Gym, p env.Policy) env.Result {
	t.Helper()
	result, err := gym.Play(p, 1)
	must(t, err)
	return result
}

// Placement returns a job's GPUs by name, separated by spaces.
func Placement(gym *env.Gym, e env.Entry) string {
	return strings.Join(gym.State().Cluster().GPUNames(e.On), " ")
}

// Episodes are drawn once, and played by several policies.
type Episodes []*env.Gym

// Draw returns a scenario's episodes, of seeds from first on.
func Draw(t testing.TB, scenario func(string, uint64) (*env.Cluster, []env.Job, error), name string, first uint64, count int) Episodes {
	t.Helper()
	episodes := make(Episodes, count)
	for i := range episodes {
		cluster, jobs, err := scenario(name, first+uint64(i))
		must(t, err)
		episodes[i], err = env.NewGym(cluster, jobs, env.DefaultOptions())
		must(t, err)
	}
	return episodes
}

// Mean returns a policy's results with the means of the metrics that methods are judged by.
func (e Episodes) Mean(t testing.TB, p env.Policy) (mean env.Result) {
	t.Helper()
	n := float64(len(e))
	for _, gym := range e {
		r := Play(t, gym, p)
		mean.MeanJCT += r.MeanJCT / n
		mean.WeightedJCT += r.WeightedJCT / n
		mean.Fairness += r.Fairness / n
		mean.TimeToAccuracy += r.TimeToAccuracy / n
		mean.Searches += r.Searches
	}
	return mean
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
