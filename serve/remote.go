package serve

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
)

// remote is the policy that plays a server's answers back, a move at a time.
type remote struct {
	ctx   context.Context
	speed float64 // as in [Replay]
	send  func(context.Context, *api.Request) (*api.Answer, error)
	err   error // the first, after which nothing more is sent

	gym        *env.Gym
	simulation string // names this run to the server
	asked      instant
	moves      []move // of the latest answer, still to be made
	wait       env.Decision
	origin     float64   // the time of the first snapshot
	began      time.Time // and when it was sent
}

// An instant differs from the one before in its time, or in a job come or gone.
type instant struct {
	now            float64
	jobs, arrivals int
}

func (p *remote) play(gym *env.Gym, seed uint64) (env.Result, error) {
	p.gym, p.simulation = gym, rand.Text()
	gym.Watch(p.ask)
	defer gym.Watch(nil)
	result, err := gym.Play(p, seed)
	if err == nil {
		p.ask(gym.State()) // so that the server sees the last job end
	} else {
		err = fmt.Errorf("the simulator cannot follow the server: %w; give both the same --profile, --max-wait, --guard-share, --fair-share and --accounts", err)
	}
	return result, cmp.Or(p.err, err)
}

// ask sends the state, unless the latest answer was for this instant.
func (p *remote) ask(s *env.State) {
	now := instant{s.Now(), s.Active() + len(s.Pending()) + s.Backlog().Others, s.History().Jobs}
	if p.err != nil || now == p.asked {
		return
	}
	p.asked = now
	request := api.Request{Snapshot: s.Snapshot(), Unfinished: p.gym.Unfinished(), Simulation: p.simulation}
	if p.speed == 0 {
		request.TimeLimit = new(0.0)
	} else {
		p.pace(s.Now())
	}
	answer, err := p.send(p.ctx, &request)
	if err != nil {
		p.err = err
		return
	}
	p.moves, p.wait = movesOf(answer), env.Decision{Action: env.Action{Until: answer.Wake}}
	for _, d := range answer.Decisions {
		if d.Cause == api.Held {
			p.wait.Source, p.wait.Confidence = d.Source, d.Confidence
		}
	}
}

// pace sleeps until a simulated time is due.
func (p *remote) pace(now float64) {
	if p.began.IsZero() {
		p.origin, p.began = now, time.Now()
	}
	const longest = 1e9 // seconds that a time.Duration is sure to hold
	due := p.began.Add(time.Duration(min((now-p.origin)/p.speed, longest) * float64(time.Second)))
	select {
	case <-time.After(time.Until(due)):
	case <-p.ctx.Done():
	}
}

// Decide makes the first move that applies: the gym makes forced starts by itself, and a
// job cannot be resliced before it has started. Nothing passes a stop, nor does that
// pass a start, since each may need the other.
func (p *remote) Decide(s *env.State) env.Decision {
	p.ask(s)
	laterTurn := s.Check(env.Action{Kind: env.Pass}) == nil
	behind := false // a start whose turn has not come
	for i := 0; i < len(p.moves) && p.err == nil; i++ {
		m := p.moves[i]
		a, applies, err := m.action(s)
		p.err = err
		if len(m.stops) > 0 && laterTurn && (behind || s.Check(a) != nil) {
			break
		}
		if applies {
			p.moves = slices.Delete(p.moves, i, i+1)
			return env.Decision{Action: a, Source: m.Source, Confidence: m.Confidence}
		}
		behind = behind || m.Action == api.Start && runOf(s, m.Job) == nil
	}
	if p.err != nil {
		return env.Decision{Action: env.Action{Kind: env.Start}} // illegal, which ends the episode
	}
	return p.wait
}
