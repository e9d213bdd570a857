package shadow

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/classic"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/decide"
)

// A Player is a policy to replay the past under.
type Player struct {
	Policy     string
	Options    agent.Options
	Checkpoint *api.Checkpoint   // nil if the policy has no network
	New        func() env.Policy // nil for a built-in one
}

// Build returns a fresh policy.
func (p *Player) Build() (env.Policy, error) {
	if p.New != nil {
		return p.New(), nil
	}
	return agent.New(p.Policy, p.Options)
}

// A Setup is how a server schedules.
type Setup struct {
	Profile   *profile.Profile
	Rules     env.Rules
	Roost     Player
	Candidate *Player // may be nil
}

// Replay plays the past under each player. It stops soon after ctx ends.
func Replay(ctx context.Context, past Past, s Setup) (_ *api.Replay, err error) {
	defer func() {
		if value := recover(); value != nil { // a server must outlive a policy's fault here too
			err = fmt.Errorf("the replay panicked (%.200v)", value)
		}
	}()
	e, err := newEpisode(ctx, &past, s.Profile, s.Rules)
	if err != nil {
		return nil, err
	}
	sides := []side{{fates: e.actual()}}
	for _, player := range []*Player{&s.Roost, s.Candidate} {
		if player == nil {
			continue
		}
		fates, err := e.play(ctx, player)
		if err != nil {
			return nil, err
		}
		sides = append(sides, side{player.Checkpoint, fates})
	}
	return e.compare(sides), nil
}

// A fate is what became of a job by the end of the past.
type fate struct {
	end  float64 // later than that if it had not left
	held float64
}

func (e *episode) actual() []fate {
	fates := make([]fate, len(e.Jobs))
	for i := range e.Jobs {
		fates[i] = fate{e.Jobs[i].End, e.Jobs[i].Held}
	}
	return fates
}

// play returns the fates of the jobs, by index.
func (e *episode) play(ctx context.Context, player *Player) ([]fate, error) {
	if len(e.compared) == 0 {
		return nil, nil
	}
	policy, err := player.Build()
	if err != nil {
		return nil, err
	}
	if p, ok := policy.(interface{ GiveUpWith(context.Context) }); ok && player.New != nil {
		p.GiveUpWith(ctx)
	}
	afterwards := classic.FIFO() // the gym runs to the end, though nothing after To counts
	result, err := e.gym.Play(env.PolicyFunc(func(s *env.State) env.Decision {
		if ctx.Err() != nil {
			return env.Decision{Action: env.Action{Kind: env.Start}} // illegal, which ends the episode
		}
		if start, found := e.pinnedStart(s); found {
			return env.Decision{Action: start}
		}
		if s.Now() > e.To {
			return afterwards.Decide(s)
		}
		return policy.Decide(s)
	}), 1)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), decide.FaultOf(policy), err)
	}
	fates := make([]fate, len(e.Jobs))
	for _, stretch := range result.Schedule {
		f := &fates[indexOf(stretch.Job.Name)]
		f.end, f.held = stretch.End, f.held+max(min(stretch.End, e.To)-stretch.Start, 0)
	}
	return fates, nil
}

// pinnedStart starts a job on the GPUs that it really had, if those are to be had.
func (e *episode) pinnedStart(s *env.State) (env.Action, bool) {
	for _, r := range s.Pending() {
		if r.Priority != math.MaxInt32 || e.pinned[r.Name] == nil {
			continue
		}
		if start := (env.Action{Kind: env.Start, Job: r, On: e.pinned[r.Name]}); s.Check(start) == nil {
			return start, true
		}
	}
	return env.Action{}, false
}
