package env

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// This file has who may be stopped and what follows; displace.go has which stops are offered.

// StoppableFrom returns the time from which a running job may be stopped: +Inf if it
// has no restart time, or the starvation guard started it. So that nothing thrashes, a
// job is safe in the instant of its start, and after a restart until it has worked for
// as long as that took.
func (r *Run) StoppableFrom() float64 { return r.safeUntil }

func safeUntil(r *Request, start float64, guarded bool) float64 {
	if !r.Restart.Allowed() || guarded {
		return math.Inf(1)
	}
	return start + max(2*r.pause, Tolerance)
}

// Stoppable returns how many running jobs may be stopped, now or later.
func (s *State) Stoppable() int { return s.running.stoppable }

// WorkPerEnd returns the ideal time that a job, whose run is nil if it waits, should take for
// each end. That is the time that it has left, unless it gave no run time and may be stopped:
// if many like it end early, it is worth a try however long the rest run.
func (s *State) WorkPerEnd(r *Request, run *Run) float64 {
	belief, left := &r.belief, r.Ideal
	if run != nil {
		belief, left = &run.belief, s.Left(run)
	}
	if r.Guessed() && r.Restart.Allowed() {
		return belief.PerEnd * r.basis.traits.Scale()
	}
	return left
}

// runOf returns a job's run, or nil.
func (u *running) runOf(r *Request) *Run {
	for i := range u.runs {
		if run := &u.runs[i]; run.Job == r && u.find(run.first, r) == run {
			return run
		}
	}
	return nil
}

// mayMove reports whether a running job may take GPUs now, without passing the
// waiting jobs of a higher rank.
func (s *State) mayMove(r *Request) bool {
	return !s.turn.divided || s.running.standings.standing(r) >= s.turn.current
}

// stage checks an action's stops, and returns what is left running after them. That
// is a copy, so an action that fails changes nothing.
func (s *State) stage(a Action) (*running, error) {
	if s.staged == nil {
		s.staged = new(running)
	}
	u, standings := s.staged, s.running.standings
	u.copyFrom(&s.running)
	for _, r := range a.Stops {
		if r == nil {
			return nil, errors.New("a stop names no job")
		}
		run := u.runOf(r)
		var err error
		switch {
		case run == nil:
			err = errors.New("it is not running")
		case !r.Restart.Allowed():
			err = errors.New("it gives no restart time")
		case run.guarded:
			err = errors.New("the starvation guard started it")
		case run.safeUntil > s.Now():
			err = errors.New("it has only just started")
		case a.Job != nil && standings.standing(r) > standings.standing(a.Job):
			err = errors.New("it goes first, by priority or fair share")
		}
		if err != nil {
			return nil, fmt.Errorf("cannot stop %q, as %w", r.Name, err)
		}
		u.standings.release(r, run.GPUs)
		u.remove(run)
	}
	return u, nil
}

// checkStop is for an action that starts nothing.
func (s *State) checkStop(a Action) error {
	if len(a.Stops) == 0 {
		return errors.New("the action names no job to stop")
	}
	_, err := s.stage(a)
	return err
}

// checkStartAfterStops takes the action's GPUs sorted in running.checked.
func (s *State) checkStartAfterStops(a Action) error {
	u, err := s.stage(a)
	if err != nil {
		return err
	}
	r := a.Job
	if slices.Contains(a.Stops, r) {
		if !s.mayMove(r) {
			return errors.New("it is not its turn")
		}
		run := s.running.runOf(r)
		r = run.stopped(s.Now(), run.work.Done(s.Now()))
	} else if err := s.checkTurn(r); err != nil {
		return err
	}
	return admission{u}.check(r, s.running.checked)
}

// stop takes a job off its GPUs with so many units of this stretch's work, and returns it as it waits.
func (s *State) stop(run *Run, kept float64) *Request {
	r := run.stopped(s.Now(), kept)
	s.running.remove(run)
	s.queue.add(r, s.Now())
	return r
}

// applyStops carries out the stops of an action that was checked, and returns its job as it is after them.
func (s *State) applyStops(a Action) *Request {
	job := a.Job
	for _, r := range a.Stops {
		run := s.running.runOf(r)
		if waiting := s.stop(run, run.work.Done(s.Now())); r == a.Job {
			job = waiting
		}
	}
	s.reopen()
	return job
}
