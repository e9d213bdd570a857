package trace

import (
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/roost/roost/env"
)

// primalDualScenario draws weighted jobs that accept a range of sizes. Half
// exchange their gradients by all-reduce and half through parameter servers.
func primalDualScenario(seed uint64) (*env.Cluster, []env.Job, error) {
	// Several jobs for each GPU, so that a queue forms, and weights far enough apart to change the best order.
	const count, heaviest = 120, 10
	cluster, err := catalogueCluster("v100=4x4,a10=2x4,a100=1x8")
	if err != nil {
		return nil, nil, err
	}
	random := rand.New(rand.NewPCG(seed, 0))
	jobs, now := make([]env.Job, count), 0.0
	for i := range jobs {
		now += random.ExpFloat64()
		job := drawElasticJob(i, now, random)
		job.GPUs = 1 << random.IntN(3)
		job.MinGPUs, job.MaxGPUs = max(job.GPUs/2, 1), job.GPUs<<(1+random.IntN(2))
		job.Weight = float64(1 + random.IntN(heaviest))
		if random.IntN(2) == 0 {
			job.Sync = env.ParameterServer
		}
		jobs[i] = job
	}
	return cluster, jobs, fillWork(cluster, jobs, between(0.9, 1.5, random), func() float64 {
		return min(medianTime*math.Exp(random.NormFloat64()), longestTime)
	})
}

// samplingScenario draws jobs that arrive three to five at a time, and accept
// any number of GPUs of any mix of types.
func samplingScenario(seed uint64) (*env.Cluster, []env.Job, error) {
	const batches = 20 // about 80 jobs: enough to average over, and quick to simulate
	cluster, err := catalogueCluster("t4=2x4,v100=2x2,a100=2x2")
	if err != nil {
		return nil, nil, err
	}
	random := rand.New(rand.NewPCG(seed, 0))
	var jobs []env.Job
	for batch := range batches {
		submit := float64(batch) + random.Float64()
		for range 3 + random.IntN(3) {
			job := drawElasticJob(len(jobs), submit, random)
			job.GPUs, job.MinGPUs, job.MaxGPUs, job.Mixed = 2, 1, cluster.GPUs(), true
			jobs = append(jobs, job)
		}
	}
	return cluster, jobs, fillWork(cluster, jobs, between(0.5, 0.9, random), func() float64 {
		return medianTime * math.Exp(0.7*random.NormFloat64())
	})
}

// drawElasticJob picks a model of the catalogue, with the size of its gradients.
func drawElasticJob(i int, submit float64, random *rand.Rand) env.Job {
	models := [...]env.Job{
		{Model: "BERT", Gradients: 440},
		{Model: "CycleGAN", Gradients: 110},
		{Model: "DeepSpeech2", Gradients: 160},
		{Model: "MobileNet", Gradients: 14},
		{Model: "ResNet-18", Gradients: 47},
		{Model: "ResNet-50", Gradients: 102},
		{Model: "Transformer", Gradients: 260},
		{Model: "VGG-16", Gradients: 550},
	}
	job := models[random.IntN(len(models))]
	job.Name, job.Submit = "j"+strconv.Itoa(i), submit
	return job
}

// catalogueCluster builds a cluster whose speeds are the built-in ones.
func catalogueCluster(spec string) (*env.Cluster, error) {
	nodes, err := env.ParseCluster(spec)
	if err != nil {
		return nil, err
	}
	return env.NewCluster(nodes, nil)
}

// fillWork gives each job the steps that take the next ideal time, and then
// spaces the submissions so that they put the load on the cluster.
func fillWork(c *env.Cluster, jobs []env.Job, load float64, nextIdeal func() float64) error {
	drawn := make([]timed, len(jobs))
	for i := range jobs {
		job := &jobs[i]
		job.Steps = 1
		perStep, err := c.Ideal(*job)
		if err != nil {
			return err
		}
		job.Steps = tidy(nextIdeal() / perStep)
		drawn[i] = timed{job, job.Steps * perStep}
	}
	stretch(drawn, load*capacity(c, drawn))
	return nil
}
