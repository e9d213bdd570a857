package env

import (
	"cmp"
	"math"
)

// Progress is what a job did before it was last stopped, or lost its node.
type Progress struct {
	// Stops is how many stretches on GPUs it has behind it.
	Stops int `json:"stops"`
	// Held is the seconds for which those lasted. The rest of its time was its wait.
	Held float64 `json:"held,omitempty"`
	// Done is the work that it has kept, in seconds of its ideal time. In a snapshot, a
	// job that states this gives the whole of its work, and one that does not gives what
	// remains. For a job that gives no work, zero counts as Held.
	Done float64 `json:"done,omitempty"`
}

func checkProgress(j *Job) error {
	p := &j.Progress
	return cmp.Or(
		inRange("progress.stops", float64(p.Stops), 0, math.MaxInt32),
		inRange("progress.held", p.Held, 0, MaxTime), inRange("progress.done", p.Done, 0, MaxTime))
}

// Waited returns for how long a waiting job has held no GPUs, in all, by a time.
func (r *Request) Waited(now float64) float64 { return now - r.waitingSince() }

func (r *Request) waitingSince() float64 { return r.Submit + r.Progress.Held }

// Pause returns for how long the job holds its GPUs, when it starts, before its work
// goes on: its restart time if it has run before. No run time of a Request includes it.
func (r *Request) Pause() float64 { return r.pause }

func (r *Request) setProgress(p Progress) {
	r.Progress, r.pause = p, 0
	if p.Stops > 0 && r.Restart.Allowed() {
		r.pause = float64(*r.Restart)
	}
}

// leastLeft is the least that remains of a job that has not ended, as a share of its estimate.
const leastLeft = 1e-9

// stopped returns the job as it waits again, having kept so many units of this stretch's work.
func (r *Run) stopped(now, kept float64) *Request {
	job := r.Job
	p := Progress{Stops: job.Progress.Stops + 1, Held: job.Progress.Held + now - r.Start, Done: job.Progress.Done + kept*job.Ideal}
	if job.basis != nil {
		p.Done = max(p.Done, leastLeft) // a snapshot could not tell 0 from a figure that is left out
		return job.believingAfter(r.belief, p)
	}
	job = job.scaledBy(max(r.work.Total-kept, leastLeft))
	job.setProgress(p)
	return job
}

// Left returns the ideal time that a running job is expected still to need.
func (s *State) Left(r *Run) float64 { return r.left(s.Now()) * r.Job.Ideal }

// Done returns the ideal time that a running job has behind it, in all its stretches.
func (s *State) Done(r *Run) float64 { return r.ran(s.Now()) }

// left is in units of the estimate with which the stretch began.
func (r *Run) left(now float64) float64 { return max(r.work.Total-r.work.Done(now), leastLeft) }

// earlier is the work of the job's earlier stretches, in the same units.
func (r *Run) earlier() float64 { return r.Job.Progress.Done / r.Job.Ideal }

// Pace returns a running job's speed as a share of its ideal speed, once any restart is over.
func (r *Run) Pace() float64 { return r.work.Speed() * r.Job.Ideal / r.work.Alone }
