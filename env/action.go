package env

import (
	"cmp"
	"errors"
	"fmt"
)

// A Kind says what an action does.
type Kind uint8

// The kinds of action.
const (
	// Wait lets time pass until the next event. It is legal while some job runs.
	Wait Kind = iota
	// Start runs a waiting job on free GPUs, or on exactly the GPUs of the jobs
	// that it is to share with. Any [Action.Stops] come first, so it also moves a job,
	// or starts one in place of others.
	Start
	// Reslice changes the share of a running sliced job.
	Reslice
	// Pass gives the turn to the waiting jobs that come next by priority and fair share. A
	// policy need not know of it: while such jobs wait, [State.Next] and [Gym.Step] take
	// a Wait to mean this.
	Pass
	// Stop only stops jobs. Each keeps its work, and waits again at its old age.
	Stop
)

// An Action is one move of a policy. The zero value waits.
type Action struct {
	Kind Kind
	// Job is the job to start or reslice. A Stop may name the job that it benefits.
	Job *Request
	// Stops are running jobs to stop, for a Start or a Stop. Job is among them if it
	// moves. Either all of an action happens, or none of it.
	Stops []*Request
	// On lists the GPUs to start on; for Reslice, the GPU that the job holds.
	On []GPU
	// Share is a sliced job's claim on its GPU, relative to the other tenants':
	// between 1e-9 and 1e9. Zero counts as 1.
	Share float64
	// Until, if it is later than now, ends a Wait then at the latest.
	Until float64
}

// CanWait reports whether waiting is legal: some job runs, so some event is sure to
// come. Under fair share it is not while that would let a job that fits be passed.
func (s *State) CanWait() bool {
	return s.Active() > 0 && (!s.turn.owed || s.Candidates()[len(s.Candidates())-1].Job == nil)
}

// Check says why an action is illegal, or returns nil.
func (s *State) Check(a Action) error {
	switch {
	case a.Kind == Stop:
		return s.checkStop(a)
	case len(a.Stops) > 0 && a.Kind != Start:
		return errors.New("only a start or a stop can stop jobs")
	case a.Kind == Wait || a.Kind == Pass:
		return s.checkWait(a.Kind)
	case a.Kind != Start && a.Kind != Reslice:
		return fmt.Errorf("unknown kind of action %d", a.Kind)
	case a.Job == nil:
		return errors.New("the action names no job")
	}
	if err := s.checkMove(a); err != nil {
		return fmt.Errorf("job %q: %w", a.Job.Name, err)
	}
	return nil
}

func (s *State) checkWait(kind Kind) error {
	switch {
	case kind == Pass && !s.turn.more:
		return errors.New("cannot pass, as no turn follows")
	case s.CanWait() || kind == Pass && len(s.Candidates()) == 0:
		return nil
	case s.Active() > 0:
		return errors.New("cannot wait while a job fits whose account is below its share")
	}
	return errors.New("cannot wait while no job runs")
}

// checkMove leaves the action's GPUs sorted in running.checked.
func (s *State) checkMove(a Action) error {
	rules := admission{&s.running}
	if err := cmp.Or(rules.checkList(a.Job, a.On), checkShare(a.Share)); err != nil {
		return err
	}
	if a.Kind == Reslice {
		if !a.Job.Sliced || s.running.find(a.On[0], a.Job) == nil {
			return errors.New("it is not a sliced job that runs on that GPU")
		}
		return nil
	}
	if len(a.Stops) > 0 {
		return s.checkStartAfterStops(a)
	}
	if err := s.checkTurn(a.Job); err != nil {
		return err
	}
	return rules.check(a.Job, s.running.checked)
}

func (s *State) checkTurn(r *Request) error {
	if _, inTurn := s.inTurn().find(r); inTurn {
		return nil
	}
	if _, waiting := s.queue.find(r); waiting {
		return errors.New("it is not its turn")
	}
	return errors.New("it is not waiting")
}

func checkShare(share float64) error { return inRange("share", cmp.Or(share, 1), 1e-9, 1e9) }

// Apply checks an action and carries it out. Only a [Gym] has a clock, so here
// a Wait changes nothing. A policy must not apply actions to the state that it
// is shown, only to a [State.Clone].
func (s *State) Apply(a Action) error {
	if err := s.Check(a); err != nil || a.Kind == Wait {
		return err
	}
	s.apply(a)
	return nil
}

// apply carries out the action that was checked last. It returns the run that it
// started or changed, if any.
func (s *State) apply(a Action) (run *Run) {
	gpus, share := s.running.checked, cmp.Or(a.Share, 1)
	guarded := a.Job == s.guard.start.Job && len(a.Stops) == 0
	if len(a.Stops) > 0 {
		a.Job = s.applyStops(a)
	}
	switch a.Kind {
	case Start:
		s.queue.remove(a.Job, s.Now())
		run = s.running.start(a.Job, gpus, share, s.Now(), guarded)
		if len(a.Stops) == 0 && s.turn.goesOnWithout(a.Job, &s.running) {
			s.reviewWithinTurn()
			return run
		}
	case Reslice:
		run = s.running.find(gpus[0], a.Job)
		s.running.reslice(run, share)
	case Pass:
		s.turn.pass(&s.running, s.wake(a))
		s.guard.pass()
	}
	s.review()
	return run
}

// wake returns when a wait must end though no job has come or gone; 0 for never.
func (s *State) wake(wait Action) float64 {
	at := s.turn.wake
	if wait.Until > s.Now() {
		at = earliest(at, wait.Until)
	}
	if overdue := s.guard.nextOverdue(s); finite(overdue) {
		at = earliest(at, overdue)
	}
	return at
}

// waitAsMeant makes a Wait a Pass while a turn is still to come, and has either
// end when the guard or an earlier turn needs it to.
func (s *State) waitAsMeant(a Action) Action {
	if a.Kind != Wait {
		return a
	}
	a.Until = s.wake(a)
	if s.turn.more {
		a.Kind = Pass
	}
	return a
}
