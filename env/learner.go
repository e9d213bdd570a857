package env

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/roost/roost/env/internal/estimate"
)

// A Learner is the memory that a live cluster's snapshots lack. It learns run times
// from the jobs that leave them, as the gym does from those that end, and knows
// how long each job has run and which the guard started. Its size is bounded, but
// for the running jobs. It is not safe for concurrent use.
type Learner struct {
	memory  estimate.Memory
	running map[string]*followed // by name
	now     float64              // of the last look
	history History              // as that left it
	unsaved map[string]func() []byte
}

// A followed job is one that ran at the last look.
type followed struct {
	Submit  float64          `json:"submit"`
	Start   float64          `json:"start"`
	Guarded bool             `json:"guarded,omitempty"`
	Traits  *estimate.Traits `json:"traits,omitempty"` // nil if its run time is not learned
	// Estimate is the ideal time with which it started; 0 if that was not seen.
	Estimate float64 `json:"estimate,omitempty"`
	// It had run for Ran at Since, and after Pause seconds goes on at Speed; both are in its ideal time.
	Ran   float64 `json:"ran"`
	Since float64 `json:"since"`
	Speed float64 `json:"speed"`
	Pause float64 `json:"pause,omitempty"`
}

func (f *followed) ran(now float64) float64 {
	seconds := now - f.Since // below 0 for a job that left before the last look
	return max(f.Ran+f.Speed*(seconds-min(max(seconds, 0), f.Pause)), 0)
}

// The saved form is a set of small values. Its version is in their keys.
const (
	groupKey = "1/group/"
	jobKey   = "1/job/"
)

// NewLearner returns one that knows what was saved from [Learner.Changes], which may be nothing.
func NewLearner(saved map[string][]byte) (*Learner, error) {
	l := &Learner{running: map[string]*followed{}, now: math.Inf(-1), unsaved: map[string]func() []byte{}}
	for key, value := range saved {
		var err error
		if name, isJob := strings.CutPrefix(key, jobKey); isJob {
			job := new(followed)
			err = json.Unmarshal(value, job)
			l.running[name], l.now = job, max(l.now, job.Since)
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

// set follows a job, or with nil forgets it. Only those that decisions depend on are saved.
func (l *Learner) set(name string, job *followed) {
	if old := l.running[name]; old.matters() || job.matters() {
		l.unsaved[jobKey+name] = func() (text []byte) {
			if job.matters() {
				text, _ = json.Marshal(job) // its numbers are finite
			}
			return text
		}
	}
	if job == nil {
		delete(l.running, name)
	} else {
		l.running[name] = job
	}
}

func (f *followed) matters() bool { return f != nil && (f.Traits != nil || f.Guarded) }

// recall returns what is known of a job, or nil. A clock that was put back shows other jobs.
func (l *Learner) recall(job *Job, now float64) *followed {
	if known := l.running[job.Name]; known != nil && known.Submit == job.Submit && now >= l.now {
		return known
	}
	return nil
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

// learn takes note of the followed jobs that the snapshot lacks, and returns its
// history as they leave it.
func (l *Learner) learn(snapshot *Snapshot, departures map[string]Departure) *History {
	gone := maps.Clone(l.running)
	stays := func(job *Job) {
		if l.recall(job, snapshot.Now) != nil {
			delete(gone, job.Name)
		}
	}
	for i := range snapshot.Running {
		stays(&snapshot.Running[i].Job)
	}
	for i := range snapshot.Pending {
		stays(&snapshot.Pending[i])
	}
	var ended, unfinished []ending
	history, untold := snapshot.History, l.continues(snapshot.History)
	if untold {
		history = new(*history)
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		job := gone[name]
		l.set(name, nil)
		how, told := departures[name]
		if !told {
			how.At = snapshot.Now
		}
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

// Follow takes note of the jobs that really run: s is a restored state, with the
// decisions that are carried out.
func (l *Learner) Follow(s *State) {
	now, idle := s.Now(), maps.Clone(l.running)
	l.history = s.past.History
	for run := range s.Running() {
		r := run.Job
		known := l.recall(&r.Job, now)
		job := &followed{Submit: r.Submit, Start: run.Start, Guarded: run.guarded, Ran: run.ran(now), Since: now, Speed: run.Pace(), Pause: run.work.Pause(now)}
		if r.basis != nil {
			job.Traits = &r.basis.traits
		}
		switch {
		case known != nil && known.Start == job.Start:
			job.Traits, job.Estimate, job.Ran = cmp.Or(known.Traits, job.Traits), known.Estimate, known.ran(now)
		case !run.partial:
			job.Estimate = r.Progress.Done + r.Ideal
		case known != nil: // it started later than was decided, and now gives only the work that remains
			job.Traits, job.Estimate, job.Ran = known.Traits, known.Estimate, job.Speed*(now-job.Start)
		}
		delete(idle, r.Name)
		const drift = 1e-9 // less is rounding, and not worth a write
		if known == nil || known.Start != job.Start || math.Abs(known.Speed-job.Speed) > drift {
			l.set(r.Name, job)
		}
	}
	for name := range idle {
		l.set(name, nil)
	}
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
