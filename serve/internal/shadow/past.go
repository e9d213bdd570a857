// Package shadow replays the jobs that a server has seen under Roost, in the gym, and sets the
// result beside what really happened. It does no I/O, and knows nothing of back ends.
//
// Where the truth is not known, it assumes the worst for Roost. Policies see no run time, and a
// job that has not really ended never ends in the replay either.
package shadow

import (
	"slices"

	"github.com/roost/roost/env"
)

// Window is the furthest that a replay reaches back, in seconds. A week has every kind of day.
const Window = 7 * 86400

// A Past is what a server has seen. It lacks no job that waited or ran between From and To.
type Past struct {
	From, To float64
	Machines []Machine
	Jobs     []Job
}

// A Machine is a node, with the times at which it could not be used.
type Machine struct {
	env.Node
	// Outages are in order, and lie between the Past's From and To.
	Outages []env.Outage
}

// A Job is one that was seen, and what became of it.
type Job struct {
	// Spec has the nodes that it may use and, if it has left, its real run time.
	Spec env.Job
	// Ready is when it could first have started, which is later than its submission if it was blocked.
	Ready float64
	// Start is its first, and End when it left. Each is +Inf if that has not happened.
	Start, End float64
	// Held is for how long it has had GPUs, and On are the latest of those.
	Held float64
	On   []string
	// Blocked says that it still may not start, and Completed that it ran to its end.
	Blocked, Completed bool
}

// Latest narrows the past to a time in which at most so many jobs became ready.
func (p Past) Latest(most int) Past {
	if len(p.Jobs) > most {
		ready := make([]float64, len(p.Jobs))
		for i := range p.Jobs {
			ready[i] = p.Jobs[i].Ready
		}
		slices.Sort(ready)
		p.From = min(max(p.From, ready[len(ready)-most]), p.To)
	}
	p.Jobs = slices.DeleteFunc(slices.Clone(p.Jobs), func(j Job) bool { return j.End <= p.From })
	return p
}
