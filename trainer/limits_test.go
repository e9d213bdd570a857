package trainer

import (
	"slices"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

func TestTrueRunTimesStandInForMissingLimits(t *testing.T) {
	nodes, _ := env.ParseCluster(trace.DefaultCluster)
	cluster, _ := env.NewCluster(nodes, nil)
	jobs, err := trace.Generate(trace.Workload{Jobs: 80, Load: 4}, 1)
	if err != nil {
		t.Fatal(err)
	}
	policies := []string{"backfill", "fair-share", "qssf"}
	for _, c := range []struct {
		limit float64  // of the first job; no other has one
		blind []string // the policies whose cost changes when run times are hidden
		notes int
	}{{0, policies[2:], 1}, {365 * 86400, policies[2:], 1}, {3600, policies, 0}} {
		jobs[0].Limit = c.limit
		known := Episode{Cluster: cluster, Jobs: jobs, Options: env.DefaultOptions()}
		hidden := known
		hidden.Options.HiddenRunTimes = true
		e, err := Evaluate(t.Context(), []Episode{known, hidden}, policies, agent.DefaultOptions())
		if err != nil {
			t.Fatal(err)
		}
		var blind []string
		for _, r := range e.Results {
			if r.Runs[0].Cost != r.Runs[1].Cost {
				blind = append(blind, r.Policy)
			}
			if (r.Estimates != nil) != slices.Contains(c.blind, r.Policy) {
				t.Errorf("with a limit of %v, %s has the estimates %v", c.limit, r.Policy, r.Estimates)
			}
		}
		if !slices.Equal(blind, c.blind) || len(e.Notes) != c.notes {
			t.Errorf("with a limit of %v, run times are hidden from %v, and the notes are %q", c.limit, blind, e.Notes)
		}
	}
}
