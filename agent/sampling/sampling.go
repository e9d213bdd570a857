// Package sampling is a scheduler after Liu, Wang, Huang and Pan (IEEE TPDS
// 2024). It divides the free GPUs, of whatever types, among a batch of jobs.
//
// A category says how many workers each job gets. Within one, the workers are
// given out for the most total speed. There are too many categories to try, so
// the policy samples some tens, and keeps the best by completion time and fairness.
package sampling

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/roost/roost/agent/internal/dispatch"
	"github.com/roost/roost/env"
)

// Name is the policy's name, and the source of its decisions.
const Name = "sampling"

type parameters struct {
	// batch is how many jobs divide the free GPUs, at most.
	batch int
	// samples is how many categories are drawn for a batch.
	samples int
	// A job's claim on workers is its work to the power skew, times
	// exp(scatter × a standard normal).
	skew, scatter float64
	// beta is the weight of fairness, from 0 to 1, against that of mean JCT.
	beta float64
}

// tuned is within 0.2% of the best of a grid, which has no β; see Grid.
var tuned = parameters{batch: 5, samples: 60, skew: 0.5, scatter: 0.6, beta: 0.05}

type policy struct {
	parameters
	seed uint64

	plan      []env.Action // the starts of the last batch that are still to make
	plannedAt float64
}

// New returns the policy. It is not safe for concurrent use.
func New(seed uint64) env.Policy { return &policy{parameters: tuned, seed: seed} }

// Decide starts the next job of the batch, and plans a batch when none is under way.
func (p *policy) Decide(s *env.State) env.Decision {
	if len(p.plan) == 0 || p.plannedAt != s.Now() || s.Check(p.plan[0]) != nil {
		b := newBatch(s, p.batch)
		p.plan, p.plannedAt = b.best(p.sample(b), p.beta), s.Now()
	}
	d := env.Decision{Source: Name, Confidence: 1}
	for len(p.plan) > 0 && d.Kind == env.Wait {
		d.Action, p.plan = dispatch.Admitted(s, p.plan[0]), p.plan[1:]
	}
	if d.Kind == env.Wait {
		d.Action = dispatch.WaitOrAny(s)
	}
	return d
}

// A category is a number of workers for each job of a batch.
type category []int

// sample draws distinct categories that favour heavy jobs. Each batch draws
// from the seed afresh, so that a server decides as the gym does.
func (p *policy) sample(b *batch) []category {
	categories := []category{b.smallest()}
	if !slices.ContainsFunc(b.jobs, func(j job) bool { return j.least < j.most }) {
		return categories
	}
	random := rand.New(rand.NewPCG(p.seed, 0))
	claims := make([]float64, len(b.jobs))
	const drawsPerSample = 4 // allows for repeats, yet ends soon where few categories exist
	for draw := 0; draw < drawsPerSample*p.samples && len(categories) < p.samples; draw++ {
		for i, j := range b.jobs {
			claims[i] = math.Pow(work(j.Request), p.skew) * math.Exp(p.scatter*random.NormFloat64())
		}
		c := b.apportion(claims)
		if !slices.ContainsFunc(categories, func(seen category) bool { return slices.Equal(seen, c) }) {
			categories = append(categories, c)
		}
	}
	return categories
}

// apportion gives out all the workers that jobs will take, in proportion to their claims.
func (b *batch) apportion(claims []float64) category {
	counts, left := b.smallest(), b.workers
	for _, n := range counts {
		left -= n
	}
	for {
		next, strongest := -1, 0.0
		for i, j := range b.jobs {
			if claim := claims[i] / (float64(counts[i]) + 0.5); claim > strongest && j.pod <= min(left, j.most-counts[i]) {
				next, strongest = i, claim
			}
		}
		if next < 0 {
			return counts
		}
		counts[next] += b.jobs[next].pod
		left -= b.jobs[next].pod
	}
}

// best returns the starts of the category with the lowest score.
func (b *batch) best(categories []category, beta float64) (starts []env.Action) {
	lowest := math.Inf(1)
	for _, c := range categories {
		if gangs := b.assign(c); gangs != nil {
			if score := b.score(gangs, beta); starts == nil || score < lowest {
				lowest, starts = score, starts[:0]
				for i, g := range gangs {
					starts = append(starts, env.Action{Kind: env.Start, Job: b.jobs[i].Request, On: g.gpus})
				}
			}
		}
	}
	return starts
}

// score weighs mean run time against Jain's index, both relative to equal shares.
func (b *batch) score(gangs []gang, beta float64) float64 {
	var total, totalEqual, ratios, squares float64
	for i, g := range gangs {
		equal := b.equalShareTime(&b.jobs[i])
		ratio := g.runTime / equal
		total, totalEqual, ratios, squares = total+g.runTime, totalEqual+equal, ratios+ratio, squares+ratio*ratio
	}
	fairness := ratios * ratios / (float64(len(gangs)) * squares)
	return (1-beta)*total/totalEqual + beta*(1-fairness)
}
