package trainer

import (
	"context"
	"slices"
	"time"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
)

// calibrationTime is the part of a timed run that is kept for calibration.
func calibrationTime(total time.Duration) time.Duration {
	return max(min(total/5, 6*time.Second), total/25)
}

// calibrate fits the best network's confidence. With no verdicts, it trusts the packer.
func (r *run) calibrate(ctx context.Context) (err error) {
	var verdicts []agent.Verdict
	if !r.FarBehind() {
		verdicts, err = r.judge(ctx)
		if err != nil {
			return err
		}
	}
	low, high := r.last.low, r.last.high
	if r.learner.updates == 0 {
		err = r.survey(low, high)
	}
	r.Checkpoint.Calibration = agent.Calibrate(verdicts, low, high)
	return err
}

// judge collects verdicts on the best network from the validation episodes. A
// run that is short of time, or was interrupted, uses only some of them.
func (r *run) judge(ctx context.Context) ([]agent.Verdict, error) {
	limit := 24 * time.Hour
	if ctx.Err() != nil {
		limit = time.Second
	} else if r.config.Steps == 0 && r.config.Time > 0 {
		limit = calibrationTime(r.config.Time)
	}
	deadline := time.Now().Add(limit)

	// An agent that never falls back shows the network every state that it will meet.
	options := agent.DefaultOptions()
	uncalibrated := *r.Checkpoint
	uncalibrated.Calibration = nil
	options.Checkpoint, options.MinConfidence = &uncalibrated, 0

	verdicts := make([][]agent.Verdict, len(r.valid))
	err := inParallel(context.Background(), len(r.valid), func(i int) error {
		a, err := agent.NewAgent(options)
		if err != nil {
			return err
		}
		gym := r.valid[i]
		policy := shareOf(calibrationVerdicts, r.config.Valid, i).watching(a, gym, &verdicts[i])
		for step := gym.Reset(EpisodeSeed(r.config.Seed, i)); !step.Done() && err == nil; {
			if time.Now().After(deadline) {
				break
			}
			step, err = gym.Step(policy.Decide(step.State).Action)
		}
		return err
	})
	return slices.Concat(verdicts...), err
}

// survey widens the features' ranges to what the network meets on the
// validation episodes, for a run in which no worker has reported any.
func (r *run) survey(low, high []float32) error {
	network := agent.NewNetwork(r.Checkpoint.Net)
	policy := env.PolicyFunc(func(s *env.State) env.Decision {
		rating := network.Rate(s)
		for i, x := range rating.Rows {
			f := i % len(low)
			low[f], high[f] = min(low[f], x), max(high[f], x)
		}
		return env.Decision{Action: s.Action(&s.Candidates()[rating.Best])}
	})
	for i, gym := range r.valid {
		if _, err := gym.Play(policy, EpisodeSeed(r.config.Seed, i)); err != nil {
			return err
		}
	}
	return nil
}
