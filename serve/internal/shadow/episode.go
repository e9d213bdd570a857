package shadow

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
)

// An episode is a past as the gym takes it. Names may have been used again, so a job goes by its
// index in the past.
type episode struct {
	*Past
	cluster *env.Cluster
	gym     *env.Gym // nil if it has no job

	compared []int                // the jobs that count
	pinned   map[string][]env.GPU // the jobs that are not Roost's to place, with their real GPUs
	earlier  int
	leftOut  int
}

func newEpisode(ctx context.Context, p *Past, speeds *profile.Profile, rules env.Rules) (e *episode, err error) {
	e = &episode{Past: p, pinned: map[string][]env.GPU{}}
	nodes, outages := p.nodes()
	e.cluster, err = env.NewCluster(nodes, speeds)
	if err != nil {
		return nil, err
	}
	listed := map[string]bool{}
	for _, node := range nodes {
		for name := range node.Resources {
			listed[name] = true
		}
	}
	var jobs []env.Job
	for i := range p.Jobs {
		job, known := e.describe(i)
		job.Resources = maps.Clone(job.Resources)
		maps.DeleteFunc(job.Resources, func(name string, _ float64) bool { return !listed[name] })
		if _, err := e.cluster.Ideal(job); known && err == nil {
			jobs = append(jobs, job)
		}
	}

	options := env.Options{Rules: rules, HiddenRunTimes: true, Failures: &env.Failures{Outages: outages}}
	for len(jobs) > 0 && e.gym == nil {
		e.gym, err = env.NewGym(e.cluster, jobs, options)
		if refused, is := errors.AsType[*env.JobError](err); is { // such as one above its account's quota
			jobs, err = slices.DeleteFunc(jobs, func(job env.Job) bool { return job.Name == refused.Job }), ctx.Err()
		}
		if err != nil {
			return nil, err
		}
	}
	for _, job := range jobs {
		if i := indexOf(job.Name); p.Jobs[i].Start < p.From {
			e.earlier++
		} else {
			e.compared = append(e.compared, i)
		}
	}
	e.leftOut = len(p.Jobs) - len(jobs)
	return e, nil
}

func indexOf(name string) int {
	i, _ := strconv.Atoi(name) // describe made it
	return i
}

// nodes returns the cluster. A GPU that is unavailable now is taken to have been so all along,
// unless a job ran on it.
func (p *Past) nodes() (nodes []env.Node, outages []env.Outage) {
	used := map[string]bool{}
	for i := range p.Jobs {
		for _, gpu := range p.Jobs[i].On {
			used[gpu] = true
		}
	}
	for _, m := range p.Machines {
		m.Unavailable = slices.DeleteFunc(slices.Clone(m.Unavailable), func(index int) bool { return used[m.Name+":"+strconv.Itoa(index)] })
		nodes = append(nodes, m.Node)
		for _, o := range m.Outages {
			if o.Up > p.From {
				outages = append(outages, env.Outage{Node: m.Name, Down: max(o.Down, p.From), Up: o.Up})
			}
		}
	}
	return nodes, outages
}

// describe returns a job for the gym, or false if too little is known of it.
func (e *episode) describe(i int) (job env.Job, known bool) {
	seen := &e.Jobs[i]
	job = seen.Spec
	job.Name, job.Submit, job.Start = strconv.Itoa(i), max(seen.Ready, e.From), nil
	left := seen.End <= e.To
	switch {
	case seen.Start > e.To && (left || seen.Blocked):
		return job, false
	case seen.Start < e.From:
		if !e.pin(&job, seen.On) {
			return job, false
		}
		job.Submit = e.From
		e.setRemaining(&job, seen.End-e.From)
	}
	if job.Endless { // it was shut down, which says nothing of other jobs' lengths
		job.Outcome = "running"
	}
	if !left {
		_, most := job.Sizes()
		setWork(&job, 2*(e.To-job.Submit+1)*float64(most), "") // past To at any size
	}
	return job, true
}

// setRemaining has a pinned job last so long on its GPUs.
func (e *episode) setRemaining(job *env.Job, seconds float64) {
	gpus := e.pinned[job.Name]
	setWork(job, seconds, e.typeOf(gpus[0]))
	if len(job.Nodes) > 1 && !math.IsInf(seconds, 1) { // a duration would be slowed for being spread
		job.Duration, job.MeasuredOn, job.RunTimes = 0, "", map[string]float64{}
		for _, gpu := range gpus {
			job.RunTimes[e.typeOf(gpu)] = seconds
		}
	}
}

func (e *episode) typeOf(gpu env.GPU) string {
	return e.cluster.TypeName(e.cluster.TypeOf(e.cluster.NodeOf(gpu)))
}

// setWork gives a job a run time that is not its whole, so that estimates take it as a lower bound.
func setWork(job *env.Job, seconds float64, measuredOn string) {
	job.Steps, job.Gradients, job.RunTimes, job.WorkUnknown = 0, 0, nil, false
	job.Duration, job.MeasuredOn, job.Outcome = seconds, measuredOn, "running"
}

// pin has a job go first, to the GPUs that it really had.
func (e *episode) pin(job *env.Job, on []string) bool {
	gpus, err := e.cluster.ParseGPUs(on)
	if err != nil || len(gpus) == 0 {
		return false
	}
	if job.GPUs != len(gpus) {
		job.GPUs, job.PodGPUs, job.PodSizes = len(gpus), 0, nil
	}
	job.MinGPUs, job.MaxGPUs, job.Restart, job.Priority = 0, 0, nil, math.MaxInt32
	job.GoesFirst, job.Endless = false, false // or the guard would choose its GPUs
	job.Nodes, e.pinned[job.Name] = NodesOf(on), gpus
	return true
}

// NodesOf returns the nodes of some GPUs, in order of name.
func NodesOf(gpus []string) []string {
	nodes := make([]string, len(gpus))
	for i, gpu := range gpus {
		nodes[i] = gpu[:max(strings.LastIndexByte(gpu, ':'), 0)]
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}
