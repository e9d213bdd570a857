package env

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/roost/roost/env/internal/estimate"
	"github.com/roost/roost/env/internal/events"
)

// Options configure a gym. Start from [DefaultOptions].
type Options struct {
	Rules
	// EstimateError shows policies each job's work times exp(EstimateError × a
	// standard normal). It is between 0, for true estimates, and 5.
	EstimateError float64
	// HiddenRunTimes shows policies no job's work. They get estimates that are learned
	// from its limit and from like jobs. EstimateError must then be 0.
	HiddenRunTimes bool
	// MaxSteps truncates an episode after this many steps. Zero means never.
	MaxSteps int
	// Restart is that of every job that gives none. Nil leaves those unstoppable.
	Restart *Restart
	// Failures, if not nil, make nodes fail. They must not change while in use.
	Failures *Failures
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
	jobs      []*Request       // as they truly are, by ID
	submits   []float64        // by ID
	hidden    []*Request       // by ID, without their work; nil if run times are known
	groups    *estimate.Groups // of those
	truth     []float64        // by ID, the true work as a multiple of the hidden job's; else 1
	cutShort  map[string]bool  // the hidden jobs that still ran when their log ended
	failures  events.Plan
	costScale scale
}

// NewGym checks the jobs against the cluster and returns a gym that is ready
// for [Gym.Reset]. A job that is invalid, repeats a name, or that no set of
// nodes can hold, gets a [*JobError].
func NewGym(c *Cluster, jobs []Job, options Options) (*Gym, error) {
	if err := cmp.Or(
		options.validate(),
		checkRestart(&Job{Restart: options.Restart}),
		inRange("estimate-error", options.EstimateError, 0, 5),
		inRange("max-steps", float64(options.MaxSteps), 0, math.MaxInt),
	); err != nil {
		return nil, err
	}
	if options.HiddenRunTimes && options.EstimateError > 0 {
		return nil, errors.New("estimate-error: hidden run times leave no estimate to make wrong")
	}
	if len(jobs) == 0 {
		return nil, errors.New("there are no jobs")
	}
	failures, err := options.Failures.plan(c)
	if err != nil {
		return nil, err
	}
	e := &episode{cluster: c, options: options, failures: failures, cutShort: map[string]bool{}}
	names := make(map[string]bool, len(jobs))
	for _, job := range jobs {
		job.Restart, job.Progress = cmp.Or(job.Restart, options.Restart), Progress{}
		r, err := c.request(&job)
		if err == nil {
			err = cmp.Or(c.checkHolds(r, c.available), options.FairShare.checkQuota(r))
		}
		if err == nil && names[job.Name] {
			err = errRepeatedName
		}
		if err != nil {
			return nil, &JobError{job.Name, err}
		}
		names[job.Name] = true
		if options.HiddenRunTimes && job.Outcome == "running" {
			e.cutShort[job.Name] = true
		}
		if len(r.curve) > 0 {
			r.epoch = 1 / float64(len(r.curve))
		}
		e.jobs = append(e.jobs, r)
		e.costScale.weight += r.Weight
		e.costScale.ideal += r.Weight * r.Ideal
		e.costScale.energy += r.IdealEnergy()
	}
	slices.SortStableFunc(e.jobs, bySubmit)
	c.classify(e.jobs)
	for _, r := range e.jobs {
		e.submits, e.truth = append(e.submits, r.Submit), append(e.truth, 1)
	}
	if options.HiddenRunTimes {
		if err := e.hide(); err != nil {
			return nil, err
		}
	}
	g := &Gym{episode: e, record: new(record)}
	g.state.reset(c, options.Rules, 0)
	return g, nil
}

var errRepeatedName = errors.New("job: an earlier job has the same name")

func bySubmit(a, b *Request) int { return cmp.Compare(a.Submit, b.Submit) }

// hide makes the jobs as a server would be told of them, with no work.
func (e *episode) hide() error {
	e.groups = new(estimate.Groups)
	for _, truth := range e.jobs {
		r := &Request{Job: truth.withoutWork()}
		if truth.Steps > 0 { // unlike a duration, steps need a type that the profile knows
			r.Types = truth.usableTypes()
		}
		if err := e.cluster.prepareUnknown(r); err != nil {
			return &JobError{r.Name, err}
		}
		r.joinGroup(e.groups)
		r.curve, r.epoch = truth.curve, truth.epoch*truth.Ideal/r.Ideal
		e.hidden, e.truth[truth.ID] = append(e.hidden, r), truth.Ideal/r.Ideal
	}
	e.cluster.classify(e.hidden)
	return nil
}

// usableTypes returns Job.Types, or where the profile rules out more, the types that are left.
func (r *Request) usableTypes() []string {
	var usable []string
	narrower := false
	for t, kind := range r.cluster.types {
		if finite(r.RunTime(t)) {
			usable = append(usable, kind.name)
		} else if r.acceptsType(t) && !r.cluster.profile.KnowsType(kind.name) {
			narrower = true
		}
	}
	if narrower {
		return usable
	}
	return r.Types
}

// stated returns the jobs as their users state them, each one's true work as a multiple of
// that, and the groups of those whose work is learned, which is nil if there are none.
func (e *episode) stated(seed uint64) (requests []*Request, truth []float64, groups *estimate.Groups) {
	switch {
	case e.options.HiddenRunTimes:
		return e.hidden, e.truth, e.groups
	case e.options.EstimateError == 0: // claims that always come true are believed
		return e.jobs, e.truth, nil
	}
	for id, factor := range estimate.Misjudge(len(e.jobs), e.options.EstimateError, seed) {
		r := e.jobs[id].scaledBy(factor)
		if r.owned() {
			groups = cmp.Or(groups, new(estimate.Groups))
			r.learnClaim()
			r.joinGroup(groups)
		}
		requests, truth = append(requests, r), append(truth, 1/factor)
	}
	return requests, truth, groups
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
