package trace

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/table"
)

// A Recipe says how Cut makes episodes. The zero value is a good one.
type Recipe struct {
	// Jobs is the length of an episode. Zero counts as 200.
	Jobs int
	// Train, Valid and Test count the episodes, which start at random jobs and may
	// overlap others of their own set. A set with none leaves its part of the trace
	// to the others. If all are zero, each part is cut end to end with no overlap.
	Train, Valid, Test int
	// Each episode's load is drawn from this range. Zeros count as 0.7 and 1.3.
	MinLoad, MaxLoad float64
	// Shortest and Longest clip ideal times, in seconds. Zero does not clip.
	Shortest, Longest float64
	// KnownOnly leaves out the jobs whose speed the profile has to predict.
	KnownOnly bool
	// Deadlines is the share of jobs that get a drawn deadline, in a trace that has
	// none. Zero counts as 0.7, and a negative share draws none.
	Deadlines float64
}

// Episodes are three sets that share no job and no stretch of a trace's time.
type Episodes struct {
	Train, Valid, Test []Trace
	// Notes say what was left out, changed and drawn.
	Notes []string
}

// A set is one of the three, while it is cut.
type set struct {
	name     string
	share    float64 // of each trace's jobs
	count    int
	episodes *[]Trace
	parts    []part
}

func (e *Episodes) sets(r Recipe) []*set {
	return []*set{
		{name: "train", share: 0.70, count: r.Train, episodes: &e.Train},
		{name: "valid", share: 0.15, count: r.Valid, episodes: &e.Valid},
		{name: "test", share: 0.15, count: r.Test, episodes: &e.Test},
	}
}

// A part is consecutive usable jobs of one trace.
type part struct {
	jobs         []timed
	source       *Trace
	capacity     float64
	hasDeadlines bool // the whole trace
}

// Cut makes episodes from long traces: the first 70% of each one's jobs for
// training, the next 15% for validation and the rest for testing. An episode is
// a run of consecutive jobs, its arrivals stretched to a load on the cluster.
// The traces are not changed, and a seed repeats exactly.
func Cut(traces []Trace, c *env.Cluster, r Recipe, seed uint64) (Episodes, error) {
	if err := r.complete(); err != nil {
		return Episodes{}, err
	}
	var e Episodes
	sets := e.sets(r)
	if r.Train+r.Valid+r.Test > 0 {
		sets = slices.DeleteFunc(sets, func(s *set) bool { return s.count == 0 })
	}
	for i := range traces {
		whole, notes := r.usable(&traces[i], c)
		e.Notes = append(e.Notes, notes...)
		divide(whole, sets)
	}
	for i, s := range sets {
		note, err := r.cut(s, rand.New(rand.NewPCG(seed, uint64(i))))
		if err != nil {
			for _, note := range e.Notes {
				err = fmt.Errorf("%w; %s", err, note)
			}
			return Episodes{}, err
		}
		e.Notes = append(e.Notes, note)
	}
	e.Notes = append(e.Notes, fmt.Sprintf("arrivals are stretched to a load drawn from %g to %g, except in an episode whose jobs all come at once", r.MinLoad, r.MaxLoad))
	return e, nil
}

// complete fills in the defaults and checks the rest.
func (r *Recipe) complete() error {
	r.Jobs, r.Deadlines = cmp.Or(r.Jobs, defaultJobs), cmp.Or(r.Deadlines, defaultDeadlines)
	r.MinLoad, r.MaxLoad = cmp.Or(r.MinLoad, defaultMinLoad), cmp.Or(r.MaxLoad, defaultMaxLoad)
	r.Longest = cmp.Or(r.Longest, math.Inf(1))
	switch {
	case r.Jobs < 2:
		return fmt.Errorf("jobs: an episode needs at least 2, not %d", r.Jobs)
	case min(r.Train, r.Valid, r.Test) < 0:
		return errors.New("split: a number of episodes is negative")
	case (float64(r.Train)+float64(r.Valid)+float64(r.Test))*float64(r.Jobs) > table.MaxRows:
		return errors.New("split: the episodes together pass the limit of 10 million jobs")
	case !(r.MinLoad > 0 && r.MinLoad <= r.MaxLoad) || math.IsInf(r.MaxLoad, 1):
		return fmt.Errorf("load: %v to %v is not a rising range of positive numbers", r.MinLoad, r.MaxLoad)
	case !(r.Shortest >= 0 && r.Shortest <= r.Longest):
		return fmt.Errorf("shortest: %v s is not between 0 and the longest, %v s", r.Shortest, r.Longest)
	case !(r.Deadlines <= 1):
		return fmt.Errorf("deadlines: %v is not a share between 0 and 1", r.Deadlines)
	}
	return nil
}

// usable returns the trace's jobs that the recipe keeps.
func (r *Recipe) usable(t *Trace, c *env.Cluster) (whole part, notes []string) {
	note := func(format string, args ...any) { notes = append(notes, t.Name+": "+fmt.Sprintf(format, args...)) }
	jobs, refused := fitting(t, c)
	if refused != "" {
		note("left out %s", refused)
	}
	whole = part{source: t}
	guessed, clipped := 0, 0
	whole.jobs = slices.DeleteFunc(jobs, func(job timed) bool {
		if !predicted(job.Job, c) {
			return false
		}
		guessed++
		return r.KnownOnly
	})
	switch {
	case guessed > 0 && r.KnownOnly:
		note("left out %s whose model or size the profile lacks", plural(guessed, "job"))
	case guessed > 0:
		note("speeds are predicted for %s whose model or size the profile lacks", plural(guessed, "job"))
	}
	if len(whole.jobs) == 0 {
		return whole, notes
	}
	for _, job := range whole.jobs {
		whole.hasDeadlines = whole.hasDeadlines || job.Deadline != 0
		if job.ideal < r.Shortest || job.ideal > r.Longest {
			clipped++
		}
	}
	if clipped > 0 {
		note("clipped the ideal time of %s to between %g and %g s", plural(clipped, "job"), r.Shortest, r.Longest)
	}
	if slices.ContainsFunc(whole.jobs, func(job timed) bool { return job.Start != nil }) {
		note("left out the logged starts, which do not hold once arrivals are stretched")
	}
	if !whole.hasDeadlines && r.Deadlines > 0 {
		note("deadlines are drawn, not real: %.0f%% of jobs are due %d s plus %g to %g times their ideal time after submission",
			100*r.Deadlines, grace, minMultiple, maxMultiple)
	}
	whole.capacity = capacityFor(c, whole.jobs)
	return whole, notes
}

// divide gives each set its part of a trace, in order of time.
func divide(whole part, sets []*set) {
	left := 0.0
	for _, s := range sets {
		left += s.share
	}
	for _, s := range sets {
		rest := whole.jobs
		n := min(int(math.Round(float64(len(rest))*s.share/left)), len(rest))
		// Jobs of one instant stay together, unless that would eat the later sets.
		for end := n; end > 0 && end < n+(len(rest)-n)/4; end++ {
			if rest[end].Submit != rest[end-1].Submit {
				n = end
				break
			}
		}
		p := whole
		p.jobs, whole.jobs, left = rest[:n], rest[n:], left-s.share
		s.parts = append(s.parts, p)
	}
}

// cut fills a set from its parts.
func (r *Recipe) cut(s *set, random *rand.Rand) (note string, err error) {
	size := 0
	for _, p := range s.parts {
		size = max(size, min(len(p.jobs), r.Jobs))
	}
	if size < 2 {
		return "", fmt.Errorf("too few usable jobs to cut into episodes: %d left for the %s set", size, s.name)
	}
	type start struct{ part, job int }
	var starts []start
	step, total := 1, 0
	if s.count == 0 {
		step = size
	}
	for i, p := range s.parts {
		total += len(p.jobs)
		for job := 0; job+size <= len(p.jobs); job += step {
			starts = append(starts, start{i, job})
		}
	}
	count := cmp.Or(s.count, len(starts))
	for i := range count {
		from := starts[i%len(starts)]
		if s.count > 0 {
			from = starts[random.IntN(len(starts))]
		}
		p := s.parts[from.part]
		p.jobs = p.jobs[from.job : from.job+size]
		name := fmt.Sprintf("%0*d", max(3, len(strconv.Itoa(count-1))), i)
		episode := Trace{Name: name, Jobs: r.episode(p, random), path: p.source.path, lines: p.source.lines}
		if err := validate(episode.Jobs); err != nil {
			return "", fmt.Errorf("%s: the recipe takes a job out of range: %w", p.source.Name, err)
		}
		*s.episodes = append(*s.episodes, episode)
	}
	note = fmt.Sprintf("%s: %s of %d jobs", s.name, plural(count, "episode"), size)
	if s.count > 0 {
		note += fmt.Sprintf(", drawn from %d jobs", total)
	} else if total > count*size {
		note += fmt.Sprintf(", with %d left over", total-count*size)
	}
	if size < r.Jobs {
		note += fmt.Sprintf("; the trace is too short for episodes of %d", r.Jobs)
	}
	return note, nil
}

func (r *Recipe) episode(p part, random *rand.Rand) []env.Job {
	jobs, copies := make([]env.Job, len(p.jobs)), make([]timed, len(p.jobs))
	for i, job := range p.jobs {
		jobs[i] = *job.Job
		jobs[i].Start = nil // it came of the log's own arrivals and queue
		copies[i] = timed{&jobs[i], min(max(job.ideal, r.Shortest), r.Longest)}
		if copies[i].ideal != job.ideal {
			rescale(&jobs[i], copies[i].ideal/job.ideal)
			clipLimit(copies[i], copies[i].ideal/job.ideal)
		}
	}
	stretch(copies, between(r.MinLoad, r.MaxLoad, random)*p.capacity)
	if !p.hasDeadlines {
		drawDeadlines(copies, r.Deadlines, random)
	}
	return jobs
}

// rescale multiplies a job's work, and its time to the deadline with it.
func rescale(job *env.Job, factor float64) {
	job.Steps, job.Duration, job.RunTimes = tidy(job.Steps*factor), job.Duration*factor, maps.Clone(job.RunTimes)
	for gpuType := range job.RunTimes {
		job.RunTimes[gpuType] *= factor
	}
	if job.Deadline != 0 {
		job.Deadline = cmp.Or(job.Submit+(job.Deadline-job.Submit)*factor, zeroDeadline)
	}
}

// Save writes each set that has episodes into a folder of its name under dir.
// It refuses a folder that holds files already, since they would pass for episodes.
func (e Episodes) Save(dir string) error {
	sets := slices.DeleteFunc(e.sets(Recipe{}), func(s *set) bool { return len(*s.episodes) == 0 })
	for _, s := range sets {
		if old, _ := os.ReadDir(filepath.Join(dir, s.name)); len(old) > 0 {
			return fmt.Errorf("%s is not empty; remove it, or choose another folder", filepath.Join(dir, s.name))
		}
	}
	for _, s := range sets {
		if err := os.MkdirAll(filepath.Join(dir, s.name), 0o777); err != nil {
			return err
		}
		for _, episode := range *s.episodes {
			file, err := os.Create(filepath.Join(dir, s.name, episode.Name+".csv"))
			if err == nil {
				err = errors.Join(Write(file, episode.Jobs), file.Close())
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
