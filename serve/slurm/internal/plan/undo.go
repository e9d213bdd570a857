package plan

import (
	"slices"

	"github.com/roost/roost/serve/slurm/internal/ctl"
)

// An Undoing says how much of Roost's work to undo.
type Undoing int

// Each includes those before it.
const (
	Pins  Undoing = iota // let a released job start on any node
	Holds                // let every job start, until Roost takes it back
	Marks                // for good
)

// Undo returns the changes that free the waiting jobs. It counts those, and the running jobs
// that have a pin, which Slurm does not let go of until they wait again.
func Undo(jobs []*ctl.Job, what Undoing, now int64) (changes []ctl.Change, freed, pinned int) {
	for _, job := range jobs {
		r := &record{Job: job, mark: readMark(job)}
		if r.mark.pins(job) && job.Runs() {
			pinned++
		}
		if r.mark == nil || !job.Waits() {
			continue
		}
		var own []ctl.Change
		switch what {
		case Pins:
			own = r.update(nil, 0)
		case Holds:
			own = r.update(nil, r.unheld(now))
		case Marks:
			own = r.update(r.mark.withOthers(""), r.unheld(now))
		}
		if len(own) > 0 {
			changes, freed = append(changes, own...), freed+max(len(job.Tasks), 1)
		}
	}
	return changes, freed, pinned
}

// ReleasedBy leaves out the jobs that Roost has sent to their nodes after a time.
func ReleasedBy(jobs []*ctl.Job, at int64) []*ctl.Job {
	return slices.DeleteFunc(slices.Clone(jobs), func(job *ctl.Job) bool {
		m := readMark(job)
		return m != nil && m.released > at
	})
}
