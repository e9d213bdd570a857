package env

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/roost/roost/env/internal/estimate"
)

// A Learner is the memory that a live cluster's snapshots lack. It learns run times
// from the jobs that leave them, as the gym does from those that end, and knows
// how long each job has run, which the guard started, and the [Progress] of those that
// were stopped. Its size is bounded, but for the jobs of the last snapshot. It is not
// safe for concurrent use.
type Learner struct {
	// Workers, if not nil, runs tasks on as many goroutines as it likes, and returns when all
	// are done. A large snapshot is then restored sooner, with the same result.
	Workers func(tasks ...func())

	memory  estimate.Memory
	jobs    map[string]*followed // by name
	ages    map[string]int       // the IDs of the last look, if a job of it gave a restart time; not saved
	now     float64              // of the last look
	history History              // as that left it
	unsaved map[string]func() []byte
	pass    int // counts the times that it has gone through a cluster's jobs
	met     int // how many of the jobs this pass has met
}

// The saved form is a set of small values. Its version is in their keys.
const (
	groupKey = "1/group/"
	jobKey   = "1/job/"
)

// NewLearner returns one that knows what was saved from [Learner.Changes], which may be nothing.
func NewLearner(saved map[string][]byte) (*Learner, error) {
	l := &Learner{jobs: map[string]*followed{}, now: math.Inf(-1), unsaved: map[string]func() []byte{}}
	for key, value := range saved {
		var err error
		if name, isJob := strings.CutPrefix(key, jobKey); isJob {
			job := new(followed)
			err = json.Unmarshal(value, job)
			l.jobs[name], l.now = job, max(l.now, job.Since)
		} else if strings.HasPrefix(key, groupKey) {
			err = l.memory.Load(value)
		} else {
			err = fmt.Errorf("%.40q is of a later version; upgrade Roost", key)
		}
		if err != nil {
			return nil, fmt.Errorf("learned run times: %w", err)
		}
	}
	l.memory.Changed = func(key estimate.Key) {
		l.unsaved[fmt.Sprintf("%s%016x", groupKey, key)] = func() []byte { return l.memory.Save(key) }
	}
	return l, nil
}

// Changes returns the values to save that have changed since the last call. A nil
// value deletes its key.
func (l *Learner) Changes() map[string][]byte {
	changes := make(map[string][]byte, len(l.unsaved))
	for key, value := range l.unsaved {
		changes[key] = value()
	}
	clear(l.unsaved)
	return changes
}

// set follows a job, or with nil forgets it.
func (l *Learner) set(name string, job *followed) {
	l.unsaved[jobKey+name] = func() (text []byte) {
		if job != nil {
			text, _ = json.Marshal(job) // its numbers are finite
		}
		return text
	}
	if old := l.jobs[name]; old != nil && old.pass == l.pass {
		l.met--
	}
	if job == nil {
		delete(l.jobs, name)
	} else {
		l.jobs[name], job.pass, l.met = job, l.pass, l.met+1
	}
}

func (l *Learner) beginPass() { l.pass, l.met = l.pass+1, 0 }

// recall returns what is known of a job, which this pass has then met, or nil. A clock that was put back shows other jobs.
func (l *Learner) recall(job *Job, now float64) *followed {
	if known := l.jobs[job.Name]; known != nil && known.Submit == job.Submit && now >= l.now {
		if known.pass != l.pass {
			known.pass, l.met = l.pass, l.met+1
		}
		return known
	}
	return nil
}

// unmet returns the sorted names of the followed jobs that this pass has not met.
func (l *Learner) unmet() (names []string) {
	for name, job := range l.jobs {
		if l.met+len(names) == len(l.jobs) {
			break
		}
		if job.pass != l.pass {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Study learns from jobs that ended before the learner began to watch, as a log of the
// cluster has them. It returns how many it could use.
func (l *Learner) Study(c *Cluster, jobs []Job) int {
	var ended []ending
	for _, job := range jobs {
		if r, err := c.request(&job); err == nil && job.Outcome != "running" {
			ended = append(ended, ending{job.Name, new(job.traits()), r.Ideal})
		}
	}
	learnEnds(&l.memory, ended)
	return len(ended)
}

// A Departure says how a job left a cluster.
type Departure struct {
	At float64
	// Withdrawn is true if it failed or was deleted. That shows how long such jobs
	// hold GPUs, but not how good its estimate was.
	Withdrawn bool
	// Unfinished is true if it had work left, as at the end of a log. That shows only
	// that such jobs run for longer.
	Unfinished bool
}

// learn takes note of the followed jobs that [Learner.recognise] did not meet, and
// returns the snapshot's history as they leave it.
func (l *Learner) learn(snapshot *Snapshot, departures map[string]Departure) *History {
	var ended, unfinished []ending
	history, untold := snapshot.History, l.continues(snapshot.History)
	if untold {
		history = new(*history)
	}
	for _, name := range l.unmet() {
		job := l.jobs[name]
		l.set(name, nil)
		how, told := departures[name]
		if !told {
			how.At = snapshot.Now
		}
		how.Unfinished = how.Unfinished || job.Waits
		seconds := job.ran(how.At)
		if snapshot.Now < l.now || seconds == 0 {
			continue
		}
		switch {
		case job.Traits == nil:
		case how.Unfinished:
			unfinished = append(unfinished, ending{name, job.Traits, seconds})
		default:
			ended = append(ended, ending{name, job.Traits, seconds})
		}
		if untold && job.Estimate > 0 && !how.Withdrawn && !how.Unfinished {
			history.Ended(workRatio(seconds, job.Estimate))
			history.LastEnd = max(history.LastEnd, how.At)
		}
	}
	learnEnds(&l.memory, ended)
	learnUnfinished(&l.memory, unfinished)
	l.now = snapshot.Now
	return history
}

// continues reports whether a history is the one that the last look left. One that
// differs comes from a source that keeps its own, as the gym does in a replay, and
// has been told of its ends there.
func (l *Learner) continues(h *History) bool {
	last := &l.history
	return h != nil && h.Jobs == last.Jobs && h.Typical == last.Typical && h.LastEnd == last.LastEnd && h.EstimateError == last.EstimateError
}

func workRatio(work, estimate float64) float64 {
	const least = 1 // second: clusters report whole seconds, so a ratio of less is noise
	if math.Abs(work-estimate) <= Tolerance {
		return 1 // exactly, as policies tell estimates that are never wrong from the rest
	}
	return max(work, least) / max(estimate, least)
}

// An ending is a job to learn from.
type ending struct {
	name    string
	traits  *estimate.Traits
	seconds float64
}

// inOrder sorts the jobs that left at one instant, so that the gym and a server learn alike.
func inOrder(left []ending) []ending {
	slices.SortFunc(left, func(a, b ending) int {
		return cmp.Or(cmp.Compare(a.traits.Submit, b.traits.Submit), strings.Compare(a.name, b.name))
	})
	return left
}

func learnEnds(memory *estimate.Memory, ended []ending) {
	for _, e := range inOrder(ended) {
		memory.Learn(*e.traits, e.seconds)
	}
}

// learnUnfinished follows [learnEnds], for the jobs that left with work to do.
func learnUnfinished(memory *estimate.Memory, unfinished []ending) {
	for _, e := range inOrder(unfinished) {
		memory.LearnAtLeast(*e.traits, e.seconds)
	}
}
