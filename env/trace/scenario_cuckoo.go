package trace

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
)

// The set-up of Cuckoo (Zhang et al., SoCC 2025). Times are in seconds.
// The values are the paper's, but for the ideal times.
const (
	cuckooCluster                  = "a800=1x2,rtx4090=1x8,a10=1x6"
	cuckooJobs, cuckooSpan         = 521, 30000
	cuckooRush, cuckooRushSpan     = 100, 1000
	cuckooGang                     = 2
	cuckooSlack, cuckooSlackSpread = 8, 2 // deadlines, in ideal times
	// Ideal times are our choice: log-normal, for a load of about 0.9. They vary
	// little, since shortest first meets few deadlines in the paper.
	cuckooMedian, cuckooSigma = 220, 0.3
)

// cuckooProfile is modelled. BERT and ResNet on the RTX 4090 are the paper's
// worked example, and every other figure is our estimate.
func cuckooProfile() (*profile.Profile, error) {
	models := []profile.Stages{
		{Model: "BERT", Load: 10, Forward: 72, Backward: 61, Communicate: 363},
		{Model: "GPT-2", Load: 8, Forward: 95, Backward: 130, Communicate: 410},
		{Model: "ResNet-50", Load: 10, Forward: 37, Backward: 76, Communicate: 98, Deferred: true},
		{Model: "ResNet-18", Load: 95, Forward: 14, Backward: 27, Communicate: 42, Deferred: true},
		{Model: "VGG-16", Load: 40, Forward: 42, Backward: 85, Communicate: 440, Deferred: true},
		{Model: "MobileNet", Load: 120, Forward: 18, Backward: 34, Communicate: 13, Deferred: true},
	}
	types := []struct {
		name            string
		load, gpu, link float64 // times, against the RTX 4090's
	}{{"a800", 0.8, 0.8, 0.35}, {"rtx4090", 1, 1, 1}, {"a10", 1.2, 2.2, 1.15}}
	table := profile.Table{Modelled: true}
	for _, t := range types {
		for _, m := range models {
			m.Type, m.Load, m.Communicate = t.name, m.Load*t.load, m.Communicate*t.link
			m.Forward, m.Backward = m.Forward*t.gpu, m.Backward*t.gpu
			table.Stages = append(table.Stages, m)
		}
	}
	return profile.New(table)
}

func cuckooScenario(seed uint64) (*env.Cluster, []env.Job, error) {
	speeds, err := cuckooProfile()
	if err != nil {
		return nil, nil, err
	}
	nodes, err := env.ParseCluster(cuckooCluster)
	if err != nil {
		return nil, nil, err
	}
	cluster, err := env.NewCluster(nodes, speeds)
	if err != nil {
		return nil, nil, err
	}
	random, models := rand.New(rand.NewPCG(seed, 0)), speeds.Models()
	jobs := make([]env.Job, cuckooJobs)
	for i, submit := range cuckooArrivals(random) {
		job := env.Job{Name: "j" + strconv.Itoa(i), Submit: submit, Model: models[random.IntN(len(models))], GPUs: cuckooGang, Steps: 1}
		step, err := cluster.Ideal(job)
		if err != nil {
			return nil, nil, err
		}
		job.Steps = math.Ceil(cuckooMedian * math.Exp(cuckooSigma*random.NormFloat64()) / step)
		slack := max(cuckooSlack+cuckooSlackSpread*random.NormFloat64(), 1)
		job.Deadline = math.Ceil(submit + slack*job.Steps*step)
		jobs[i] = job
	}
	return cluster, jobs, nil
}

func cuckooArrivals(random *rand.Rand) []float64 {
	times := make([]float64, cuckooJobs)
	for i := range times {
		from, to := float64(cuckooRushSpan), float64(cuckooSpan)
		if i < cuckooRush {
			from, to = 0, cuckooRushSpan
		}
		times[i] = toMilliseconds(between(from, to, random))
	}
	slices.Sort(times)
	return times
}
