package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/env"
	"github.com/roost/roost/trainer"
)

// choices are the steps that a client's policy took in each episode of an evaluation.
type choices struct {
	Policy   string `json:"policy"`
	Episodes []struct {
		Actions []uint32 `json:"actions"`
		// Waits has, if any, the seconds of each step's wait: 0 for the packer's, and -1 for no limit.
		Waits []float64 `json:"waits"`
	} `json:"episodes"`
}

// ReadChoices returns contenders that repeat the steps which a client took under [Serve].
// So a policy in any language joins an evaluation, and is scored by the gym and not by itself.
func ReadChoices(in io.Reader, episodes int) (contenders []trainer.Contender, err error) {
	var all []choices
	decoder := json.NewDecoder(in)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&all); err != nil {
		return nil, err
	}
	for _, c := range all {
		if len(c.Episodes) != episodes {
			return nil, fmt.Errorf("%.40q played %d episodes, and the workload has %d", c.Policy, len(c.Episodes), episodes)
		}
		contenders = append(contenders, trainer.Contender{Name: c.Policy, Play: c.play})
	}
	return contenders, nil
}

var errOtherEpisode = errors.New("the actions do not end where the episode does; give gym and eval the same workload")

func (c choices) play(ctx context.Context, gym *env.Gym, episode int, seed uint64) (env.Result, error) {
	actions, waits := c.Episodes[episode].Actions, c.Episodes[episode].Waits
	if len(waits) > 0 && len(waits) != len(actions) {
		return env.Result{}, fmt.Errorf("there are %d waits for %d actions", len(waits), len(actions))
	}
	e, heuristic, decisions := &environment{gym: gym, last: gym.Reset(seed)}, packer.New(), 0
	for i, action := range actions {
		if e.over {
			return env.Result{}, errOtherEpisode
		}
		wait := 0.0
		if len(waits) > 0 {
			wait = waits[i]
		}
		if wait < 0 {
			wait = math.Inf(1)
		}
		if !e.last.Done() {
			decisions++
		}
		if _, err := e.step(action, wait, heuristic); err != nil || ctx.Err() != nil {
			return env.Result{}, errors.Join(err, ctx.Err())
		}
	}
	if !e.last.Done() {
		return env.Result{}, errOtherEpisode
	}
	result, err := gym.Result()
	result.Decisions = decisions
	return result, err
}
