package hydra

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/roost/roost/agent/internal/policytest"
	"github.com/roost/roost/agent/internal/queues"
	"github.com/roost/roost/env"
)

var unbounded = cost{math.Inf(1), math.Inf(1)}

// bestOfAll tries every order of items[fixed:].
func bestOfAll(start float64, items []item, fixed int) cost {
	if fixed == len(items) {
		return judge(start, items)
	}
	best := unbounded
	for i := fixed; i < len(items); i++ {
		items[fixed], items[i] = items[i], items[fixed]
		if c := bestOfAll(start, items, fixed+1); c.less(best) {
			best = c
		}
		items[fixed], items[i] = items[i], items[fixed]
	}
	return best
}

func TestBranchAndBoundAgreesWithBruteForce(t *testing.T) {
	random, beyondRepair := rand.New(rand.NewPCG(1, 0)), 0
	for range 2000 {
		start, items := float64(random.IntN(10)), make([]item, 1+random.IntN(7))
		for i := range items {
			items[i] = item{job: i, length: float64(1 + random.IntN(20)), lag: float64(random.IntN(3)), due: math.Inf(1)}
			if random.IntN(3) > 0 {
				items[i].due = float64(random.IntN(70))
			}
		}
		slices.SortFunc(items, shorter)
		want := bestOfAll(start, items, 0)
		s := sorter{budget: math.MaxInt, each: math.MaxInt}
		if order, got, _ := s.order(start, items, unbounded); got != want || judge(start, order) != want {
			t.Fatalf("%v from %v: cost %v, want %v", items, start, got, want)
		}
		if want.less(judge(start, repair(start, items))) {
			beyondRepair++
		}
	}
	if beyondRepair < 100 {
		t.Errorf("only %d queues needed the search", beyondRepair)
	}
}

// plainly is the method as it is stated, with no bound and nothing kept.
func plainly(_ context.Context, p *queues.Problem) queues.Plan {
	held, placed := make([][]item, len(p.Queues)), make([]bool, len(p.Jobs))
	for range p.Jobs {
		best, queue := offer{cost: unbounded}, 0
		for q := range p.Queues {
			for job, task := range p.Queues[q].Tasks {
				items := append(slices.Clone(held[q]), item{job, task.Length, task.Lag, task.Due})
				slices.SortFunc(items, shorter)
				s := sorter{budget: math.MaxInt, each: math.MaxInt}
				if order, c, _ := s.order(p.Queues[q].Ready, items, unbounded); !placed[job] && c.less(best.cost) {
					best, queue = offer{job, order, c}, q
				}
			}
		}
		held[queue], placed[best.job] = best.order, true
	}
	plan := make(queues.Plan, len(held))
	for q := range held {
		for _, it := range held[q] {
			plan[q] = append(plan[q], it.job)
		}
	}
	return plan
}

func TestShortcutsChangeNoSchedule(t *testing.T) {
	cluster, late := policytest.Cluster(t, "A100=2x1,V100=2x1,GTX2080Ti=2x1", nil), 0
	for seed := range uint64(20) {
		_, jobs := policytest.Scenario(t, "hydra-heavy", seed)
		got := policytest.Play(t, New(), cluster, jobs[:36])
		want := policytest.Play(t, queues.Policy(Name, depth, plainly), cluster, jobs[:36])
		late += want.Late
		if got.Cost != want.Cost {
			t.Errorf("seed %d: cost %v, want %v", seed, got.Cost, want.Cost)
		}
	}
	if late == 0 {
		t.Error("no case had a late job")
	}
}

func TestADeadlineGoesBeforeAShorterJob(t *testing.T) {
	jobs := []env.Job{policytest.Job("short", 10, 500, 0), policytest.Job("due", 40, 500, 55), policytest.Job("next", 20, 500, 0)}
	policytest.Expect(t, New(), policytest.Cluster(t, "fast=1x1,slow=1x1", nil), jobs, "short 0 fast, due 10 fast, next 50 fast")
}

func TestALostDeadlineIsNotChased(t *testing.T) {
	jobs := []env.Job{policytest.Job("lost", 40, 40, 30), policytest.Job("short", 10, 10, 0)}
	policytest.Expect(t, New(), policytest.Cluster(t, "fast=1x1", nil), jobs, "lost 10 fast, short 0 fast")
}
