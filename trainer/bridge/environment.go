package bridge

import (
	"errors"
	"math"

	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/env"
)

// An environment is one episode in play.
type environment struct {
	gym  *env.Gym
	last env.Step
	// owed is the reward of the reset. Gymnasium has no place for it, so the
	// first step reports it.
	owed float64
	// over is true once the client has been told of the end. An episode without a
	// decision ends in its reset, which Gymnasium cannot say either: it gets one idle step.
	over bool
}

// idle reports whether the observation has only a candidate that stands for nothing:
// the episode ended in its reset, or was truncated with no move left.
func (e *environment) idle() bool {
	if e.last.Terminated {
		return !e.over
	}
	return e.last.Truncated && (!e.over || len(e.last.State.Candidates()) == 0)
}

// stuck returns the gym's reason, once the client knows that an episode was cut off that could never end.
func (e *environment) stuck() string {
	if !e.over || !e.last.Truncated {
		return ""
	}
	_, err := e.gym.Result()
	if reason, named := errors.AsType[*env.JobError](err); named {
		return reason.Error()
	}
	return ""
}

// step wraps the action around the candidates, so that every action is legal.
func (e *environment) step(choice uint32, wait float64, p *packer.Packer) (reward float64, err error) {
	reward, e.owed = e.owed, 0
	if !e.last.Done() {
		state := e.last.State
		candidates := state.Candidates()
		action := state.Action(&candidates[choice%uint32(len(candidates))])
		if action.Kind == env.Wait {
			action.Until = endOfWait(state, wait, p)
		}
		e.last, err = e.gym.Step(action)
		if err != nil {
			return 0, err
		}
		reward += e.last.Reward
	}
	e.over = e.last.Done()
	return reward, nil
}

// endOfWait returns 0 for the next event. If the client names no length, a wait ends when the
// packer's would, so that a client that follows the packer plays as it does.
func endOfWait(state *env.State, seconds float64, p *packer.Packer) float64 {
	switch {
	case seconds == 0:
		return p.Decide(state).Until
	case math.IsInf(seconds, 1):
		return 0
	}
	return state.Now() + seconds
}
