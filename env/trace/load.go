package trace

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/roost/roost/env"
)

// What the generator and the episodes draw, where nothing else is asked for.
const (
	// About four jobs for each GPU of DefaultCluster: a queue needs several to form.
	defaultJobs = 200
	// Either side of a full cluster. Far below, no job waits; far above, most are late under any policy.
	defaultMinLoad, defaultMaxLoad = 0.7, 1.3
	// The share of jobs with a deadline. The rest are there to be made to wait.
	defaultDeadlines = 0.7
	// A drawn deadline is this long after submission: grace, plus a multiple of the ideal time.
	// The grace lets the shortest jobs wait at all. The multiples run from a job that needs
	// the fastest type at once to one that can queue or take a slow type.
	grace                    = 600 // seconds
	minMultiple, maxMultiple = 1.2, 4.0
)

// A timed job is one that the cluster can hold, with its ideal time there.
type timed struct {
	*env.Job
	ideal float64
}

// gpus returns how much of the cluster the job holds.
func (j timed) gpus() float64 { return float64(j.GPUs) * cmp.Or(j.Fraction, 1) }

// gpuTime returns the ideal GPU-seconds of jobs.
func gpuTime(jobs []timed) (seconds float64) {
	for _, job := range jobs {
		seconds += job.ideal * job.gpus()
	}
	return seconds
}

// span returns the seconds from the first submission to the last.
func span(jobs []timed) float64 { return jobs[len(jobs)-1].Submit - jobs[0].Submit }

// capacity returns the cluster's size in ideal GPUs: each type counts by its
// mean speed, over the sample, relative to the fastest type for each job.
func capacity(c *env.Cluster, sample []timed) (gpus float64) {
	const enough = 500 // jobs, for a mean within a few percent; more would only slow a long trace
	n := min(len(sample), enough)
	for i := range n {
		job := sample[i*len(sample)/n]
		for t := range c.Types() {
			gpus += float64(c.TypeGPUs(t)) * job.ideal / c.RunTime(*job.Job, c.TypeName(t))
		}
	}
	return gpus / float64(n)
}

// capacityFor measures capacity on the profile's own table if the jobs count
// steps, so that a load means the same for every such trace. Otherwise the
// table may say nothing of the jobs, and they are the sample.
func capacityFor(c *env.Cluster, jobs []timed) float64 {
	if jobs[0].Steps > 0 {
		if sample := tabulated(c); len(sample) > 0 {
			return capacity(c, sample)
		}
	}
	return capacity(c, jobs)
}

// tabulated returns a job of one step for each model and size that the profile
// gives without predicting and that the cluster can hold, by rising size.
func tabulated(c *env.Cluster) (jobs []timed) {
	models := c.Profile().Models()
	add := func(gpus int) {
		for _, model := range models {
			if c.Profile().Predicted(model, gpus) {
				continue
			}
			job := env.Job{Name: model, Model: model, GPUs: gpus, Steps: 1}
			if ideal, err := c.Ideal(job); err == nil {
				jobs = append(jobs, timed{&job, ideal})
			}
		}
	}
	for _, gpus := range []int{1, 2, 4, 8} {
		add(gpus)
	}
	for gpus := 3; len(jobs) == 0 && gpus <= c.GPUs(); gpus++ {
		add(gpus) // a table of unusual sizes only
	}
	return jobs
}

// stretch makes the jobs start at 0 and arrive so that they offer gpus ideal
// GPUs of work. Each keeps its time from submission to deadline. Jobs that are
// all submitted at once stay so.
func stretch(jobs []timed, gpus float64) {
	first, was, length := jobs[0].Submit, span(jobs), gpuTime(jobs)/gpus
	for _, job := range jobs {
		submit := 0.0
		if was > 0 {
			submit = toMilliseconds((job.Submit - first) / was * length)
		}
		if job.Deadline != 0 {
			job.Deadline = cmp.Or(toMilliseconds(submit+job.Deadline-job.Submit), zeroDeadline)
		}
		job.Submit = submit
	}
}

func drawDeadlines(jobs []timed, share float64, random *rand.Rand) {
	for _, job := range jobs {
		if random.Float64() < share {
			job.Deadline = math.Round(job.Submit + grace + job.ideal*between(minMultiple, maxMultiple, random))
		}
	}
}

func between(low, high float64, random *rand.Rand) float64 { return low + (high-low)*random.Float64() }

func toMilliseconds(seconds float64) float64 { return math.Round(seconds*1e3) / 1e3 }

// tidy rounds a number of steps where that changes little.
func tidy(steps float64) float64 {
	if steps < 100 {
		return steps
	}
	return math.Round(steps)
}

// validate catches times that shifting or stretching has pushed out of range.
func validate(jobs []env.Job) error {
	for i := range jobs {
		if err := jobs[i].Validate(); err != nil {
			return err
		}
	}
	return nil
}

// fitting returns the jobs that the cluster can hold, and words on the rest, if any.
func fitting(t *Trace, c *env.Cluster) (jobs []timed, refused string) {
	jobs = make([]timed, 0, len(t.Jobs))
	for i := range t.Jobs {
		job := &t.Jobs[i]
		if ideal, err := c.Ideal(*job); err == nil {
			jobs = append(jobs, timed{job, ideal})
		} else if refused == "" {
			refused = fmt.Sprintf("that the cluster cannot run, the first at %s: %v", t.Where(job.Name), err)
		}
	}
	if refused != "" {
		refused = plural(len(t.Jobs)-len(jobs), "job") + " " + refused
	}
	return jobs, refused
}

func predicted(job *env.Job, c *env.Cluster) bool {
	return len(job.RunTimes) == 0 && (!c.Profile().Knows(job.Model) || c.Profile().Predicted(job.Model, job.GPUs))
}
