package env_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
)

// roundGym has figures that can be worked by hand. Its nodes a, b, c and d are
// fast and s is slow; each has two GPUs of 10,000 MiB, and a link of 1,000 MB/s
// (s: 500). On one GPU the model m makes 10 steps a second, or 5 on a slow one.
func roundGym(t *testing.T, options env.Options, jobs ...env.Job) *env.Gym {
	t.Helper()
	speeds, err := profile.New(profile.Table{
		Capacity: map[string]float64{"fast": 10000, "slow": 10000},
		Speeds: []profile.Speed{
			{Model: "m", Type: "fast", GPUs: 1, Steps: 10},
			{Model: "m", Type: "fast", GPUs: 2, Steps: 16},
			{Model: "m", Type: "fast", GPUs: 2, Spread: true, Steps: 12},
			{Model: "m", Type: "slow", GPUs: 1, Steps: 5},
			{Model: "m", Type: "slow", GPUs: 2, Steps: 8},
			{Model: "m", Type: "slow", GPUs: 2, Spread: true, Steps: 4},
		},
		Pairs: []profile.Pair{{A: "m", B: "m", Type: "fast", GPUs: 1, SpeedA: 0.6, SpeedB: 0.6}},
	})
	succeed(t, err)
	var nodes []env.Node
	for _, name := range []string{"a", "b", "c", "d"} {
		nodes = append(nodes, env.Node{Name: name, Type: "fast", GPUs: 2, Bandwidth: 8})
	}
	cluster, err := env.NewCluster(append(nodes, env.Node{Name: "s", Type: "slow", GPUs: 2, Bandwidth: 4}), speeds)
	succeed(t, err)
	gym, err := env.NewGym(cluster, jobs, options)
	succeed(t, err)
	return gym
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantNear(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 1e-6*max(1, math.Abs(want))) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// startOn returns the start of the oldest waiting job on GPUs such as "a:0 b:1".
func startOn(t *testing.T, s *env.State, names string) env.Action {
	t.Helper()
	gpus, err := s.Cluster().ParseGPUs(strings.Fields(names))
	succeed(t, err)
	return env.Action{Kind: env.Start, Job: s.Pending()[0], On: gpus}
}

// playOn starts the jobs in order, each on its GPUs as soon as that is legal.
func playOn(t *testing.T, gym *env.Gym, gpus ...string) env.Result {
	t.Helper()
	result, err := gym.Play(env.PolicyFunc(func(s *env.State) env.Decision {
		if len(s.Pending()) > 0 {
			if a := startOn(t, s, gpus[s.Pending()[0].ID]); s.Check(a) == nil {
				return env.Decision{Action: a}
			}
		}
		return env.Decision{}
	}), 1)
	succeed(t, err)
	return result
}

// throughJSON returns the state as a server would have it.
func throughJSON(t *testing.T, s *env.State) *env.State {
	t.Helper()
	text, err := json.Marshal(s.Snapshot())
	succeed(t, err)
	var snapshot env.Snapshot
	succeed(t, json.Unmarshal(text, &snapshot))
	restored, err := env.Restore(snapshot, s.Cluster().Profile(), s.Rules())
	succeed(t, err)
	return restored
}

func runNamed(t *testing.T, s *env.State, name string) *env.Run {
	t.Helper()
	for run := range s.Running() {
		if run.Job.Name == name {
			return run
		}
	}
	t.Fatalf("%s does not run", name)
	return nil
}

func TestElasticRunTimes(t *testing.T) {
	steps := env.Job{Model: "m", Steps: 1200}
	ring := env.Job{Model: "m", Steps: 1200, Gradients: 100}
	servers := env.Job{Model: "m", Steps: 1200, Gradients: 100, Sync: env.ParameterServer}
	duration := env.Job{Model: "m", Duration: 120}
	table := env.Job{RunTimes: map[string]float64{"fast": 120, "slow": 360}}
	for _, c := range []struct {
		name string
		job  env.Job
		on   string
		want float64
	}{
		{"the profile's gang", steps, "a:0 a:1", 1200 / 16.0},
		{"the profile's spread gang", steps, "a:0 b:0", 1200 / 12.0},
		{"a duration is for the size asked", duration, "a:0 a:1", 120 * 10 / 16.0},
		{"run times fall in step with GPUs", table, "a:0 a:1 b:0", 120 / 3.0},
		{"one node pays no network", ring, "a:0 a:1", 1200 / 20.0},
		{"nor do its servers", servers, "a:0 a:1", 1200 / 20.0},
		// 300 rounds, in which a copy of the gradients takes 0.1 s.
		{"a ring of 4 sends 1.5 copies", ring, "a:0 a:1 b:0 b:1", 30 + 300*0.15},
		{"2 servers for 4 workers handle 4", servers, "a:0 a:1 b:0 b:1", 30 + 300*0.4},
		{"4 servers for 4 workers handle 2", servers, "a:0 b:0 c:0 d:0", 30 + 300*0.2},
		{"mixed workers' speeds add up", steps, "a:0 s:0", 1200 / (6 + 2.0)},
		{"mixed run times", table, "a:0 s:0", 1 / (1/120.0 + 1/360.0)},
		{"mixed types go at the slowest link", ring, "a:0 a:1 s:0 s:1", 1200/30.0 + 300*0.3},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.job.Name, c.job.GPUs, c.job.MaxGPUs, c.job.Mixed = "j", 1, 4, true
			gym := roundGym(t, env.DefaultOptions(), c.job, env.Job{Name: "later", Submit: 20, Model: "m", GPUs: 1, Steps: 1})
			result := playOn(t, gym, c.on, "d:1")
			wantNear(t, "the end", result.Schedule[0].End, c.want)
			wantNear(t, "the ideal time", result.Schedule[0].Job.Ideal, 120)

			waiting := throughJSON(t, gym.Reset(1).State)
			succeed(t, waiting.Apply(startOn(t, waiting, c.on)))
			wantNear(t, "the end when started from a snapshot", runNamed(t, waiting, "j").End, c.want)

			later, err := gym.Step(startOn(t, gym.State(), c.on))
			succeed(t, err)
			wantNear(t, "the time of the snapshot", later.State.Now(), 20)
			wantNear(t, "the end in a snapshot", runNamed(t, throughJSON(t, later.State), "j").End, c.want)
		})
	}
}

func TestOnlyJobsThatAskAreElastic(t *testing.T) {
	for _, c := range []struct {
		job         env.Job
		on, refusal string
	}{
		{env.Job{GPUs: 2}, "a:0", "does not run on 1 GPUs"},
		{env.Job{GPUs: 2, MaxGPUs: 3}, "a:0", "does not run on 1 GPUs"},
		{env.Job{GPUs: 2, MaxGPUs: 3}, "a:0 a:1 b:0 b:1", "does not run on 4 GPUs"},
		{env.Job{GPUs: 2, MaxGPUs: 3}, "a:0 s:0", "of one type"},
		{env.Job{GPUs: 2, Mixed: true, Types: []string{"fast"}}, "a:0 s:0", "cannot run on these GPUs"},
		{env.Job{GPUs: 2, MaxGPUs: 4, PodGPUs: 2}, "a:0 a:1 b:0", "multiple of 2"},
	} {
		c.job.Name, c.job.Model, c.job.Steps = "j", "m", 100
		s := roundGym(t, env.DefaultOptions(), c.job, trial("other", 1)).Reset(1).State
		wantError(t, s.Check(startOn(t, s, c.on)), c.refusal)
	}
}

func TestCandidatesOfferSizesAndMixedTypes(t *testing.T) {
	job := env.Job{Name: "j", Model: "m", Steps: 1800, Gradients: 1e-9, GPUs: 3, MinGPUs: 2, MaxGPUs: 10, Mixed: true}
	s := roundGym(t, env.DefaultOptions(), job).Reset(1).State
	var offers []string
	for _, c := range s.Candidates() {
		succeed(t, s.Check(s.Action(&c)))
		offers = append(offers, fmt.Sprintf("%d GPUs, mixed %v: %.1f s", c.GPUs, c.Mixed, c.RunTime))
	}
	want := []string{
		"10 GPUs, mixed true: 20.0 s", "2 GPUs, mixed false: 180.0 s", "2 GPUs, mixed false: 90.0 s",
		"3 GPUs, mixed false: 60.0 s", "4 GPUs, mixed false: 45.0 s", "8 GPUs, mixed false: 22.5 s",
	}
	slices.Sort(offers)
	if !slices.Equal(slices.Compact(offers), want) {
		t.Errorf("the candidates are %q", offers)
	}
}

// A job's duration is stated for the fastest type whose nodes hold its pods.
func TestASnapshotKeepsTheEndOfAJobInPods(t *testing.T) {
	job := env.Job{Name: "j", Model: "BERT", GPUs: 4, PodGPUs: 4, Duration: 100}
	s := plainGym(t, "v100=2x4,h100=2x2", env.DefaultOptions(), job, timed("other", 1, 1)).Reset(1).State.Clone()
	succeed(t, s.Apply(startOn(t, s, "v100-0:0 v100-0:1 v100-0:2 v100-0:3")))
	wantNear(t, "the end", runNamed(t, s, "j").End, 100)
	wantNear(t, "the end in a snapshot", runNamed(t, throughJSON(t, s), "j").End, 100)
}

func TestWeightedJCTAndFairness(t *testing.T) {
	first := env.Job{Name: "first", Model: "m", GPUs: 1, Steps: 1000, Weight: 3, Exclusive: true}
	second := env.Job{Name: "second", Submit: 50, Model: "m", GPUs: 1, Steps: 250}
	// JCTs are 100 and 75, which are 1 and 3 times the ideal times.
	result := playOn(t, roundGym(t, env.DefaultOptions(), first, second), "a:0", "a:0")
	wantNear(t, "mean JCT", result.MeanJCT, 87.5)
	wantNear(t, "weighted JCT", result.WeightedJCT, (3*100+75)/4.0)
	wantNear(t, "fairness", result.Fairness, 4*4/(2*(1+9.0)))
	wantNear(t, "the cost", result.Cost, 0.25*(375/325.0-1))
}
