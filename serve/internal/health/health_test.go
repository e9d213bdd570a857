package health

import (
	"slices"
	"testing"
	"time"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/serve/internal/api"
)

func TestJudge(t *testing.T) {
	using := func(index int, used float64) api.GPUReport {
		return api.GPUReport{Index: index, MemoryUsed: used, MemoryTotal: 81920, Healthy: new(true)}
	}
	reports, now := New(time.Minute), time.Now()
	if err := reports.Put("n", []api.GPUReport{
		using(0, 1200),  // idle
		using(1, 20000), // by work that the books lack
		using(2, 20000), // by a job that declared it
		using(3, 20000), // by a job for which the profile has far less
		{Index: 4, Healthy: new(false), Problem: "Xid 79"},
		{Index: 9, Healthy: new(false)}, // not in the snapshot
	}, now); err != nil {
		t.Fatal(err)
	}
	snapshot := env.Snapshot{
		Nodes: []env.Node{{Name: "n", GPUs: 8, Unavailable: []int{7}}, {Name: "silent", GPUs: 8}},
		Running: []env.RunningJob{
			{Job: env.Job{Memory: 19000}, On: []string{"n:2"}},
			{Job: env.Job{Model: "ResNet-18"}, On: []string{"n:3"}},
		},
	}
	nodes := reports.Judge(&snapshot, profile.Builtin(), now.Add(time.Minute))
	if !slices.Equal(nodes[0].Unavailable, []int{7, 1, 3, 4}) || nodes[0].Problems[4] != "Xid 79" || nodes[1].Unavailable != nil {
		t.Errorf("with a fresh report: %+v", nodes)
	}
	nodes = reports.Judge(&snapshot, profile.Builtin(), now.Add(2*time.Minute))
	if !slices.Equal(nodes[0].Unavailable, []int{7}) {
		t.Errorf("with a stale report: %+v", nodes)
	}
}
