package env_test

import (
	"math"
	"testing"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

func weighing(o env.Objective) (options env.Options) {
	options.SetObjective(o)
	return options
}

var firstCandidate = env.PolicyFunc(func(s *env.State) env.Decision { return env.Decision{Action: s.Action(&s.Candidates()[0])} })

func TestEachTermIsAsDefined(t *testing.T) {
	// On one GPU of 300 W, a runs from 0 to 100, and the two halves together from 100 to 105.
	a, b, c := timed("a", 1, 100), timed("b", 1, 5), timed("c", 1, 5)
	a.Exclusive, b.Fraction, c.Fraction, b.Deadline, b.Weight = true, 0.5, 0.5, 45, 2
	weights := env.Objective{Deadlines: 2, JCT: 3, Slowdown: 5, Tardiness: 7, Energy: 11}
	result, err := plainGym(t, "v100=1x1", weighing(weights), a, b, c).Play(firstCandidate, 1)
	if err != nil {
		t.Fatal(err)
	}
	for name, figures := range map[string][2]float64{
		"deadlines": {result.Terms.Deadlines, 2.0 / 4},
		"JCT":       {result.Terms.JCT, 415.0/115 - 1},
		"slowdown":  {result.Terms.Slowdown, (1+3*10.5)/4 - 1},
		"tardiness": {result.Terms.Tardiness, 120.0 / 115},
		"joules":    {result.Energy, 105 * 300},
		"energy":    {result.Terms.Energy, 0},
		"cost":      {result.Cost, 1 + 3*300.0/115 + 5*7.125 + 7*120.0/115},
	} {
		if math.Abs(figures[0]-figures[1]) > 1e-9 {
			t.Errorf("%s is %v, not %v", name, figures[0], figures[1])
		}
	}
}

func TestRewardsAddUpForEveryKindOfJob(t *testing.T) {
	for _, name := range trace.Scenarios() {
		cluster, jobs, err := trace.Scenario(name, 1)
		if err != nil {
			t.Fatal(err)
		}
		options := weighing(env.Objective{JCT: 1, Slowdown: 1, Tardiness: 1, Energy: 1})
		options.HiddenRunTimes = true
		gym, err := env.NewGym(cluster, jobs[:min(len(jobs), 60)], options)
		if err != nil {
			t.Fatal(err)
		}
		if result, err := gym.Play(reckless(1), 1); err != nil || math.Abs(gym.Cost()/result.Cost-1) > 1e-6 {
			t.Errorf("%s: the rewards reported %v of a cost of %v (%v)", name, gym.Cost(), result.Cost, err)
		}
	}
}

func TestACostThatIsAlwaysZeroIsKnown(t *testing.T) {
	plain := timed("a", 1, 100)
	plain.Exclusive = true
	due := plain
	due.Deadline = 50
	for _, c := range []struct {
		weights env.Objective
		cluster string
		job     env.Job
		want    bool
	}{
		{env.Objective{Deadlines: 1, Tardiness: 1}, "v100=1x2", plain, true},
		{env.Objective{Deadlines: 1}, "v100=1x2", due, false},
		{env.Objective{Tardiness: 1}, "v100=1x2", due, false},
		{env.Objective{Slowdown: 1}, "v100=1x2", plain, false},
		{env.Objective{Energy: 1}, "v100=2x2", due, true},
		{env.Objective{Energy: 1}, "v100=1x2,t4=1x2", plain, false},
	} {
		if got := plainGym(t, c.cluster, weighing(c.weights), c.job).Indifferent(); got != c.want {
			t.Errorf("%+v on %s with deadline %v: got %v", c.weights, c.cluster, c.job.Deadline, got)
		}
	}
	for weights, want := range map[env.Objective]string{{}: "all the weights", {JCT: 1, Energy: -1}: "energy-weight", {Deadlines: -2}: "deadline-weight"} {
		_, err := gymOn("v100=1x1", weighing(weights), plain)
		wantError(t, err, want)
	}
}
