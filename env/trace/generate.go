package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/internal/table"
)

// A Workload says what Generate draws. Every zero field takes a default.
type Workload struct {
	// Jobs defaults to 200. A queue needs several jobs for each GPU to form.
	Jobs int
	// Load is the ideal GPU time that arrives, as a share of the cluster's
	// capacity. By default it is drawn from 0.7 to 1.3.
	Load float64
	// Nodes default to DefaultCluster, and Profile to the built-in catalogue.
	Nodes   []env.Node
	Profile *profile.Profile
}

// The shape of generated work. The values are chosen, not fitted to a log. Changing
// one changes what every seed draws, and so the pinned schedules.
const (
	// Ideal times are log-normal, between a minute and two days. The spread makes
	// the order of jobs matter; the bounds keep one job from deciding an episode's cost.
	medianTime, timeSigma     = 3600, 1.3
	shortestTime, longestTime = 60, 48 * 3600
	// A job follows the last one closely with this chance, as in a sweep. With
	// less, a short episode often forms no queue.
	burstChance = 0.9
	burstGap    = 0.005 // of the mean gap between bursts, so that a burst arrives almost at once
	// Within a burst, a job has the last one's model and size with this chance,
	// so that bursts hold both sweeps and unrelated jobs.
	sweepChance = 0.5
	// Each doubling of a gang's size is this many times as rare, so that most
	// jobs take one GPU, as in public logs, and gangs still hold much of the cluster.
	gangRarity = 3
)

// Generate draws jobs that arrive in bursts, with a long tail of run times, some
// gangs, and deadlines for 70% of them. They use only models and sizes that the
// profile gives without predicting and that the cluster can hold. A seed repeats exactly.
func Generate(w Workload, seed uint64) ([]env.Job, error) {
	cluster, err := w.cluster()
	if err != nil {
		return nil, err
	}
	kinds := tabulated(cluster)
	if len(kinds) == 0 {
		return nil, errors.New("no model of the profile can run on the cluster; do they name the same GPU types?")
	}
	random := rand.New(rand.NewPCG(seed, 0))
	jobs := make([]env.Job, cmp.Or(w.Jobs, defaultJobs))
	drawn := make([]timed, len(jobs))
	var kind timed
	now := 0.0
	for i := range jobs {
		gap, inBurst := random.ExpFloat64(), i > 0 && random.Float64() < burstChance
		if inBurst {
			gap *= burstGap
		}
		if !inBurst || random.Float64() >= sweepChance {
			kind = drawKind(kinds, random)
		}
		now += gap
		ideal := min(max(medianTime*math.Exp(timeSigma*random.NormFloat64()), shortestTime), longestTime)
		jobs[i] = env.Job{Name: "j" + strconv.Itoa(i), Submit: now, Model: kind.Model, GPUs: kind.GPUs, Steps: tidy(ideal / kind.ideal)}
		drawn[i] = timed{&jobs[i], jobs[i].Steps * kind.ideal}
	}
	load := cmp.Or(w.Load, between(defaultMinLoad, defaultMaxLoad, random))
	stretch(drawn, load*capacity(cluster, kinds))
	drawDeadlines(drawn, defaultDeadlines, random)
	if err := validate(jobs); err != nil {
		return nil, fmt.Errorf("load: %v is too low for these jobs: %w", load, err)
	}
	return jobs, nil
}

func (w Workload) cluster() (_ *env.Cluster, err error) {
	switch {
	case w.Jobs < 0 || w.Jobs > table.MaxRows:
		return nil, fmt.Errorf("jobs: %d is not between 1 and %d", w.Jobs, table.MaxRows)
	case !(w.Load >= 0) || math.IsInf(w.Load, 1):
		return nil, fmt.Errorf("load: %v is not a positive number", w.Load)
	case len(w.Nodes) == 0:
		w.Nodes, err = env.ParseCluster(DefaultCluster)
		if err != nil {
			return nil, err
		}
	}
	return env.NewCluster(w.Nodes, w.Profile)
}

// drawKind favours small jobs, by rejection. Kinds are in rising order of size.
func drawKind(kinds []timed, random *rand.Rand) timed {
	for {
		kind := kinds[random.IntN(len(kinds))]
		doublings := math.Log2(float64(kind.GPUs) / float64(kinds[0].GPUs))
		if random.Float64() < math.Pow(gangRarity, -doublings) {
			return kind
		}
	}
}
