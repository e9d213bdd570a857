package schedule

import (
	"cmp"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/cost"
)

// A Job is all the stretches for which one job held GPUs.
type Job struct {
	// Request is the job as it truly was.
	*env.Request
	// Stretches are in order of time. There is at least one.
	Stretches []env.Entry
	// End is that of the last stretch, and Wait all the seconds from the
	// submission until then for which the job held no GPUs.
	End, Wait float64
}

// JCT is the job's completion time, from its submission.
func (j *Job) JCT() float64 { return j.End - j.Submit }

// Stops counts the stretches that a policy ended.
func (j *Job) Stops() (stops int) {
	for _, e := range j.Stretches[:len(j.Stretches)-1] {
		if !e.Failed {
			stops++
		}
	}
	return stops
}

// GPUTime is the GPU-seconds that the job held. It is 0 if its stretches name no GPUs.
func (j *Job) GPUTime() (seconds float64) {
	for _, e := range j.Stretches {
		seconds += (e.End - e.Start) * float64(len(e.On)) * cmp.Or(j.Fraction, 1)
	}
	return seconds
}

// Fared returns what the cost counts of the job.
func (j *Job) Fared() cost.Job {
	fared := cost.Job{
		Weight: j.Weight, Ideal: j.Ideal, IdealEnergy: j.IdealEnergy(),
		JCT: j.JCT(), BoundedSlowdown: j.BoundedSlowdown(j.End), Tardiness: j.Tardiness(j.End),
	}
	for _, e := range j.Stretches {
		fared.Energy += e.Energy
	}
	return fared
}

// Jobs folds the entries of a schedule, which are ordered by job and then by time.
func Jobs(entries []env.Entry) (jobs []Job) {
	for i, e := range entries {
		if i == 0 || e.Job.ID != entries[i-1].Job.ID {
			jobs = append(jobs, Job{Request: e.Job, End: e.Job.Submit})
		}
		j := &jobs[len(jobs)-1]
		j.Stretches = entries[i-len(j.Stretches) : i+1]
		j.Wait, j.End = j.Wait+e.Start-j.End, e.End
	}
	return jobs
}

// The classes of size double as requests do, up to two usual nodes. Larger jobs are too few for that.
var (
	sizeBounds = []int{1, 2, 4, 8, 16, 64}
	sizeNames  = []string{"1 GPU", "2 GPUs", "3 to 4 GPUs", "5 to 8 GPUs", "9 to 16 GPUs", "17 to 64 GPUs", "over 64 GPUs"}
)

// SizeClass sorts jobs by the GPUs that they ask for. Larger jobs have a higher rank.
func SizeClass(job *env.Request) (rank int, name string) {
	rank, _ = slices.BinarySearch(sizeBounds, job.GPUs)
	return rank, sizeNames[rank]
}
