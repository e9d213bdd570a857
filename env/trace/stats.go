package trace

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"gonum.org/v1/gonum/stat"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/human"
)

// Loads outside this range leave a scheduler little to decide: below it jobs
// seldom wait, and above it the queue only grows. They only prompt a remark.
const lightLoad, heavyLoad = 0.3, 3.0

// Stats describe a workload on a cluster. Times are in seconds. From Span on,
// they cover the jobs that the cluster can run.
type Stats struct {
	Episodes  int `json:"episodes"`
	Jobs      int `json:"jobs"`
	Deadlines int `json:"deadlines"`
	// Users and Accounts count different names. Limits counts the jobs with a time
	// limit that can be believed, and Starts those with a logged start.
	Users    int `json:"users"`
	Accounts int `json:"accounts"`
	Limits   int `json:"limits"`
	Starts   int `json:"starts"`
	// Sizes counts jobs by their number of GPUs, and Models by model.
	Sizes  map[int]int    `json:"sizes"`
	Models map[string]int `json:"models"`

	// Span is from the first submission to the last, added up over episodes.
	Span float64 `json:"span"`
	// Hopeless counts deadlines that even the ideal time misses.
	Hopeless int `json:"hopeless"`
	// Predicted counts jobs whose model or size the profile lacks.
	Predicted   int     `json:"predicted"`
	MeanIdeal   float64 `json:"mean_ideal"`
	MedianIdeal float64 `json:"median_ideal"`
	P99Ideal    float64 `json:"p99_ideal"`
	// GPUTime is ideal time × GPUs, added up.
	GPUTime float64 `json:"gpu_time"`
	// Capacity is the cluster's GPUs, each type counted by its mean relative speed.
	GPUs     int     `json:"gpus"`
	Capacity float64 `json:"capacity"`
	// Load is GPUTime / (Capacity × Span), or 0 if all jobs come at once.
	Load float64 `json:"load"`
	// Peak is the most GPUs in use if every job started at once and took its ideal time.
	Peak float64 `json:"peak"`
	// Warnings say why comparing policies on this workload may mislead or fail.
	Warnings []string `json:"warnings"`
}

// Describe sums up episodes and their load on a cluster.
func Describe(traces []Trace, c *env.Cluster) Stats {
	s := Stats{Episodes: len(traces), GPUs: c.GPUs(), Sizes: map[int]int{}, Models: map[string]int{}, Warnings: []string{}}
	s.Users = distinct(traces, func(job *env.Job) string { return job.User })
	s.Accounts = distinct(traces, func(job *env.Job) string { return job.Account })
	var all []timed
	mayQueue := false
	for i := range traces {
		s.count(traces[i].Jobs)
		jobs, refused := fitting(&traces[i], c)
		if refused != "" {
			s.Warnings = append(s.Warnings, "the trace has "+refused)
		}
		if len(jobs) == 0 {
			continue
		}
		all, s.Span = append(all, jobs...), s.Span+span(jobs)
		s.Peak = max(s.Peak, peak(jobs, func(job timed) float64 { return job.ideal }))
		mayQueue = mayQueue || s.Peak > float64(s.GPUs) || peak(jobs, func(job timed) float64 { return slowest(job, c) }) > float64(s.GPUs)
	}
	if len(all) == 0 {
		return s
	}
	s.measure(all, c)
	const rescale = "; `roost trace episodes` scales arrivals to a load"
	switch {
	case !mayQueue:
		s.Warnings = append(s.Warnings, fmt.Sprintf("nothing would ever queue for want of GPUs: even at their slowest, the jobs never need all %d at once", s.GPUs)+rescale)
	case s.Load > 0 && s.Load < lightLoad:
		s.Warnings = append(s.Warnings, fmt.Sprintf("at a load of %.2g few jobs would queue", s.Load)+rescale)
	case s.Load > heavyLoad:
		s.Warnings = append(s.Warnings, fmt.Sprintf("at a load of %.1f the queue only grows", s.Load)+rescale)
	}
	return s
}

// distinct counts the different names that jobs have, the empty one aside.
func distinct(traces []Trace, name func(*env.Job) string) int {
	seen := map[string]bool{}
	for _, t := range traces {
		for i := range t.Jobs {
			seen[name(&t.Jobs[i])] = true
		}
	}
	delete(seen, "")
	return len(seen)
}

func (s *Stats) count(jobs []env.Job) {
	s.Jobs += len(jobs)
	s.Limits += countJobs(jobs, (*env.Job).Limited)
	s.Starts += countJobs(jobs, func(job *env.Job) bool { return job.Start != nil })
	for i := range jobs {
		s.Sizes[jobs[i].GPUs]++
		if jobs[i].Model != "" {
			s.Models[jobs[i].Model]++
		}
		if jobs[i].Deadline != 0 {
			s.Deadlines++
		}
	}
}

func (s *Stats) measure(jobs []timed, c *env.Cluster) {
	ideals := make([]float64, len(jobs))
	for i, job := range jobs {
		ideals[i] = job.ideal
		if job.Deadline != 0 && job.Submit+job.ideal > job.Deadline+env.Tolerance {
			s.Hopeless++
		}
		if predicted(job.Job, c) {
			s.Predicted++
		}
	}
	slices.Sort(ideals)
	s.MeanIdeal = stat.Mean(ideals, nil)
	s.MedianIdeal, s.P99Ideal = stat.Quantile(0.5, stat.Empirical, ideals, nil), stat.Quantile(0.99, stat.Empirical, ideals, nil)
	s.GPUTime, s.Capacity = gpuTime(jobs), capacityFor(c, jobs)
	if s.Span > 0 {
		s.Load = s.GPUTime / (s.Capacity * s.Span)
	}
}

func slowest(job timed, c *env.Cluster) (seconds float64) {
	for t := range c.Types() {
		if time := c.RunTime(*job.Job, c.TypeName(t)); !math.IsInf(time, 1) {
			seconds = max(seconds, time)
		}
	}
	return seconds
}

// peak returns the most GPUs that are in use if no job waits.
func peak(jobs []timed, runTime func(timed) float64) (most float64) {
	type change struct{ time, gpus float64 }
	changes := make([]change, 0, 2*len(jobs))
	for _, job := range jobs {
		changes = append(changes, change{job.Submit, job.gpus()}, change{job.Submit + runTime(job), -job.gpus()})
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.gpus, b.gpus)) })
	inUse := 0.0
	for _, c := range changes {
		inUse += c.gpus
		most = max(most, inUse)
	}
	return math.Round(most*1e3) / 1e3 // fractions leave crumbs
}

// String returns the figures as a table for people, without the warnings.
func (s Stats) String() string {
	var sizes []string
	for _, gpus := range slices.Sorted(maps.Keys(s.Sizes)) {
		sizes = append(sizes, fmt.Sprintf("%d: %d", gpus, s.Sizes[gpus]))
	}
	load := fmt.Sprintf("%.3g", s.Load)
	if s.Span == 0 {
		load = "undefined: no time passes between submissions"
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "jobs\t%d in %s, submitted over %s\n", s.Jobs, plural(s.Episodes, "episode"), human.Duration(s.Span))
	fmt.Fprintf(w, "jobs by GPUs\t%s\n", strings.Join(sizes, ", "))
	fmt.Fprintf(w, "models\t%d named; speeds predicted for %s\n", len(s.Models), plural(s.Predicted, "job"))
	fmt.Fprintf(w, "owners\t%s, %s\n", plural(s.Users, "user"), plural(s.Accounts, "account"))
	fmt.Fprintf(w, "time limits\t%d\n", s.Limits)
	fmt.Fprintf(w, "logged starts\t%d\n", s.Starts)
	fmt.Fprintf(w, "deadlines\t%d, of which %d cannot be met\n", s.Deadlines, s.Hopeless)
	fmt.Fprintf(w, "ideal time\tmedian %s, mean %s, p99 %s\n", human.Duration(s.MedianIdeal), human.Duration(s.MeanIdeal), human.Duration(s.P99Ideal))
	fmt.Fprintf(w, "work\t%.1f GPU-hours\n", s.GPUTime/3600)
	fmt.Fprintf(w, "cluster\t%s, equal to %.1f of the fastest type\n", plural(s.GPUs, "GPU"), s.Capacity)
	fmt.Fprintf(w, "load\t%s\n", load)
	fmt.Fprintf(w, "peak demand\t%g GPUs\n", s.Peak)
	_ = w.Flush() // a strings.Builder cannot fail
	return text.String()
}
