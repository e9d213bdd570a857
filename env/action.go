package env

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// A Kind says what an action does.
type Kind uint8

// The kinds of action.
const (
	// Wait lets time pass until the next event. It is legal while some job runs.
	Wait Kind = iota
	// Start runs a waiting job on free GPUs, or on exactly the GPUs of the jobs
	// that it is to share with.
	Start
	// Reslice changes the share of a running sliced job.
	Reslice
)

// An Action is one move of a policy. The zero value waits.
type Action struct {
	Kind Kind
	// Job is the job to start or reslice.
	Job *Request
	// On lists the GPUs to start on; for Reslice, the GPU that the job holds.
	On []GPU
	// Share is a sliced job's claim on its GPU, relative to the other tenants':
	// between 1e-9 and 1e9. Zero counts as 1.
	Share float64
	// Until, if it is later than now, ends a Wait then at the latest.
	Until float64
}

// CanWait reports whether waiting is legal: some job runs, so some event is sure to come.
func (s *State) CanWait() bool { return s.Active() > 0 }

// Check says why an action is illegal, or returns nil.
func (s *State) Check(a Action) error {
	switch {
	case a.Kind == Wait && !s.CanWait():
		return errors.New("cannot wait while no job runs")
	case a.Kind == Wait:
		return nil
	case a.Kind != Start && a.Kind != Reslice:
		return fmt.Errorf("unknown kind of action %d", a.Kind)
	case a.Job == nil:
		return errors.New("the action names no job")
	}
	err := s.checkOn(a)
	if err == nil && a.Kind == Start {
		err = s.checkStart(a.Job, s.scratch.checked)
	} else if err == nil && (!a.Job.Sliced || s.tenant(a.On[0], a.Job) == nil) {
		err = errors.New("it is not a sliced job that runs on that GPU")
	}
	if err != nil {
		return fmt.Errorf("job %q: %w", a.Job.Name, err)
	}
	return nil
}

// checkOn checks the GPUs as a list, and leaves them sorted in scratch.checked.
func (s *State) checkOn(a Action) error {
	gpus := reuse(s.scratch.checked, a.On)
	s.scratch.checked = gpus
	slices.Sort(gpus)
	if least, most := a.Job.Sizes(); len(gpus) < least || len(gpus) > most {
		return fmt.Errorf("it does not run on %d GPUs", len(gpus))
	}
	if gpus[0] < 0 || int(gpus[len(gpus)-1]) >= len(s.gpus) {
		return errors.New("the cluster has no such GPU")
	}
	for i := 1; i < len(gpus); i++ {
		if gpus[i] == gpus[i-1] {
			return errors.New("a GPU is named twice")
		}
	}
	return inRange("share", cmp.Or(a.Share, 1), 1e-9, 1e9)
}

func (s *State) checkStart(r *Request, gpus []GPU) error {
	if _, waiting := s.queue.find(r); !waiting {
		return errors.New("it is not waiting")
	}
	if err := r.checkShape(gpus); err != nil {
		return err
	}
	head, err := s.host(gpus)
	if err != nil {
		return err
	}
	if head != nil {
		return s.checkJoin(r, head)
	}
	for _, g := range gpus {
		if err := s.checkGPU(r, g); err != nil {
			return err
		}
	}
	return nil
}

func (r *Request) checkShape(gpus []GPU) error {
	c := r.cluster
	if _, _, mixed := c.shape(gpus); mixed && !r.Mixed {
		return errors.New("its GPUs must be of one type")
	}
	if !c.inPods(gpus, r.PodGPUs) {
		return fmt.Errorf("it takes a multiple of %d GPUs on each node", r.PodGPUs)
	}
	if !finite(r.RunTimeOn(gpus)) {
		return errors.New("it cannot run on these GPUs")
	}
	return nil
}

// inPods reports whether each node has a multiple of pod of the sorted GPUs.
func (c *Cluster) inPods(gpus []GPU, pod int) bool {
	for i := 0; pod > 1 && i < len(gpus); i += pod {
		if pod > len(gpus)-i || c.nodeOf[gpus[i]] != c.nodeOf[gpus[i+pod-1]] {
			return false
		}
	}
	return true
}

// host returns the first tenant of the GPUs, or nil if all are free. Anything
// between the two is an error.
func (s *State) host(gpus []GPU) (*Run, error) {
	slot := s.gpus[gpus[0]].run
	for _, g := range gpus {
		if s.gpus[g].run != slot || slot != none && s.runs[slot].GPUs != len(gpus) {
			return nil, errors.New("its GPUs overlap another job's only in part")
		}
	}
	if slot == none {
		return nil, nil
	}
	return &s.runs[slot], nil
}

func (s *State) tenant(g GPU, r *Request) *Run {
	for run := range s.Tenants(g) {
		if run.Job == r {
			return run
		}
	}
	return nil
}

// Apply checks an action and carries it out. Only a [Gym] has a clock, so here
// a Wait changes nothing. A policy must not apply actions to the state that it
// is shown, only to a [State.Clone].
func (s *State) Apply(a Action) error {
	if err := s.Check(a); err != nil {
		return err
	}
	s.apply(a)
	return nil
}

// apply carries out the action that was checked last.
func (s *State) apply(a Action) {
	gpus, share := s.scratch.checked, cmp.Or(a.Share, 1)
	switch a.Kind {
	case Start:
		s.dequeue(a.Job)
		s.start(a.Job, gpus, share)
	case Reslice:
		s.unbook(gpus[0])
		s.tenant(gpus[0], a.Job).Share = share
		s.book(gpus[0])
	}
}
