package env_test

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
)

// busyCluster has jobs of every kind that a snapshot is read differently for.
func busyCluster() env.Snapshot {
	const nodes = 250
	s, models := env.Snapshot{Now: 1000, Nodes: rowOfNodes(nodes, 4)}, profile.Builtin().Models()
	for i := range 6 * nodes {
		job := env.Job{Name: fmt.Sprint("j", i), Submit: float64(i % 700), GPUs: 1, Model: models[i%len(models)], Memory: 1000, Endless: i%97 == 0}
		job.User, job.Restart = fmt.Sprint("u", i%7), []*env.Restart{nil, new(env.Restart(60))}[i%2]
		if i%3 > 0 {
			job.Steps = float64(5000 + i)
		}
		if i < 3*nodes {
			s.Running = append(s.Running, env.RunningJob{Job: job, On: []string{fmt.Sprintf("n%d:%d", i/3, i%3)}, Elapsed: float64(i % 5)})
		} else {
			s.Pending = append(s.Pending, job)
		}
	}
	return s
}

func TestWorkersChangeNothing(t *testing.T) {
	lent := 0
	allAtOnce := func(tasks ...func()) {
		var all sync.WaitGroup
		for _, task := range slices.Backward(tasks) {
			all.Go(task)
		}
		all.Wait()
		lent += len(tasks)
	}
	var seen [][]any
	for _, learner := range []*env.Learner{{}, {Workers: allAtOnce}} {
		snapshot := busyCluster()
		state, err := learner.Restore(snapshot, nil, env.Rules{}, nil)
		if err != nil {
			t.Fatal(err)
		}
		seen = append(seen, []any{state.Snapshot(), describeCandidates(state)})

		snapshot.Pending[700].Name = "j3"
		_, err = learner.Restore(snapshot, nil, env.Rules{}, nil)
		wantError(t, err, "pending[700].job: an earlier job has the same name")
		snapshot.Pending[3].GPUs, snapshot.Pending[600].GPUs = -1, -1
		_, err = learner.Restore(snapshot, nil, env.Rules{}, nil)
		wantError(t, err, "pending[3].gpus")
	}
	if lent == 0 || !reflect.DeepEqual(seen[0], seen[1]) {
		t.Errorf("with %d tasks for workers, the states differ", lent)
	}
}
