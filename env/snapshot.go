package env

import "slices"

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
// that of the epochs so far. If it gives no work that is estimated, provided that it
// says anything to go by: its Start, Elapsed, owner or Limit. Otherwise none remains.
type RunningJob struct {
	Job
	On []string `json:"on"`
	// Elapsed, if above zero, is the seconds for which the job has worked since it last started. Its work is
	// then the whole of it, and [Restore] works out what remains.
	Elapsed float64 `json:"elapsed,omitempty"`
	// Guarded says that the starvation guard started it.
	Guarded bool `json:"guarded,omitempty"`
	// Share and Used are as [Run.Share] and [State.Used], for sliced jobs.
	Share float64 `json:"share,omitempty"`
	Used  float64 `json:"used,omitempty"`
}

// Snapshot returns the state as plain data.
func (s *State) Snapshot() Snapshot {
	snapshot := Snapshot{
		Now: s.Now(), Nodes: s.running.nodes(),
		Running: make([]RunningJob, 0, s.Active()), Pending: make([]Job, 0, len(s.queue.pending)),
	}
	jobs := slices.Clone(s.queue.pending)
	for run := range s.Running() {
		job := RunningJob{Job: run.Job.scaled(s.Remaining(run) / run.work.Alone), On: s.Cluster().GPUNames(s.AppendGPUs(nil, run))}
		job.Progress.Done = 0
		if run.Job.basis != nil {
			job.Job, job.Elapsed = run.Job.stated(), run.work.Done(s.Now())*run.work.Alone
		}
		job.Accuracy, job.Start, job.Guarded = s.Accuracy(run), new(run.Start), run.guarded
		if job.Sliced {
			job.Share, job.Used = run.Share, s.Used(run)-job.Elapsed
		}
		snapshot.Running, jobs = append(snapshot.Running, job), append(jobs, run.Job)
	}
	for _, job := range s.Cluster().endless {
		snapshot.Nodes, snapshot.Running = s.Cluster().stated, append(snapshot.Running, job.stated)
	}
	for _, r := range s.queue.pending {
		snapshot.Pending = append(snapshot.Pending, r.stated())
	}
	snapshot.History = new(s.past.portable(s.Cluster(), jobs))
	return snapshot
}
