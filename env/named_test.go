package env_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/roost/roost/env"
)

func rowOfNodes(nodes, gpus int) (row []env.Node) {
	for i := range nodes {
		row = append(row, env.Node{Name: fmt.Sprint("n", i), Type: "v100", GPUs: gpus})
	}
	return row
}

// A job that names a few nodes of many takes a short cut, which on a cluster of those alone it does not.
func TestNamedNodesAreAsAClusterOfTheirOwn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const named = 3
		job := timed("job", rapid.IntRange(1, 4*named).Draw(t, "gpus"), 100)
		job.Nodes, job.Exclusive = []string{"n2", "n0", "n1", "n0", "gone"}, true
		s := env.Snapshot{Pending: []env.Job{job}}
		for g, left := range rapid.SliceOfN(rapid.IntRange(0, 3), 4*named, 4*named).Draw(t, "left") {
			if left > 0 {
				s.Running = append(s.Running, env.RunningJob{Job: timed(fmt.Sprint(g), 1, float64(left)), On: []string{fmt.Sprintf("n%d:%d", g/4, g%4)}})
			}
		}
		var seen []string
		for _, nodes := range []int{named, 100} {
			s.Nodes = rowOfNodes(nodes, 4)
			state, err := env.Restore(s, nil, env.Rules{})
			if err != nil {
				t.Fatal(err)
			}
			r := state.Pending()[0]
			on := slices.Clone(state.Place(r, 0, r.GPUs))
			seen = append(seen, fmt.Sprint(on, state.RoomAt(r, 0, r.GPUs), state.Refusal(r)))
		}
		if seen[0] != seen[1] {
			t.Fatalf("alone %s, and among many %s", seen[0], seen[1])
		}
	})
}

func TestAJobWhoseNodeIsFreeIsWeighedBehindManyWhoseNodesAreFull(t *testing.T) {
	const nodes = 200
	s := env.Snapshot{Nodes: rowOfNodes(nodes, 1)}
	for i, node := range s.Nodes {
		job := timed(fmt.Sprint("for-", node.Name), 1, 100)
		job.Nodes, job.Exclusive = []string{node.Name}, true
		s.Pending = append(s.Pending, job)
		if i < nodes-1 {
			s.Running = append(s.Running, env.RunningJob{Job: timed(node.Name, 1, 50), On: []string{node.Name + ":0"}})
		}
	}
	state, err := env.Restore(s, nil, env.Rules{})
	succeed(t, err)
	if c := state.Candidates(); len(c) != 2 || c[0].Job.Name != "for-n199" {
		t.Errorf("the candidates are %+v", c)
	}
}

func TestOnlySoManyJobsShareAGPU(t *testing.T) {
	for _, kind := range []env.Job{{Fraction: 0.001}, {Sliced: true}} {
		s := env.Snapshot{Nodes: oneNode(1)}
		for i := range env.MaxTenants + 5 {
			kind.Name, kind.GPUs, kind.Duration, kind.Memory = fmt.Sprint(i), 1, 100, 1
			s.Pending = append(s.Pending, kind)
		}
		state, err := env.Restore(s, nil, env.Rules{})
		succeed(t, err)
		for range env.MaxTenants {
			succeed(t, state.Apply(env.Action{Kind: env.Start, Job: state.Pending()[0], On: []env.GPU{0}}))
		}
		wantError(t, state.Check(env.Action{Kind: env.Start, Job: state.Pending()[0], On: []env.GPU{0}}), "no room for another job")
		if c := state.Candidates(); len(c) != 1 {
			t.Errorf("%d candidates are left", len(c))
		}
	}
}
