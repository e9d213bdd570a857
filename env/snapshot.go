package env

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/roost/roost/env/profile"
)

// A Snapshot is a whole [State] as plain data: the body of a request to a server.
type Snapshot struct {
	Now     float64      `json:"now"`
	Nodes   []Node       `json:"nodes"`
	Running []RunningJob `json:"running"`
	Pending []Job        `json:"pending"`
	// History is optional. Jobs that it has not counted are added to it; without
	// it, all of the snapshot's jobs are.
	History *History `json:"history,omitempty"`
}

// A RunningJob is a job with GPUs. Its work is what remains, and its Accuracy
// that of the epochs so far.
type RunningJob struct {
	Job
	On []string `json:"on"`
	// Elapsed, if above zero, is the seconds for which the job has run. Its work is
	// then the whole of it, and [Restore] works out what remains.
	Elapsed float64 `json:"elapsed,omitempty"`
	// Share and Used are as [Run.Share] and [State.Used], for sliced jobs.
	Share float64 `json:"share,omitempty"`
	Used  float64 `json:"used,omitempty"`
}

// Snapshot returns the state as plain data.
func (s *State) Snapshot() Snapshot {
	snapshot := Snapshot{
		Now: s.Now(), Nodes: s.Cluster().nodes,
		Running: make([]RunningJob, 0, s.Active()), Pending: make([]Job, 0, len(s.queue.pending)),
	}
	jobs := slices.Clone(s.queue.pending)
	for run := range s.Running() {
		job := RunningJob{Job: run.Job.scaled(s.Remaining(run) / run.work.Alone), On: s.Cluster().GPUNames(s.AppendGPUs(nil, run))}
		job.Accuracy = s.Accuracy(run)
		if job.Sliced {
			job.Share, job.Used = run.Share, s.Used(run)
		}
		snapshot.Running, jobs = append(snapshot.Running, job), append(jobs, run.Job)
	}
	for _, r := range s.queue.pending {
		snapshot.Pending = append(snapshot.Pending, r.Job)
	}
	snapshot.History = new(s.past.portable(s.Cluster(), jobs))
	return snapshot
}

// Restore builds the state that a snapshot describes. A nil profile stands for
// the built-in catalogue. An error names the field, as in "pending[2].gpus: …".
func Restore(snapshot Snapshot, speeds *profile.Profile, rules Rules) (*State, error) {
	if err := cmp.Or(rules.validate(), inRange("now", snapshot.Now, -MaxTime, MaxTime)); err != nil {
		return nil, err
	}
	c, err := NewCluster(snapshot.Nodes, speeds)
	if err != nil {
		return nil, err
	}
	running, pending, err := c.snapshotRequests(&snapshot)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(pending, bySubmit)
	requests := slices.Concat(pending, running)
	c.classify(requests)
	s := new(State)
	s.reset(c, rules, snapshot.Now)
	if err := s.past.restore(snapshot.History, c, requests); err != nil {
		return nil, err
	}
	for i, r := range running {
		if err := s.running.restore(r, &snapshot.Running[i]); err != nil {
			return nil, fmt.Errorf("running[%d].on: %w", i, err)
		}
	}
	for _, r := range pending {
		s.queue.add(r, s.Now())
	}
	s.running.renewEstimates()
	s.review()
	return s, nil
}

func (c *Cluster) snapshotRequests(snapshot *Snapshot) (running, pending []*Request, err error) {
	names := make(map[string]bool, len(snapshot.Running)+len(snapshot.Pending))
	request := func(job Job) (*Request, error) {
		if names[job.Name] {
			return nil, errRepeatedName
		}
		names[job.Name] = true
		return c.request(job)
	}
	for i := range snapshot.Running {
		job := &snapshot.Running[i]
		r, err := request(job.asPlaced(c))
		if err := cmp.Or(err, inRange("used", job.Used, 0, MaxTime), inRange("elapsed", job.Elapsed, 0, MaxTime)); err != nil {
			return nil, nil, fmt.Errorf("running[%d].%w", i, err)
		}
		r.listNeeds(max(job.PodGPUs, 1))
		running = append(running, r)
	}
	for i, job := range snapshot.Pending {
		r, err := request(job)
		if err == nil {
			err = c.checkHolds(r, false)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("pending[%d].%w", i, err)
		}
		r.curve = nil // it has not run, so any accuracy would be of the future
		pending = append(pending, r)
	}
	return running, pending, nil
}

// asPlaced drops what no longer matters once a job runs, and takes one with no
// work left to be about to end. Pods stay if the job keeps to them, since they
// decide for which type its Duration is stated.
func (j *RunningJob) asPlaced(c *Cluster) Job {
	job := j.Job
	job.Nodes = nil
	gpus, _ := c.ParseGPUs(j.On) // running.restore reports the error
	slices.Sort(gpus)
	if !c.inPods(gpus, job.PodGPUs) {
		job.PodGPUs = 0
	}
	if job.Steps == 0 && job.Duration == 0 && len(job.RunTimes) == 0 {
		job.Duration, job.Gradients = 1, 0
	}
	return job
}

// restore is more lenient than Check, since a snapshot reports what is, not
// what Roost would have done.
func (u *running) restore(r *Request, job *RunningJob) error {
	gpus, err := u.cluster.ParseGPUs(job.On)
	if err != nil {
		return err
	}
	if err := cmp.Or(admission{u}.checkList(r, gpus), checkShare(job.Share)); err != nil {
		return err
	}
	gpus = u.checked
	if err := r.checkShape(gpus); err != nil {
		return err
	}
	head, err := admission{u}.host(gpus)
	if err != nil {
		return err
	}
	if head != nil {
		alike := head.Job.Sliced == r.Sliced && head.Job.fractional() == r.fractional()
		pair := !r.Sliced && !r.fractional()
		if !alike || pair && head.next != none || r.fractional() && roundFraction(u.occupancy(head).fraction+r.Fraction) > 1 {
			return errors.New("the GPUs are overbooked")
		}
	}
	u.start(r, gpus, cmp.Or(job.Share, 1), job.Elapsed).usedBefore = job.Used
	return nil
}
