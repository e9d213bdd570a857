package trainer

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/env/trace"
)

// Vary adds episodes to both sets so that a policy learns to serve clusters that
// it has never seen: the same jobs on other clusters, a few of them far larger,
// and at other loads; generated workloads on the built-in catalogue; and, for
// training, the scenarios. Some get wrong or hidden run times, other deadlines,
// weights, the guard, stops or failures.
func Vary(train, valid []Episode, seed uint64) (variedTrain, variedValid []Episode, err error) {
	v := &variety{random: rand.New(rand.NewPCG(seed, 2)), options: withoutOutages(train[0].Options)}
	n := max(len(train), 100)
	variedTrain = slices.Concat(train,
		v.repeat(n, func() (Episode, error) { return v.transplant(train, v.scale(), inTurn) }),
		v.repeat(n/30, func() (Episode, error) { return v.transplant(train, v.vastScale(), atOnce) }),
		v.repeat(n*2/3, v.generate),
		v.repeat(n/6, v.scenario))
	variedValid = slices.Concat(valid,
		v.repeat(len(valid)/2, func() (Episode, error) { return v.transplant(valid, v.scale(), inTurn) }),
		v.repeat(len(valid)/50, func() (Episode, error) { return v.transplant(valid, v.vastScale(), atOnce) }),
		v.repeat(len(valid)/2, v.generate))
	return variedTrain, variedValid, v.err
}

type variety struct {
	random  *rand.Rand
	options env.Options
	err     error // the first
}

func (v *variety) repeat(n int, draw func() (Episode, error)) (episodes []Episode) {
	for len(episodes) < n && v.err == nil {
		var e Episode
		e, v.err = draw()
		if v.err == nil {
			e.Name, e.Options = fmt.Sprintf("varied-%d", len(episodes)), v.options
			v.perturb(&e)
			episodes = append(episodes, e)
		}
	}
	return episodes
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// logUniform draws a number between low and high.
func (v *variety) logUniform(low, high float64) float64 {
	return low * math.Pow(high/low, v.random.Float64())
}

// cluster draws one of about the given size, from some of the types.
func (v *variety) cluster(types []string, gpus float64, speeds *profile.Profile) (*env.Cluster, error) {
	types = slices.Clone(types)
	v.random.Shuffle(len(types), func(i, j int) { types[i], types[j] = types[j], types[i] })
	types = types[:min(pick(v.random, 1, 2, 3, 3, 3, 3, 5), len(types))]
	var nodes []env.Node
	for _, gpuType := range types {
		size := pick(v.random, 8, 8, 8, 8, 8, 8, 4, 4, 2)
		count := math.Round(gpus / float64(len(types)*size) * v.logUniform(0.7, 1.4))
		for i := range max(int(count), 8/size) {
			nodes = append(nodes, env.Node{Name: fmt.Sprintf("%s-%d", gpuType, i), Type: gpuType, GPUs: size})
		}
	}
	return env.NewCluster(nodes, speeds)
}

// scale draws a cluster's size as a multiple of another's.
func (v *variety) scale() float64 { return pick(v.random, 0.4, 0.6, 1, 1, 1, 1, 1, 1, 2, 4) }

func (v *variety) vastScale() float64 { return pick(v.random, 8.0, 12, 20) }

// A layout says when the episodes that fill a larger cluster begin.
type layout bool

const inTurn, atOnce layout = false, true

// mostTransplanted is how many jobs are taken from one episode. Hundreds of whole logs would not fit in memory.
const mostTransplanted = 500

// transplant moves the jobs of one or more episodes to a cluster of about scale
// times the size, at between 0.75 and 1.7 times the load that they had.
func (v *variety) transplant(episodes []Episode, scale float64, begin layout) (Episode, error) {
	first := pick(v.random, episodes...)
	var types []string
	for t := range first.Cluster.Types() {
		types = append(types, first.Cluster.TypeName(t))
	}
	cluster, err := v.cluster(types, scale*float64(first.Cluster.GPUs()), first.Cluster.Profile())
	if err != nil {
		return Episode{}, err
	}
	stretch := float64(first.Cluster.GPUs()) / float64(cluster.GPUs()) / v.logUniform(0.75, 1.7)
	if begin == atOnce {
		stretch *= scale
	}
	e, now := Episode{Cluster: cluster}, 0.0
	for part, source := 0, first; part == 0 || float64(part) < scale; part, source = part+1, pick(v.random, episodes...) {
		start := now
		if begin == atOnce {
			start = 0
		}
		if extra := len(source.Jobs) - mostTransplanted; extra > 0 {
			source.Jobs = source.Jobs[v.random.IntN(extra+1):][:mostTransplanted]
		}
		for _, job := range source.Jobs {
			was, _ := source.Cluster.Ideal(job)
			ideal, err := cluster.Ideal(job)
			if err != nil || was == 0 {
				continue // this cluster is a made-up one, which need not suit every job
			}
			now = start + (job.Submit-source.Jobs[0].Submit)*stretch
			if job.Deadline != 0 {
				job.Deadline = now + (job.Deadline-job.Submit)*ideal/was
			}
			job.Name, job.Submit = fmt.Sprintf("%d/%s", part, job.Name), now
			e.Jobs = append(e.Jobs, job)
		}
	}
	if len(e.Jobs) == 0 {
		return Episode{Cluster: first.Cluster, Jobs: slices.Clone(first.Jobs)}, nil
	}
	return e, nil
}

func (v *variety) generate() (e Episode, err error) {
	catalogue, scale, load := profile.Builtin(), 1.0, 0.0
	if v.random.IntN(2) == 0 {
		nodes, _ := env.ParseCluster(trace.DefaultCluster)
		e.Cluster, err = env.NewCluster(nodes, catalogue)
	} else {
		scale, load = v.scale(), v.logUniform(0.4, 1.8)
		e.Cluster, err = v.cluster(catalogue.Types(), 48*scale, catalogue)
	}
	if err != nil {
		return e, err
	}
	workload := trace.Workload{Jobs: int(200 * max(scale, 1)), Load: load, Nodes: e.Cluster.Nodes(), Profile: catalogue}
	e.Jobs, err = trace.Generate(workload, v.random.Uint64())
	return e, err
}

func (v *variety) scenario() (e Episode, err error) {
	e.Cluster, e.Jobs, err = trace.Scenario(pick(v.random, trace.Scenarios()...), v.random.Uint64())
	return e, err
}

// perturb changes the jobs in place.
func (v *variety) perturb(e *Episode) {
	e.Options.EstimateError = pick(v.random, 0, 0, 0, 0, 0, 0, 0.25, 0.5, 0.5, 1)
	v.serve(e)
	if e.Options.HiddenRunTimes { // which leave no estimate to make wrong
		e.Options.EstimateError = 0
	}
	slack := pick(v.random, 1, 1, 1, 1, 1, 1, 0.7, 2)
	kept := pick(v.random, 1, 1, 1, 1, 1, 1, 1, 1, 0.4, 0) // of the deadlines
	weighted, exclusive := v.random.IntN(12) == 0, v.random.IntN(8) == 0
	for i := range e.Jobs {
		job := &e.Jobs[i]
		if job.Deadline != 0 {
			job.Deadline = job.Submit + slack*(job.Deadline-job.Submit)
		}
		if v.random.Float64() >= kept {
			job.Deadline = 0
		}
		if weighted && job.Weight == 0 {
			job.Weight = pick(v.random, 0.5, 1, 1, 1, 2, 5)
		}
		if exclusive && job.Fraction == 0 && !job.Sliced {
			job.Exclusive = true
		}
	}
}

// serve gives some episodes the conditions of a live cluster, where they do not have them already.
func (v *variety) serve(e *Episode) {
	o, span := &e.Options, 0.0
	for _, job := range e.Jobs {
		span = max(span, job.Submit-e.Jobs[0].Submit)
	}
	o.HiddenRunTimes = o.HiddenRunTimes || v.random.IntN(10) == 0
	o.MaxWait = cmp.Or(o.MaxWait, pick(v.random, 0, 0, 0, 86400.0))
	if o.Restart == nil && v.random.IntN(7) == 0 {
		o.Restart = new(env.Restart(v.logUniform(30, 1800)))
	}
	if o.Failures == nil && v.random.IntN(20) == 0 && span > 0 { // about one node in three fails once
		o.Failures = &env.Failures{Every: 3 * span, Repair: span / 50, SaveEvery: span / 200}
	}
	if o.Failures != nil && len(o.Failures.Outages) > 0 { // they name the nodes of another cluster
		o.Failures = nil
	}
}

// withoutOutages is for an episode on another clock or cluster than those that the outages are listed for.
func withoutOutages(o env.Options) env.Options {
	if f := o.Failures; f != nil && len(f.Outages) > 0 {
		o.Failures = &env.Failures{Every: f.Every, Repair: f.Repair, SaveEvery: f.SaveEvery}
	}
	return o
}
