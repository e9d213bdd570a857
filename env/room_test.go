package env_test

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
)

// A state remembers when jobs of one kind have room, and a new copy of it remembers nothing.
func TestRoomIsExpectedAlikeWhateverWasAskedBefore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		w.jobs = w.jobs[:min(len(w.jobs), 20)]
		var imagined env.Gym
		w.play(t, func(_ *env.Gym, s *env.State) {
			imagined.Imagine(s)
			reused := imagined.State()
			for _, r := range s.Pending() {
				for i := range 2 * s.Cluster().Types() {
					kind, gpus := i/2, r.GPUs<<(i%2)
					if own, copied, want := s.RoomAt(r, kind, gpus), reused.RoomAt(r, kind, gpus), s.Clone().RoomAt(r, kind, gpus); own != want || copied != want {
						t.Fatalf("%s has room at %v, in a reused copy at %v, and at %v if it is asked about first", r.Name, own, copied, want)
					}
				}
			}
		})
	})
}

// In each case the first job has room on a node that is busy for 100 s, and the second only on one that is for 200.
func TestJobsThatHardlyDifferHaveRoomAtTheirOwnTimes(t *testing.T) {
	for name, differ := range map[string]func(nodes []env.Node, first, second *env.Job){
		"memory": func(nodes []env.Node, first, second *env.Job) {
			nodes[0].Memory, nodes[1].Memory, first.Memory, second.Memory = 16000, 32000, 16000, 32000
		},
		"resources": func(nodes []env.Node, first, second *env.Job) {
			first.Resources, second.Resources = map[string]float64{"nic": 12}, map[string]float64{"nic1": 2}
			nodes[0].Resources, nodes[1].Resources = first.Resources, second.Resources
		},
		"nodes": func(_ []env.Node, first, second *env.Job) {
			first.Nodes, second.Nodes = []string{"n1", "x", "n0"}, []string{"n1", "x n0"}
		},
	} {
		s := env.Snapshot{Nodes: rowOfNodes(2, 1)}
		for i := range s.Nodes {
			s.Pending = append(s.Pending, timed(fmt.Sprint("new-", i), 1, 50))
			s.Running = append(s.Running, env.RunningJob{Job: timed(fmt.Sprint("old-", i), 1, float64(100*(i+1))), On: []string{fmt.Sprintf("n%d:0", i)}})
		}
		differ(s.Nodes, &s.Pending[0], &s.Pending[1])
		wantRoom(t, name, s, nil, "100 200")
	}
}

func TestAGangThatCannotSpreadHasRoomLater(t *testing.T) {
	speeds, err := profile.New(profile.Table{Speeds: []profile.Speed{
		{Model: "loose", Type: "v100", GPUs: 2, Steps: 1}, {Model: "loose", Type: "v100", GPUs: 2, Spread: true, Steps: 1},
		{Model: "tight", Type: "v100", GPUs: 2, Steps: 1}, {Model: "tight", Type: "v100", GPUs: 2, Spread: true},
	}})
	if err != nil {
		t.Fatal(err)
	}
	s := env.Snapshot{Nodes: rowOfNodes(2, 2), Pending: []env.Job{{Name: "a", Model: "loose", GPUs: 2, Steps: 9}, {Name: "b", Model: "tight", GPUs: 2, Steps: 9}}}
	for g, left := range []float64{100, 200, 100, 300} {
		job := env.Job{Name: fmt.Sprint(g), GPUs: 1, RunTimes: map[string]float64{"v100": left}}
		s.Running = append(s.Running, env.RunningJob{Job: job, On: []string{fmt.Sprintf("n%d:%d", g/2, g%2)}})
	}
	wantRoom(t, "gangs", s, speeds, "100 200")
}

func wantRoom(t *testing.T, name string, snapshot env.Snapshot, speeds *profile.Profile, want string) {
	t.Helper()
	s, err := env.Restore(snapshot, speeds, env.Rules{})
	if err != nil {
		t.Fatal(err)
	}
	first, second := s.Pending()[0], s.Pending()[1]
	if got := fmt.Sprintf("%.0f %.0f", s.RoomAt(first, 0, first.GPUs), s.RoomAt(second, 0, second.GPUs)); got != want {
		t.Errorf("%s: they have room at %s, want %s", name, got, want)
	}
}
