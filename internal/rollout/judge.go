package rollout

import (
	"math"
	"sort"

	"github.com/roost/roost/env"
)

const (
	// The horizon is one mean ideal time away: a later one adds more noise than it tells.
	// Arrivals come in bursts, so it is moved to let between these many in.
	fewestArrivals, mostArrivals = 10, 40
	// branchSteps bounds the work of one branch. An ordinary one places under a hundred jobs,
	// so this matters only where a long queue waits.
	branchSteps = 300
)

// Arrivals returns how many jobs come before the horizon of a gym's decision.
func Arrivals(gym *env.Gym) int {
	s, upcoming := gym.State(), gym.Upcoming()
	upcoming = upcoming[:min(len(upcoming), mostArrivals)]
	horizon := s.Now() + s.MeanIdeal()
	return min(max(sort.Search(len(upcoming), func(i int) bool { return upcoming[i].Submit > horizon }), fewestArrivals), len(upcoming))
}

// A Judge compares decisions under the same luck. It sees the future, so it
// serves to train and to check policies, never to act.
//
// Each branch gets the jobs that arrive before the horizon, and plays them out. If that
// takes too many steps, all the branches are cut at the same simulated time.
type Judge struct {
	// Policy makes the decisions that follow.
	Policy env.Policy
	// Critic prices what a branch leaves to later jobs. As long as it has not been taught, that is nothing.
	Critic Critic
	// Steps counts those simulated so far.
	Steps int64

	branch    env.Gym
	trail     trail
	meter     meter
	far, near []ending
	gains     []float64
}

// An ending is what one branch cost, in jobs, and what it left behind.
type ending struct {
	cost float64
	left legacy
}

// Choices gives the i-th of the actions that are compared. An action need only be valid until the next call.
type Choices func(i int) env.Action

// Gains returns the cost, in jobs, that each of n choices saves against the first.
// The slice is valid until the next call.
func (j *Judge) Gains(gym *env.Gym, n int, choices Choices) []float64 {
	j.far = j.compare(j.far[:0], gym, n, choices, Arrivals(gym), branchSteps)
	j.gains = j.gains[:0]
	for i := range j.far {
		j.gains = append(j.gains, j.Critic.close(&j.far[0])-j.Critic.close(&j.far[i]))
	}
	return j.gains
}

// Teach follows [Judge.Gains], with the same arguments. It plays the choices again, briefly and with
// the horizon at the present, and the critic learns to make up the difference.
func (j *Judge) Teach(gym *env.Gym, n int, choices Choices) {
	j.near = j.compare(j.near[:0], gym, n, choices, 0, branchSteps/4)
	for i := 1; i < n; i++ {
		j.Critic.learn(j.near[i].minus(&j.near[0]), j.far[i].minus(&j.far[0]))
	}
}

func (j *Judge) compare(endings []ending, gym *env.Gym, n int, choices Choices, arrivals, steps int) []ending {
	j.trail.clear()
	j.branch.Watch(j.meter.read)
	cut := math.Inf(1)
	for i := range n {
		j.branch.Branch(gym, arrivals)
		j.meter.begin(gym, arrivals, cut)
		if i > 0 {
			endings = append(endings, j.follow(choices(i), &endings[0], 2*steps, cut))
			continue
		}
		cut = j.lead(choices(i), steps)
		endings = append(endings, j.end())
	}
	return endings
}

// lead plays the first branch, and returns the time at which it was cut, if it was.
func (j *Judge) lead(action env.Action, steps int) (cut float64) {
	s := j.branch.State()
	for ; ; steps-- {
		before := s.Now()
		if j.advance(action) {
			return math.Inf(1)
		}
		if steps <= 0 && s.Now() > before {
			return s.Now()
		}
		if !j.meter.running() {
			j.trail.extend(&j.branch)
		}
		action = j.Policy.Decide(s).Action
	}
}

// follow plays a later branch.
func (j *Judge) follow(action env.Action, first *ending, steps int, cut float64) ending {
	j.trail.rewind()
	for s := j.branch.State(); !j.advance(action) && s.Now() < cut && steps > 0; steps-- {
		if dearer, met := j.trail.meets(&j.branch); met {
			return ending{first.cost + dearer, first.left}
		}
		action = j.Policy.Decide(s).Action
	}
	return j.end()
}

// advance reports whether the branch is played out. Jobs that may be stopped keep it going until the meter has done.
func (j *Judge) advance(action env.Action) (over bool) {
	j.Steps++
	done := step(&j.branch, action)
	j.meter.read(j.branch.State())
	return done || j.branch.Settled() && j.meter.finished()
}

func (j *Judge) end() ending {
	return ending{j.branch.TrueCost(), j.meter.total(j.branch.State())}
}

func (e ending) minus(other *ending) ending {
	e.cost -= other.cost
	for i := range e.left {
		e.left[i] -= other.left[i]
	}
	return e
}
