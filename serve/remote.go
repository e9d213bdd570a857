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
	moves      []api.Decision // of the latest answer, still to be made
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
		err = fmt.Errorf("the simulator cannot follow the server: %w", err)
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
	p.moves, p.wait = answer.Reslices, env.Decision{Action: env.Action{Until: answer.Wake}}
	for _, d := range answer.Decisions {
		if d.Action == api.Start {
			p.moves = append(p.moves, d)
		} else if d.Cause == api.Held {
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

// Decide makes the first move that applies: the gym makes forced starts by
// itself, and a job cannot be resliced before it has started.
func (p *remote) Decide(s *env.State) env.Decision {
	p.ask(s)
	for i := 0; i < len(p.moves) && p.err == nil; i++ {
		d := p.moves[i]
		a, err := action(s, &d)
		p.err = err
		if a.Job != nil {
			p.moves = slices.Delete(p.moves, i, i+1)
			return env.Decision{Action: a, Source: d.Source, Confidence: d.Confidence}
		}
	}
	if p.err != nil {
		return env.Decision{Action: env.Action{Kind: env.Start}} // illegal, which ends the episode
	}
	return p.wait
}

// action has no job if the decision's is not waiting, or for a reslice not running.
func action(s *env.State, d *api.Decision) (env.Action, error) {
	on, err := s.Cluster().ParseGPUs(d.On)
	if err != nil || len(on) == 0 {
		return env.Action{}, fmt.Errorf("the server put job %q on %q, which are not GPUs of the cluster", d.Job, d.On)
	}
	a := env.Action{Kind: env.Start, On: on, Share: d.Share}
	if d.Action == api.Reslice {
		for run := range s.Tenants(on[0]) {
			if run.Job.Name == d.Job {
				a.Kind, a.Job = env.Reslice, run.Job
			}
		}
	} else if i := slices.IndexFunc(s.Pending(), func(r *env.Request) bool { return r.Name == d.Job }); i >= 0 {
		a.Job = s.Pending()[i]
	}
	return a, nil
}
