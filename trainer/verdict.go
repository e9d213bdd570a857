package trainer

import (
	"context"
	"fmt"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/backfill"
	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/internal/schedule"
)

// A Verdict is how the trained agent did on [Config.Unseen].
type Verdict struct {
	Cost   float64
	Rivals []Rival
}

// A Rival is a policy that the trained agent was set against.
type Rival struct {
	// Name is "start" for the agent of [Config.Init], "shipped" for the shipped one if there
	// was none, or else a policy's.
	Name string
	Cost float64
	// Ours is the trained agent's cost minus the rival's. Its interval is from the weeks
	// of the jobs or, where those are too few, from eighths of them.
	Ours Difference
}

// verdict returns nil if the context ends first.
func (r *run) verdict(ctx context.Context) (*Verdict, error) {
	type player struct {
		name, policy string
		checkpoint   *checkpoints.Checkpoint
	}
	players := []player{{"", "agent", r.Checkpoint}, {"start", "agent", r.config.Init}, {packer.Name, packer.Name, nil}, {backfill.Name, backfill.Name, nil}}
	if r.config.Init == nil {
		players[1].name = "shipped"
	}
	outcomes := make([]outcome, len(players))
	err := inParallel(ctx, len(players), func(i int) error {
		e, options := *r.config.Unseen, agent.DefaultOptions()
		e.Options, options.Checkpoint = e.optionsFor(players[i].policy), players[i].checkpoint
		gym, err := e.Gym()
		if err == nil {
			outcomes[i], err = play(ctx, gym, hindsight{}, players[i].policy, options, r.config.Seed)
		}
		return err
	})
	if ctx.Err() != nil {
		return nil, nil //nolint:nilerr // an interrupted run has succeeded
	} else if err != nil {
		return nil, fmt.Errorf("training is complete, but there is no verdict: %w", err)
	}
	v, objective := &Verdict{Cost: outcomes[0].Cost}, r.config.Unseen.Options.Objective()
	for i := 1; i < len(players); i++ {
		d := costDifference(outcomes[:1], outcomes[i:i+1], objective)
		if d.Interval == nil {
			ours, theirs := schedule.Jobs(outcomes[0].Schedule), schedule.Jobs(outcomes[i].Schedule)
			d.Interval = around(d.Mean, serialHalfWidth(partsBy(func(i int) float64 { return float64(8 * i / len(ours)) }, ours, theirs, objective)))
		}
		v.Rivals = append(v.Rivals, Rival{players[i].name, outcomes[i].Cost, d})
	}
	return v, nil
}
