package env

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/roost/roost/env/internal/estimate"
)

// job returns one of the snapshot's jobs, which are numbered with the running first.
func (s *Snapshot) job(i int) *Job {
	if i < len(s.Running) {
		return &s.Running[i].Job
	}
	return &s.Pending[i-len(s.Running)]
}

// blame says where a job is that has a fault in one of its fields.
func (s *Snapshot) blame(i int, err error) error {
	switch {
	case err == nil:
		return nil
	case i < len(s.Running):
		return fmt.Errorf("running[%d].%w", i, err)
	}
	return fmt.Errorf("pending[%d].%w", i-len(s.Running), err)
}

func (s *Snapshot) size() int { return len(s.Running) + len(s.Pending) }

func (s *Snapshot) checkNames() error {
	names := make(map[string]struct{}, s.size())
	for i := range s.size() {
		names[s.job(i).Name] = struct{}{}
		if len(names) == i {
			return s.blame(i, errRepeatedName)
		}
	}
	return nil
}

// requests turns a snapshot's jobs into requests.
func (l *Learner) requests(c *Cluster, snapshot *Snapshot, known []*followed, groups *estimate.Groups) (running, pending []*Request, err error) {
	all := make([]*Request, snapshot.size())
	errs := make([]error, (len(all)+jobsPerTask-1)/jobsPerTask)
	tasks := make([]func(), len(errs))
	for i := range tasks {
		tasks[i] = func() { errs[i] = c.prepareBlock(snapshot, known, all, i*jobsPerTask) }
	}
	l.run(len(all), tasks...)
	if err := cmp.Or(errs...); err != nil {
		return nil, nil, err
	}
	for _, r := range all {
		r.joinGroup(groups)
	}
	return slices.Clip(all[:len(snapshot.Running)]), all[len(snapshot.Running):], nil
}

// prepareBlock makes the requests of one task. They lie side by side, and so are quicker to go through.
func (c *Cluster) prepareBlock(snapshot *Snapshot, known []*followed, all []*Request, from int) (err error) {
	block := make([]Request, min(jobsPerTask, len(all)-from))
	for i := from; i < from+len(block) && err == nil; i++ {
		r := &block[i-from]
		r.Job, all[i] = *snapshot.job(i), r
		known[i].remind(&r.Job)
		if i < len(snapshot.Running) {
			err = snapshot.blame(i, c.prepareRunning(r, &snapshot.Running[i], known[i]))
		} else {
			err = snapshot.blame(i, c.preparePending(r))
		}
	}
	return err
}

func (c *Cluster) prepareRunning(r *Request, placed *RunningJob, known *followed) error {
	r.asPlaced(c, placed, known)
	err := cmp.Or(c.prepareLive(r, placed.Elapsed > 0), inRange("used", placed.Used, 0, MaxTime), inRange("elapsed", placed.Elapsed, 0, MaxTime))
	r.listNeeds(max(placed.PodGPUs, 1))
	return err
}

func (c *Cluster) preparePending(r *Request) error {
	if err := c.prepareLive(r, true); err != nil {
		return err
	}
	r.curve = nil // it has not run, so any accuracy would be of the future
	return c.checkHolds(r, c.installed)
}

// prepareLive is [Cluster.prepare] for a job that may have run. whole says that its work,
// if it gives any, is all of it and not what remains.
func (c *Cluster) prepareLive(r *Request, whole bool) error {
	if r.WorkUnknown || !r.givesWork() {
		r.Progress.Done = cmp.Or(r.Progress.Done, r.Progress.Held)
		return c.prepareUnknown(r)
	}
	err := c.prepare(r)
	switch {
	case err != nil:
	case (whole && r.Progress.Stops == 0 || r.Progress.Done > 0) && r.owned():
		r.learnClaim()
	case r.Progress.Done > 0:
		*r = *r.scaledBy(max(1-r.Progress.Done/r.Ideal, leastLeft))
	}
	return err
}

// asPlaced drops what no longer matters once a job runs, and takes one with no
// work left to be about to end. Pods stay if the job keeps to them, since they
// decide for which type its Duration is stated. A job that may be stopped will be
// placed again, so it keeps its nodes, and is not stopped if it loses its pods.
func (j *Job) asPlaced(c *Cluster, placed *RunningJob, known *followed) {
	if !j.Restart.Allowed() {
		j.Nodes = nil
	}
	if j.PodGPUs > 1 || len(j.PodSizes) > 0 {
		gpus, _ := c.ParseGPUs(placed.On) // running.restore reports the error
		slices.Sort(gpus)
		if !c.inPods(gpus, j.PodGPUs) {
			j.PodGPUs, j.Restart = 0, nil
		}
		if len(j.PodSizes) > 0 && checkPodSizes(j) == nil && !c.dealt(largestFirst(j.PodSizes), gpus) {
			j.PodSizes, j.Restart = nil, nil
		}
	}
	estimated := known != nil && known.Traits != nil && known.Traits.Claim == 0
	if !j.givesWork() && !estimated && j.Start == nil && placed.Elapsed == 0 && !j.owned() && j.Limit == 0 {
		j.Duration, j.Gradients = 1, 0
	}
}
