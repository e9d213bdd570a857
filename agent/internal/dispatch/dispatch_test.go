package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/roost/roost/agent/internal/policytest"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

func TestLeastAgreesWithSorting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var jobs []*env.Request
		for id, key := range rapid.SliceOfN(rapid.SampledFrom([]float64{1, 2, 3, 4, 5, math.Inf(1)}), 0, 40).Draw(t, "keys") {
			jobs = append(jobs, &env.Request{ID: id, Ideal: key})
		}
		n := rapid.IntRange(0, 12).Draw(t, "n")
		want := slices.DeleteFunc(slices.Clone(jobs), func(r *env.Request) bool { return math.IsInf(r.Ideal, 1) })
		slices.SortStableFunc(want, func(a, b *env.Request) int { return cmp.Compare(a.Ideal, b.Ideal) })
		if got := Least(jobs, n, func(r *env.Request) float64 { return r.Ideal }); !slices.Equal(got, want[:min(n, len(want))]) {
			t.Fatalf("got %v", got)
		}
	})
}

func firstThatFits(s *env.State) env.Decision {
	for _, r := range s.Pending() {
		if a, fits := Fastest(s, r); fits {
			return env.Decision{Action: a}
		}
	}
	return env.Decision{Action: WaitOrAny(s)}
}

func TestAKeptCalendarAgreesWithANewOne(t *testing.T) {
	jobs, err := trace.Generate(trace.Workload{Jobs: 150, Load: 2}, 1)
	if err != nil {
		t.Fatal(err)
	}
	var kept Bookings
	policytest.Play(t, env.PolicyFunc(func(s *env.State) env.Decision {
		var fresh Bookings
		fresh.Reset(s)
		kept.Reset(s)
		if !slices.Equal(kept.Order(), fresh.Order()) || !reflect.DeepEqual(kept.Carve(2), fresh.Carve(2)) {
			t.Fatalf("at %v the order is %v, want %v", s.Now(), kept.Order(), fresh.Order())
		}
		kept.Book(kept.Carve(1)[0], 1e6)
		kept.Narrow(s.Pending()[:1], 5)
		return firstThatFits(s)
	}), policytest.Cluster(t, trace.DefaultCluster, nil), jobs)
}

func TestANarrowCalendarKeepsIdleGPUsAndThoseThatComeFreeFirst(t *testing.T) {
	var jobs []env.Job
	for i := range 9 {
		jobs = append(jobs, policytest.Job(fmt.Sprint("j", i), float64(100-i), 1, 0))
	}
	s := policytest.Start(t, policytest.Cluster(t, "fast=8x1", nil), jobs)
	for range 7 {
		if err := s.Apply(firstThatFits(s).Action); err != nil {
			t.Fatal(err)
		}
	}
	var k Bookings
	k.Reset(s)
	k.Narrow(s.Pending()[:1], 2)
	if want := []env.GPU{7, 6, 5, 4}; !slices.Equal(k.Order(), want) {
		t.Errorf("it keeps %v, want %v", k.Order(), want)
	}
}

func TestAMethodThatWeighsFewJobsIsAskedUntilTheClusterIsFull(t *testing.T) {
	oneAtATime := Policy("test", func(_ context.Context, s *env.State) Round {
		a := firstThatFits(s).Action
		a.On = slices.Clone(a.On)
		return Round{Starts: []env.Action{a}, Weighed: 1}
	})
	jobs := []env.Job{policytest.Job("a", 10, 10, 0), policytest.Job("b", 10, 10, 0), policytest.Job("c", 10, 10, 0)}
	policytest.Expect(t, oneAtATime, policytest.Cluster(t, "fast=1x3", nil), jobs, "a 0 fast, b 0 fast, c 0 fast")
}
