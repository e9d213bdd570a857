package plan

import (
	"slices"
	"testing"

	"github.com/roost/roost/agent/hydra"
	"github.com/roost/roost/agent/internal/policytest"
	"github.com/roost/roost/env"
)

func TestADeadlineTakesTheFastGPU(t *testing.T) {
	jobs := []env.Job{policytest.Job("due", 100, 200, 100), policytest.Job("a", 10, 20, 0), policytest.Job("b", 15, 30, 0)}
	policytest.Expect(t, New(1), policytest.Cluster(t, "fast=1x1,slow=1x1", nil), jobs, "due 0 fast, a 0 slow, b 20 slow")
}

func TestOneDeadlineIsGivenUpForTwo(t *testing.T) {
	jobs := []env.Job{policytest.Job("long", 30, 30, 30), policytest.Job("a", 15, 15, 35), policytest.Job("b", 16, 16, 35)}
	policytest.Expect(t, New(1), policytest.Cluster(t, "fast=1x1", nil), jobs, "long 31 fast, a 0 fast, b 15 fast")
}

func TestAHeavyJobGoesFirst(t *testing.T) {
	jobs := []env.Job{policytest.Job("light", 10, 10, 0), policytest.Job("heavy", 20, 20, 0)}
	jobs[1].Weight = 3
	policytest.Expect(t, New(1), policytest.Cluster(t, "fast=1x1", nil), jobs, "light 20 fast, heavy 0 fast")
}

func TestWithoutDeadlinesItReachesTheBound(t *testing.T) {
	cluster, jobs := policytest.Scenario(t, "plan", 1)
	for i := range jobs {
		jobs[i].Deadline = 0
	}
	if ratio := policytest.Play(t, New(1), cluster, jobs).MeanJCT / policytest.LeastJCT(cluster, jobs); ratio < 1-1e-9 || ratio > 1.002 {
		t.Errorf("mean JCT is %.4f times the least", ratio)
	}
}

func TestItBeatsHydraOnItsCases(t *testing.T) {
	cluster, jobs := policytest.Scenario(t, "hydra", 1)
	bound := policytest.LeastJCT(cluster, jobs)
	ours, theirs := policytest.Play(t, New(1), cluster, jobs), policytest.Play(t, hydra.New(), cluster, jobs)
	if ours.Late > 0 || ours.MeanJCT < bound || ours.MeanJCT > min(1.04*bound, theirs.MeanJCT) {
		t.Errorf("%d late, mean JCT %.0f; Hydra's is %.0f and the bound %.0f", ours.Late, ours.MeanJCT, theirs.MeanJCT, bound)
	}
}

func TestAnArrivalKeepsWhatTheBatchGained(t *testing.T) {
	cluster, jobs := policytest.Scenario(t, "plan", 1)
	alone := policytest.Play(t, New(1), cluster, jobs)
	extra := env.Job{Name: "extra", Submit: 1, GPUs: 1, RunTimes: map[string]float64{"v100": 1}}
	with := policytest.Play(t, New(1), cluster, append(slices.Clone(jobs), extra))
	if with.Late > alone.Late || with.MeanJCT > alone.MeanJCT {
		t.Errorf("%d late and mean JCT %.0f, from %d and %.0f", with.Late, with.MeanJCT, alone.Late, alone.MeanJCT)
	}
}

// BenchmarkAgainstTheBound makes the table of docs/methods/plan.md.
func BenchmarkAgainstTheBound(b *testing.B) {
	const cases = 10
	for _, scenario := range []string{"hydra", "hydra-heavy", "plan"} {
		for _, name := range []string{hydra.Name, Name} {
			b.Run(scenario+"/"+name, func(b *testing.B) {
				var above, worst, late float64
				for seed := range uint64(cases) {
					cluster, jobs := policytest.Scenario(b, scenario, 100+seed)
					policy := map[string]env.Policy{hydra.Name: hydra.New(), Name: New(1)}[name]
					result := policytest.Play(b, policy, cluster, jobs)
					b.StopTimer()
					percent := 100 * (result.MeanJCT/policytest.LeastJCT(cluster, jobs) - 1)
					above, worst, late = above+percent/cases, max(worst, percent), late+float64(result.Late)
					b.StartTimer()
				}
				b.ReportMetric(above, "%above")
				b.ReportMetric(worst, "%worst")
				b.ReportMetric(late, "late")
				b.ReportMetric(b.Elapsed().Seconds()/cases, "s/case")
			})
		}
	}
}
