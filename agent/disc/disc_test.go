package disc

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/roost/roost/agent/internal/policytest"
	"github.com/roost/roost/env"
)

func TestReachesAccuracySoonerThanEqualShares(t *testing.T) {
	const count, searches = 10, 60
	levels := []float64{1}
	if testing.Verbose() { // the rest are only for the table in the docs
		levels = []float64{0.5, 0.75, 0.9, 1}
	}
	for _, level := range levels {
		var minutes []float64
		for _, p := range []env.Policy{New(), EqualShares(), Halving()} {
			mean := policytest.Mean(t, p, Name, 1, count, func(job *env.Job) { job.Target *= level })
			if mean.Searches != searches {
				t.Fatalf("%d searches reach their target", mean.Searches)
			}
			minutes = append(minutes, mean.TimeToAccuracy/60)
		}
		t.Logf("minutes to %v of the target under disc, equal-shares and halving: %.1f", level, minutes)
		if level == 1 && max(minutes[0], minutes[2]) > 0.8*minutes[1] {
			t.Error("disc and halving should each be well ahead of equal shares")
		}
	}
}

// The tenants of a GPU change only when one starts or ends, so the schedule
// shows the most memory that they ever need.
func TestMemoryNeverOverflows(t *testing.T) {
	for seed := range uint64(3) {
		cluster, jobs := policytest.Scenario(t, Name, 1+seed)
		for i := range jobs {
			jobs[i].Memory *= 3
		}
		schedule := policytest.Play(t, New(), cluster, jobs).Schedule
		capacity, most := cluster.Nodes()[0].Memory, 0.0
		for _, e := range schedule {
			var resident, peak float64
			for _, other := range schedule {
				if other.On[0] == e.On[0] && other.Start <= e.Start && e.Start < other.End {
					resident, peak = resident+other.Job.Memory, max(peak, other.Job.PeakMemory)
				}
			}
			most = max(most, resident+peak)
		}
		if most > capacity || most < 0.85*capacity {
			t.Errorf("the fullest GPU needs %.0f MiB of %.0f", most, capacity)
		}
	}
}

// finalShares returns the shares that a policy gives to trials on one GPU, each of
// which has shown a curve in 100 GPU-seconds.
func finalShares(t *testing.T, p env.Policy, curves ...[]float64) []float64 {
	t.Helper()
	snapshot := env.Snapshot{Nodes: []env.Node{{Name: "n", Type: "a100", GPUs: 1}}}
	for i, curve := range curves {
		job := env.Job{Name: strconv.Itoa(i), GPUs: 1, Duration: 900, Sliced: true, Search: "s", Accuracy: curve}
		snapshot.Running = append(snapshot.Running, env.RunningJob{Job: job, On: []string{"n:0"}, Used: 100, Share: 7})
	}
	s, err := env.Restore(snapshot, nil, env.Rules{})
	if err != nil {
		t.Fatal(err)
	}
	for range curves {
		if err := s.Apply(p.Decide(s).Action); err != nil {
			t.Fatal(err)
		}
	}
	if d := p.Decide(s); d.Kind != env.Wait {
		t.Fatalf("after a reslice for each trial, the policy goes on with %+v", d)
	}
	shares := make([]float64, len(curves))
	for run := range s.Running() {
		shares[run.Job.ID] = math.Round(run.Share*1e6) / 1e6
	}
	return shares
}

func TestShares(t *testing.T) {
	rising, slow, flat := []float64{0.1, 0.5}, []float64{0.3, 0.4}, []float64{0.6, 0.6}
	for _, c := range []struct {
		name   string
		policy env.Policy
		want   []float64
	}{
		{"in proportion to gain, above the floor", policy{Name, potential{1, 0, 0.05}.shares}, []float64{1, 0.25, 0.05, 1}},
		{"a bonus of 0.1 on each gain", policy{Name, potential{1, 0.1 * math.Sqrt2, 0.05}.shares}, []float64{1, 0.4, 0.2, 1}},
		{"the better half at each rung", policy{HalvingName, halving{1, 2}.shares}, []float64{suspended, suspended, 1, 1}},
		{"one rung", policy{HalvingName, halving{2, 2}.shares}, []float64{1, suspended, 1, 1}},
		{"equal", EqualShares(), []float64{1, 1, 1, 1}},
	} {
		if got := finalShares(t, c.policy, rising, slow, flat, nil); !slices.Equal(got, c.want) {
			t.Errorf("%s: shares are %v, want %v", c.name, got, c.want)
		}
	}
}

func TestFractionsFillOneGPUBeforeTheNext(t *testing.T) {
	var jobs []env.Job
	for i, fraction := range []float64{0.5, 0.25, 0.5, 0.25} {
		jobs = append(jobs, env.Job{Name: strconv.Itoa(i), GPUs: 1, Duration: 100, Fraction: fraction})
	}
	var on []env.GPU
	for _, e := range policytest.Play(t, New(), policytest.Cluster(t, "a100=1x4", nil), jobs).Schedule {
		on = append(on, e.On...)
	}
	if !slices.Equal(on, []env.GPU{0, 0, 1, 0}) {
		t.Errorf("the jobs run on GPUs %v", on)
	}
}
