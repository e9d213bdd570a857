package queues

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/roost/roost/agent/internal/policytest"
	"github.com/roost/roost/env"
)

// inTurn deals the jobs out to the queues, and notes how many were new.
func inTurn(news *[]int) env.Policy {
	return Policy("test", mostJobs, func(_ context.Context, p *Problem) Plan {
		*news = append(*news, p.New)
		plan := make(Plan, len(p.Queues))
		for job := range p.Jobs {
			plan[job%len(plan)] = append(plan[job%len(plan)], job)
		}
		return plan
	})
}

func alike(n int) (jobs []env.Job) {
	for i := range n {
		jobs = append(jobs, policytest.Job(fmt.Sprint("j", i), 10, 20, 0))
	}
	return jobs
}

func TestAPlanLastsUntilAJobArrives(t *testing.T) {
	jobs := alike(11)
	jobs[10].Submit = 25
	var news []int
	policytest.Play(t, inTurn(&news), policytest.Cluster(t, "fast=1x1,slow=1x1", nil), jobs)
	if !slices.Equal(news, []int{10, 1}) {
		t.Errorf("the plans had %v new jobs, want 10 and 1", news)
	}
}

func TestAWrongEstimateEndsAPlan(t *testing.T) {
	gym, err := env.NewGym(policytest.Cluster(t, "fast=2x1", nil), alike(10), env.Options{EstimateError: 0.5})
	if err != nil {
		t.Fatal(err)
	}
	var news []int
	if _, err := gym.Play(inTurn(&news), 1); err != nil || len(news) < 5 {
		t.Errorf("%d plans for 10 wrong estimates (%v)", len(news), err)
	}
}

func TestAQueueBeyondTheHorizonKeepsAllGPUsBusy(t *testing.T) {
	var news []int
	result := policytest.Play(t, inTurn(&news), policytest.Cluster(t, "fast=5x8", nil), alike(2*mostJobs))
	if result.Utilisation < 0.999 || len(news) > 4 {
		t.Errorf("utilisation %v, from %d plans", result.Utilisation, len(news))
	}
}

func TestOnlyAJobThatDelaysNoGangPassesIt(t *testing.T) {
	gang := policytest.Job("gang", 10, 10, 0)
	gang.GPUs = 2
	jobs := []env.Job{policytest.Job("first", 50, 50, 0), gang, policytest.Job("long", 80, 80, 0), policytest.Job("short", 30, 30, 0)}
	inOrder := Policy("test", mostJobs, func(_ context.Context, p *Problem) Plan {
		plan := make(Plan, len(p.Queues))
		for job := range p.Jobs {
			plan[0] = append(plan[0], job)
		}
		return plan
	})
	policytest.Expect(t, inOrder, policytest.Cluster(t, "fast=1x2", nil), jobs, "first 0 fast, gang 50 fast, long 60 fast, short 0 fast")
}

func TestANewEstimateDoesNotMakeAJobNew(t *testing.T) {
	gym, err := env.NewGym(policytest.Cluster(t, "fast=2x1", nil), alike(10), env.Options{HiddenRunTimes: true})
	if err != nil {
		t.Fatal(err)
	}
	var news []int
	if _, err := gym.Play(inTurn(&news), 1); err != nil || len(news) < 2 || slices.Max(news[1:]) > 0 {
		t.Errorf("the plans had %v new jobs, want none after the first (%v)", news, err)
	}
}
