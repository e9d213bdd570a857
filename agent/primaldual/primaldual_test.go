package primaldual

import (
	"math"
	"strings"
	"testing"

	"github.com/roost/roost/agent/classic"
	"github.com/roost/roost/agent/internal/policytest"
	"github.com/roost/roost/env"
)

func TestLowerWeightedJCTThanFIFO(t *testing.T) {
	ours := policytest.Mean(t, New(), Name, 1, 5, nil).WeightedJCT
	fifo := policytest.Mean(t, classic.FIFO(), Name, 1, 5, nil).WeightedJCT
	if ours > 0.75*fifo {
		t.Errorf("weighted JCT is %.0f s, and fifo's %.0f s", ours, fifo)
	}
}

func TestWeightDecidesWhoGoesFirst(t *testing.T) {
	jobs := []env.Job{{Name: "light", GPUs: 1, Duration: 100}, {Name: "heavy", GPUs: 1, Duration: 100, Weight: 10}}
	policytest.Expect(t, New(), policytest.Cluster(t, "v100=1x1", nil), jobs, "light 100 v100, heavy 0 v100")
}

func TestSizeAndPlacementFollowTheNetwork(t *testing.T) {
	for _, c := range []struct {
		name, cluster string
		gradients     float64
		sync          env.Sync
		want          string
	}{
		{"large gradients stay on one node", "v100=2x2", 5000, env.AllReduce, "v100-0:0 v100-0:1"},
		{"small ones spread", "v100=2x2", 1, env.AllReduce, "v100-0:0 v100-0:1 v100-1:0 v100-1:1"},
		{"more nodes bring more servers", "v100=4x2", 50, env.ParameterServer, "v100-0:0 v100-1:0 v100-2:0 v100-3:0"},
	} {
		job := env.Job{Name: "j", Model: "BERT", GPUs: 2, MaxGPUs: 4, Steps: 1000, Gradients: c.gradients, Sync: c.sync}
		cluster := policytest.Cluster(t, c.cluster, nil)
		on := policytest.Play(t, New(), cluster, []env.Job{job}).Schedule[0].On
		if got := strings.Join(cluster.GPUNames(on), " "); got != c.want {
			t.Errorf("%s: the job runs on %s", c.name, got)
		}
	}
}

func TestPricesRiseWithUse(t *testing.T) {
	s := policytest.Start(t, policytest.Cluster(t, "v100=2x2", nil), []env.Job{{Name: "a", GPUs: 1, Duration: 1}, {Name: "b", GPUs: 1, Duration: 1}})
	c := new(market)
	c.reset(s, nil, 0)
	c.open(100, 16)
	// A quarter, a half and all of the node's 200 GPU-seconds.
	for _, step := range []struct {
		booked schedule
		price  float64
	}{
		{schedule{gpus: []env.GPU{0}, end: 50}, 1},
		{schedule{gpus: []env.GPU{0}, end: 100}, 3},
		{schedule{gpus: []env.GPU{1}, end: 100}, 15},
	} {
		c.book(step.booked)
		if math.Abs(c.price(0)-step.price) > 1e-9 || c.price(1) != 0 {
			t.Errorf("prices are %v, want [%v 0]", c.prices, step.price)
		}
	}
}
