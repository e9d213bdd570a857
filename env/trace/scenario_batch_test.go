package trace

import (
	"reflect"
	"testing"

	"github.com/roost/roost/env"
)

func TestCuckooAndHydraScenariosHaveTheirShape(t *testing.T) {
	for _, c := range []struct {
		name                          string
		gpus, jobs, leastDue, mostDue int
	}{
		{"cuckoo", 16, 521, 521, 521},
		{"hydra", 45, 400, 60, 100},
		{"hydra-heavy", 45, 400, 95, 145},
		{"plan", 24, 120, 28, 56},
	} {
		cluster, jobs, err := Scenario(c.name, 1)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := env.NewGym(cluster, jobs, env.DefaultOptions()); err != nil {
			t.Errorf("%s: %v", c.name, err)
		}
		due := 0
		for _, job := range jobs {
			if job.Deadline > 0 {
				due++
			}
		}
		if cluster.GPUs() != c.gpus || len(jobs) != c.jobs || due < c.leastDue || due > c.mostDue {
			t.Errorf("%s: %d GPUs, %d jobs, %d deadlines", c.name, cluster.GPUs(), len(jobs), due)
		}
		if _, again, _ := Scenario(c.name, 1); !reflect.DeepEqual(jobs, again) {
			t.Errorf("%s: one seed gave two workloads", c.name)
		}
	}
}
