package schedule

import (
	"testing"

	"github.com/roost/roost/env"
)

func TestAWaitIsAllTheTimeWithoutGPUs(t *testing.T) {
	stopped, plain := &env.Request{ID: 0, Job: env.Job{Submit: 10}}, &env.Request{ID: 1, Job: env.Job{Submit: 20}}
	jobs := Jobs([]env.Entry{
		{Job: stopped, Start: 15, End: 30}, {Job: stopped, Start: 30, End: 40}, {Job: stopped, Start: 100, End: 110},
		{Job: plain, Start: 40, End: 100},
	})
	if len(jobs) != 2 {
		t.Fatalf("%d jobs", len(jobs))
	}
	for i, want := range [][4]float64{{65, 100, 3, 15}, {20, 80, 1, 40}} {
		j := jobs[i]
		if got := [4]float64{j.Wait, j.JCT(), float64(len(j.Stretches)), j.Stretches[0].Start}; got != want {
			t.Errorf("job %d has the wait, JCT, stretches and first start %v, not %v", i, got, want)
		}
	}
}
