package env_test

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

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

// A start may spare the state a look at the whole queue, which a snapshot always gets.
func TestATurnIsAfterAStartAsItsSnapshotHasIt(t *testing.T) {
	describe := func(s *env.State) (names []string) {
		for _, r := range s.Pending() {
			names = append(names, r.Name)
		}
		slices.Sort(names)
		return append(names, fmt.Sprint(s.Backlog().GPUs, s.Backlog().Savable, s.Backlog().Others))
	}
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		snapshot := env.Snapshot{Now: 2000, Nodes: w.cluster.Nodes(), Pending: w.jobs}
		s, err := env.Restore(snapshot, nil, w.options.Rules)
		for err == nil && len(s.Candidates()) > 0 && s.Candidates()[0].Job != nil && s.Candidates()[0].Stops == 0 {
			if err := s.Apply(s.Action(&s.Candidates()[0])); err != nil {
				t.Fatal(err)
			}
			var restored *env.State
			restored, err = env.Restore(s.Snapshot(), nil, w.options.Rules)
			if err == nil && !slices.Equal(describe(s), describe(restored)) {
				t.Fatalf("the turn has %q, and that of its snapshot %q", describe(s), describe(restored))
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}

func describeCandidates(s *env.State) (lines []string) {
	for _, c := range s.Candidates() {
		if c.Job != nil {
			lines = append(lines, fmt.Sprintf("%s %v %.4f", c.Job.Name, s.Action(&c).On, c.AddedCost+1e-7))
		}
	}
	return lines
}

func TestASnapshotOffersTheSameCandidates(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		w.jobs = w.jobs[:min(len(w.jobs), 60)]
		// A learner is shown each instant once, as a server is, and follows the gym's decisions.
		gym, policy, last := w.gym(t), reckless(w.seed), math.Inf(-1)
		learner, _ := env.NewLearner(nil)
		see := func(s *env.State) {
			if s.Now() == last {
				return
			}
			last = s.Now()
			var snapshot env.Snapshot
			text, _ := json.Marshal(s.Snapshot())
			if err := json.Unmarshal(text, &snapshot); err != nil {
				t.Fatal(err)
			}
			restored, err := learner.Restore(snapshot, nil, w.options.Rules, nil)
			if err != nil {
				t.Fatal(err)
			}
			if want, got := describeCandidates(s), describeCandidates(restored); !slices.Equal(want, got) {
				t.Fatalf("at %v the gym offers\n%q\nand the snapshot\n%q", s.Now(), want, got)
			}
		}
		visit := func(s *env.State) {
			see(s)
			learner.Follow(s)
		}
		gym.Watch(func(s *env.State) { visit(s.Clone()) })
		if _, err := gym.Play(env.PolicyFunc(func(s *env.State) env.Decision {
			visit(s)
			return policy.Decide(s)
		}), w.seed); err != nil {
			t.Fatal(err)
		}
	})
}
