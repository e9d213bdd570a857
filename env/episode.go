package env

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/roost/roost/env/internal/estimate"
)

// Options configure a gym. Start from [DefaultOptions].
type Options struct {
	Rules
	// EstimateError shows policies each job's work times exp(EstimateError × a
	// standard normal). It is between 0, for true estimates, and 5.
	EstimateError float64
	// MaxSteps truncates an episode after this many steps. Zero means never.
	MaxSteps int
}

// DefaultOptions returns those of the benchmark: true estimates, and no guard.
func DefaultOptions() Options { return Options{Rules: Rules{JCTWeight: DefaultJCTWeight}} }

// A JobError says which job a gym refused.
type JobError struct {
	Job string
	Err error
}

func (e *JobError) Error() string { return fmt.Sprintf("job %q: %v", e.Job, e.Err) }
func (e *JobError) Unwrap() error { return e.Err }

// An episode is the part of a gym that never changes.
type episode struct {
	cluster   *Cluster
	options   Options
	jobs      []*Request // as they truly are, by ID
	submits   []float64  // by ID
	exact     []float64  // all ones: the truth when estimates are right
	costScale books      // the sums of weights, and of weighted ideal times
}

// NewGym checks the jobs against the cluster and returns a gym that is ready
// for [Gym.Reset]. A job that is invalid, repeats a name, or that no set of
// nodes can hold, gets a [*JobError].
func NewGym(c *Cluster, jobs []Job, options Options) (*Gym, error) {
	if err := cmp.Or(
		options.validate(),
		inRange("estimate-error", options.EstimateError, 0, 5),
		inRange("max-steps", float64(options.MaxSteps), 0, math.MaxInt),
	); err != nil {
		return nil, err
	}
	if len(jobs) == 0 {
		return nil, errors.New("there are no jobs")
	}
	e := &episode{cluster: c, options: options, exact: slices.Repeat([]float64{1}, len(jobs))}
	names := make(map[string]bool, len(jobs))
	for _, job := range jobs {
		r, err := c.request(job)
		if err == nil {
			err = c.checkHolds(r, true)
		}
		if err == nil && names[job.Name] {
			err = errRepeatedName
		}
		if err != nil {
			return nil, &JobError{job.Name, err}
		}
		names[job.Name] = true
		if len(r.curve) > 0 {
			r.epoch = 1 / float64(len(r.curve))
		}
		e.jobs = append(e.jobs, r)
		e.costScale.late += r.Weight
		e.costScale.delay += r.Weight * r.Ideal
	}
	slices.SortStableFunc(e.jobs, bySubmit)
	c.classify(e.jobs)
	for _, r := range e.jobs {
		e.submits = append(e.submits, r.Submit)
	}
	g := &Gym{episode: e, record: new(record)}
	g.state.reset(c, options.Rules, 0)
	return g, nil
}

var errRepeatedName = errors.New("job: an earlier job has the same name")

func bySubmit(a, b *Request) int { return cmp.Compare(a.Submit, b.Submit) }

// estimate returns the jobs as policies are to see them, and each one's true
// work as a multiple of that.
func (e *episode) estimate(seed uint64) (requests []*Request, truth []float64) {
	if e.options.EstimateError == 0 {
		return e.jobs, e.exact
	}
	for id, factor := range estimate.Misjudge(len(e.jobs), e.options.EstimateError, seed) {
		requests, truth = append(requests, e.jobs[id].scaledBy(factor)), append(truth, 1/factor)
	}
	return requests, truth
}

// scaledBy returns a copy of the request with its work multiplied by factor.
func (r *Request) scaledBy(factor float64) *Request {
	scaled := *r
	scaled.Job = r.scaled(factor)
	scaled.Ideal, scaled.steps, scaled.epoch = r.Ideal*factor, r.steps*factor, r.epoch/factor
	scaled.times = make([]runTimes, len(r.times))
	for t, times := range r.times {
		scaled.times[t] = runTimes{times.packed * factor, times.spread * factor, times.best * factor}
	}
	return &scaled
}
