package cuckoo

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/roost/roost/agent/internal/matching"
	"github.com/roost/roost/agent/internal/policytest"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
)

func TestThePapersPlacementCostsSix(t *testing.T) {
	p := newAssignment([]float64{0, 0}, []demand{{1, 5, []float64{2, 3}}, {1, 5, []float64{3, 4}}})
	for group, costs := range [][]float64{{2, 4.5, 3, 8}, {3, 6, 4, 10}} {
		for i, want := range costs {
			if got := p.cost(group, matching.Slot{Queue: i / 2, Position: i % 2}); got != want {
				t.Errorf("group %d in slot %d costs %v, want %v", group, i, got, want)
			}
		}
	}
	slots := p.solve(t.Context())
	if total := p.cost(0, slots[0]) + p.cost(1, slots[1]); total != 6 || slots[0] == slots[1] {
		t.Errorf("%v cost %v, want 6", slots, total)
	}
}

func TestCloseness(t *testing.T) {
	none := math.Inf(1)
	for _, c := range [][3]float64{{10, 40, 0.25}, {40, 10, 0.25}, {none, none, 1}, {10, none, 0}, {-5, 10, 0}, {-5, -1, 1}} {
		if got := closeness(c[0], c[1]); got != c[2] {
			t.Errorf("closeness(%v, %v) = %v, want %v", c[0], c[1], got, c[2])
		}
	}
}

// sharing returns a cluster on which model m does a step a second, and 0.8 beside itself.
func sharing(t *testing.T, spec string) *env.Cluster {
	speeds, err := profile.New(profile.Table{
		Capacity: map[string]float64{"gpu": 1000},
		Speeds:   []profile.Speed{{Model: "m", Type: "gpu", GPUs: 1, Steps: 1}},
		Pairs:    []profile.Pair{{A: "m", B: "m", Type: "gpu", GPUs: 1, SpeedA: 0.8, SpeedB: 0.8}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return policytest.Cluster(t, spec, speeds)
}

func job(name string, steps, deadline float64) env.Job {
	return env.Job{Name: name, Model: "m", GPUs: 1, Steps: steps, Deadline: deadline}
}

func TestCloseDeadlinesArePackedTogether(t *testing.T) {
	jobs := []env.Job{job("a", 80, 900), job("b", 80, 110), job("c", 80, 1000), job("d", 80, 120)}
	policytest.Expect(t, New(), sharing(t, "gpu=1x1"), jobs, "a 100 gpu, b 0 gpu, c 100 gpu, d 0 gpu")
}

func TestNoMoreIsPackedThanIsNeeded(t *testing.T) {
	jobs := []env.Job{job("a", 80, 0), job("b", 80, 0), job("c", 30, 0), job("d", 40, 0)}
	for _, p := range []env.Policy{New(), Muri(1)} {
		// a and b share, and take 100 s. The less efficient pair is split.
		if got := policytest.Play(t, p, sharing(t, "gpu=1x3"), jobs).MeanJCT; math.Abs(got-67.5) > 1e-6 {
			t.Errorf("mean JCT %v, want 67.5", got)
		}
	}
}

func TestALongSweepIsPackedInFull(t *testing.T) {
	var jobs []env.Job
	for i := range 120 {
		jobs = append(jobs, job(fmt.Sprint("j", i), 80, 0))
	}
	cluster := sharing(t, "gpu=60x1")
	if got := policytest.Play(t, New(), cluster, jobs).LongestWait; got != 0 {
		t.Errorf("a job waited %v s", got)
	}
}

func TestJobsWhoseMemoryDoesNotFitTogetherTakeTurns(t *testing.T) {
	jobs := []env.Job{job("a", 80, 0), job("b", 70, 0)}
	jobs[0].Memory, jobs[1].Memory = 460, 460
	policytest.Expect(t, New(), sharing(t, "gpu=1x1"), jobs, "a 70 gpu, b 0 gpu")
}

func TestCuckooWaitsForAFasterGPU(t *testing.T) {
	jobs := []env.Job{policytest.Job("a", 10, 100, 0), policytest.Job("b", 12, 100, 0)}
	policytest.Expect(t, New(), policytest.Cluster(t, "slow=1x1,fast=1x1", nil), jobs, "a 0 fast, b 10 fast")
}

func TestMuriIsBlindToDeadlines(t *testing.T) {
	jobs := []env.Job{policytest.Job("due", 20, 20, 20), policytest.Job("short", 10, 10, 0)}
	policytest.Expect(t, Muri(1), policytest.Cluster(t, "fast=1x1", nil), jobs, "due 10 fast, short 0 fast")
}

// onScenario returns the share of deadlines met and the mean JCT. A tail above 0
// scales each job and its slack by a log-normal with that sigma and a mean of 1.
func onScenario(t testing.TB, build func() env.Policy, episodes int, tail float64) (met, jct float64) {
	for seed := range uint64(episodes) {
		cluster, jobs := policytest.Scenario(t, "cuckoo", 100+seed)
		random := rand.New(rand.NewPCG(seed, 1))
		for i := range jobs {
			job, factor := &jobs[i], math.Exp(tail*random.NormFloat64()-tail*tail/2)
			job.Steps, job.Deadline = job.Steps*factor, job.Submit+(job.Deadline-job.Submit)*factor
		}
		result := policytest.Play(t, build(), cluster, jobs)
		met, jct = met+1-float64(result.Late)/float64(result.Deadlines), jct+result.MeanJCT
	}
	return met / float64(episodes), jct / float64(episodes)
}

func seededMuri() env.Policy { return Muri(1) }

func TestCuckooBeatsMuriOnThePapersSetUp(t *testing.T) {
	met, jct := onScenario(t, New, 6, 0)
	if muriMet, muriJCT := onScenario(t, seededMuri, 6, 0); met <= muriMet || jct >= muriJCT {
		t.Errorf("Cuckoo meets %.3f with mean JCT %.0f, and Muri %.3f with %.0f", met, jct, muriMet, muriJCT)
	}
}

// BenchmarkAblations makes the table of docs/methods/cuckoo.md.
func BenchmarkAblations(b *testing.B) {
	least := tuned().leastEfficiency
	for _, variant := range []struct {
		name  string
		build func() env.Policy
		tail  float64
	}{
		{"cuckoo", New, 0},
		{"no-packing", settings{leastEfficiency: math.Inf(1)}.policy, 0},
		{"efficiency-alone", settings{efficiencyWeight: 1, leastEfficiency: least}.policy, 0},
		{"untuned", settings{efficiencyWeight: 0.6, leastEfficiency: 1, chaseLost: true}.policy, 0},
		{"muri", seededMuri, 0},
		{"cuckoo-long-tail", New, 1},
		{"muri-long-tail", seededMuri, 1},
	} {
		b.Run(variant.name, func(b *testing.B) {
			met, jct := onScenario(b, variant.build, 50, variant.tail)
			b.ReportMetric(100*met, "%met")
			b.ReportMetric(jct, "s-JCT")
		})
	}
}

func BenchmarkDecideWith2000Waiting(b *testing.B) {
	cluster, drawn := policytest.Scenario(b, "cuckoo", 1)
	snapshot := env.Snapshot{Nodes: cluster.Nodes()}
	for seed := uint64(2); len(drawn) < 2000; seed++ {
		_, more := policytest.Scenario(b, "cuckoo", seed)
		drawn = append(drawn, more...)
	}
	for i, job := range drawn[:2000] {
		job.Name, job.Submit, job.Deadline = fmt.Sprint("j", i), 0, job.Deadline-job.Submit
		snapshot.Pending = append(snapshot.Pending, job)
	}
	s, err := env.Restore(snapshot, cluster.Profile(), env.Rules{})
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if d := New().Decide(s); d.Kind != env.Start {
			b.Fatal("no job starts")
		}
	}
}
