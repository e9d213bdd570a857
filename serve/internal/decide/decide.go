// Package decide settles one instant with a policy, within a time limit, and
// explains the outcome job by job.
package decide

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
)

// A Decider is safe for concurrent use.
type Decider struct {
	// Name is the source of decisions that state none.
	Name string
	// Build returns a fresh policy, since policies keep memory between calls.
	Build func() (env.Policy, error)
	// Failed is told whenever the packer has to take over, and why.
	Failed func(err error)

	overrunning atomic.Int32 // policies still at work on an instant that was answered without them
}

// The failures that are no fault in a policy.
var (
	ErrTimeLimit = errors.New("the time limit ran out")
	ErrBusy      = errors.New("the policy is still busy with earlier requests")
)

// A Panic is a policy's, recovered.
type Panic struct {
	Value any
	Stack []byte
}

func (p *Panic) Error() string { return fmt.Sprintf("the policy panicked (%.200v)", p.Value) }

// A move is a decision that no longer points into a state's scratch memory.
type move struct {
	env.Decision
	rated   []api.Alternative // best first
	waits   []waiting         // of a pass, for the jobs whose turn it ends
	stopped []stretch         // those that its stops end
	without stretch           // what its job could expect without them
}

// in returns the action for another copy of the state. There, a job that was stopped
// since the copy was made is another request.
func (m *move) in(s *env.State) env.Action {
	a := m.Action
	if a.Job == nil || a.Kind == env.Stop || slices.Contains(a.Stops, a.Job) {
		return a
	}
	if i, waits := slices.BinarySearchFunc(s.Pending(), a.Job.ID, func(r *env.Request, id int) int { return r.ID - id }); waits {
		a.Job = s.Pending()[i]
	} else if run := tenant(s, a.On[0], a.Job.ID); run != nil {
		a.Job = run.Job
	}
	return a
}

// Decide asks the policy until it waits. If the policy passes the limit (zero
// for none), panics or breaks a rule, its moves so far stand and the packer makes
// the rest. The state is not changed. Only the end of ctx is an error.
func (d *Decider) Decide(ctx context.Context, s *env.State, limit time.Duration) (*api.Answer, error) {
	after := s.Clone()
	moves, failure := d.attempt(ctx, after, limit)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if failure != nil {
		d.Failed(failure)
		after = s.Clone() // the policy may still be using the first
		for _, m := range moves {
			if err := after.Apply(m.in(after)); err != nil { // the policy changed the state that it was shown
				after, moves = s.Clone(), nil
				break
			}
		}
		if err := decideAll(ctx, after, standIn(failure), func(m *move) { moves = append(moves, m) }); err != nil {
			return nil, err
		}
	}
	return explain(after, moves), nil
}

// attempt runs the policy on a goroutine of its own, since not every policy can be
// told to give up. After a failure, the moves do not include a wait.
func (d *Decider) attempt(ctx context.Context, s *env.State, limit time.Duration) ([]*move, error) {
	if limit > 0 {
		if int(d.overrunning.Load()) >= runtime.GOMAXPROCS(0) {
			return nil, ErrBusy
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	var mu sync.Mutex
	var moves []*move
	done := make(chan error, 1)
	go func() {
		done <- d.run(ctx, s, func(m *move) {
			mu.Lock()
			defer mu.Unlock()
			moves = append(moves, m)
		})
	}()
	select {
	case err := <-done:
		if !errors.Is(err, context.DeadlineExceeded) {
			return moves, err
		}
	case <-ctx.Done():
		d.overrunning.Add(1)
		go func() {
			<-done
			d.overrunning.Add(-1)
		}()
	}
	mu.Lock()
	defer mu.Unlock()
	made := slices.DeleteFunc(slices.Clone(moves), func(m *move) bool { return m.Kind == env.Wait })
	return made, fmt.Errorf("%w after %v", ErrTimeLimit, limit)
}

func (d *Decider) run(ctx context.Context, s *env.State, made func(*move)) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &Panic{value, debug.Stack()}
		}
	}()
	policy, err := d.Build()
	if err != nil {
		return err
	}
	if p, ok := policy.(interface{ GiveUpWith(context.Context) }); ok {
		p.GiveUpWith(ctx)
	}
	err = decideAll(ctx, s, env.PolicyFunc(func(s *env.State) env.Decision {
		decision := policy.Decide(s)
		if decision.Source == "" {
			decision.Source = d.Name
		}
		if decision.Source != env.SourceNetwork && decision.Source != env.SourceFallback {
			decision.Confidence = 1
		} else if math.IsNaN(decision.Confidence) {
			decision.Confidence = 0
		}
		return decision
	}), made)
	return cmp.Or(FaultOf(policy), err)
}

// FaultOf returns a policy's own account of an illegal action, if it has a method Err that gives one.
func FaultOf(policy env.Policy) error {
	if p, ok := policy.(interface{ Err() error }); ok {
		return p.Err()
	}
	return nil
}

func standIn(failure error) env.Policy {
	p, note := packer.New(), "the packer decided, as "+failure.Error()
	return env.PolicyFunc(func(s *env.State) env.Decision {
		decision := p.Decide(s)
		decision.Source, decision.Note = env.SourceFallback, note
		return decision
	})
}

// movesPerJob stops a policy that reslices for ever. One that works needs a few moves for each job.
const movesPerJob = 64

// decideAll applies decisions until one waits, and reports each.
func decideAll(ctx context.Context, s *env.State, p env.Policy, made func(*move)) error {
	for range movesPerJob * (1 + s.Active() + len(s.Pending()) + s.Backlog().Others) {
		decision := s.Next(p)
		if err := ctx.Err(); err != nil { // a policy that has given up may answer anything
			return err
		}
		decision.On, decision.Stops = slices.Clone(decision.On), slices.Clone(decision.Stops)
		// An idle cluster on which nothing can start has no legal move at all.
		if stuck := decision.Kind == env.Wait && len(s.Candidates()) == 0; !stuck {
			if err := s.Check(decision.Action); err != nil {
				return fmt.Errorf("the policy chose an illegal action (%w)", err)
			}
		}
		m := &move{Decision: decision, rated: alternatives(s, &decision)}
		m.Scores = nil
		if m.Kind == env.Pass {
			m.waits = explainWaits(s, m)
		}
		m.noteStops(s)
		made(m)
		if m.Kind == env.Wait {
			return nil
		}
		if err := s.Apply(m.Action); err != nil {
			return err
		}
	}
	return errors.New("the policy never came to wait")
}
