package rollout

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/roost/roost/agent/classic"
	"github.com/roost/roost/env"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// oneGPU returns a gym at its first decision.
func oneGPU(jobs []env.Job) *env.Gym {
	gym := must(env.NewGym(must(env.NewCluster(must(env.ParseCluster("v100=1x1")), nil)), jobs, env.DefaultOptions()))
	gym.Reset(1)
	return gym
}

func starting(gym *env.Gym, names ...string) Choices {
	return func(i int) env.Action {
		s := gym.State()
		for _, r := range s.Pending() {
			if r.Name == names[i] {
				return env.Action{Kind: env.Start, Job: r, On: s.Place(r, 0, 1)}
			}
		}
		panic(names[i] + " does not wait")
	}
}

func TestGainsAreInJobs(t *testing.T) {
	gym := oneGPU([]env.Job{{Name: "long", GPUs: 1, Duration: 300}, {Name: "short", GPUs: 1, Duration: 100, Deadline: 150}})
	judge := Judge{Policy: classic.FIFO()}
	// One deadline, and 200 s of waiting, which is one mean ideal time.
	if gain := judge.Gains(gym, 2, starting(gym, "long", "short"))[1]; math.Abs(gain-1.25) > 1e-9 {
		t.Errorf("the short job first gains %v", gain)
	}
}

func TestBranchesAreCutAtOneTimeAndClosedByTheCritic(t *testing.T) {
	jobs := []env.Job{{Name: "long", GPUs: 1, Duration: 1000}}
	for i := range 4 * branchSteps {
		jobs = append(jobs, env.Job{Name: fmt.Sprint(i), GPUs: 1, Duration: 10})
	}
	gym, judge := oneGPU(jobs), Judge{Policy: classic.SJF()}
	uncorrected := judge.Gains(gym, 2, starting(gym, "0", "long"))[1]
	// By the cut, the long job has taken the place of 100 short ones.
	more := judge.far[1].left[waiting] - judge.far[0].left[waiting]
	if more != 99 {
		t.Fatalf("the second branch leaves %v more jobs waiting", more)
	}
	judge.Critic.prices[waiting] = 0.5
	if gain := judge.Gains(gym, 2, starting(gym, "0", "long"))[1]; math.Abs(gain-(uncorrected-more/2)) > 1e-6 {
		t.Errorf("the gain is %v with the critic, and %v without", gain, uncorrected)
	}
}

func TestALegacyCountsTheJobsBeyondTheHorizon(t *testing.T) {
	jobs := []env.Job{{Name: "a", GPUs: 1, Duration: 100}, {Name: "b", GPUs: 1, Duration: 100}, {Name: "soon", Submit: 150, GPUs: 1, Duration: 1}, {Name: "late", Submit: 250, GPUs: 1, Duration: 1}}
	gym, judge := oneGPU(jobs), Judge{Policy: classic.FIFO()}
	left := judge.compare(nil, gym, 1, starting(gym, "a"), 0, branchSteps)[0].left
	if math.Abs(left[busy]-1) > 1e-6 || left[blocked] != 1 || left[waiting] != 0 {
		t.Errorf("one later job finds the GPU taken, but the legacy is %v", left)
	}
}

func TestTheCriticFindsPricesUnderNoise(t *testing.T) {
	var critic Critic
	random, want := rand.New(rand.NewPCG(1, 1)), legacy{busy: 0.3, waiting: 0.8}
	for range 40_000 {
		var near, far ending
		far.cost = random.NormFloat64()
		for _, term := range []int{busy, blocked, waiting} {
			near.left[term] = random.NormFloat64()
			far.left[term] = near.left[term] / 2 // half of it is still there at the horizon
			far.cost += want[term] * (near.left[term] - discount*far.left[term])
		}
		critic.learn(near, far)
	}
	for term, price := range critic.prices {
		if math.Abs(price-want[term]) > 0.05 {
			t.Errorf("price %d is %.3f, not %v", term, price, want[term])
		}
	}
}
