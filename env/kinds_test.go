package env_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/roost/roost/env"
)

func nodesOf(sizes ...int) (nodes []env.Node) {
	for i, gpus := range sizes {
		nodes = append(nodes, env.Node{Name: string(rune('a' + i)), Type: "v100", GPUs: gpus})
	}
	return nodes
}

// spreadOf returns the GPUs that the oldest waiting job would get on each node, as in "a4 b2".
func spreadOf(s *env.State) string {
	r, taken := s.Pending()[0], make([]int, len(s.Cluster().Nodes()))
	for _, g := range s.Place(r, 0, r.GPUs) {
		taken[s.Cluster().NodeOf(g)]++
	}
	var words []string
	for node, gpus := range taken {
		if gpus > 0 {
			words = append(words, fmt.Sprint(s.Cluster().Nodes()[node].Name, gpus))
		}
	}
	return strings.Join(words, " ")
}

func TestAGangStaysInOneRackOrZoneThatHasRoom(t *testing.T) {
	nodes := nodesOf(2, 2, 2, 2, 2, 2, 2)
	for i, place := range []string{"east/1", "west/1", "east/1", "west/2", "east/2", "west/3", "east/1"} {
		nodes[i].Zone, nodes[i].Rack, _ = strings.Cut(place, "/")
	}
	for gpus, want := range map[int]string{6: "a2 c2 g2", 8: "a2 c2 e2 g2", 14: "a2 b2 c2 d2 e2 f2 g2"} {
		if got := spreadOf(restored(t, nodes, env.Rules{}, fmt.Sprintf("job,submit,gpus,duration j,0,%d,9", gpus))); got != want {
			t.Errorf("%d GPUs go to %s, want %s", gpus, got, want)
		}
	}
	nodes[6].Rack = "3" // no rack has room now, and the smaller zone has
	if got := spreadOf(restored(t, nodes, env.Rules{}, "job,submit,gpus,duration j,0,6,9")); got != "b2 d2 f2" {
		t.Errorf("the gang goes to %s", got)
	}
}

func TestUnequalPodsTakeJustTheirGPUs(t *testing.T) {
	const job = "job,submit,gpus,pod_sizes,duration j,0,9,1|4|4,9"
	for want, sizes := range map[string][]int{"a1 b4 c4": {2, 4, 6}, "a9": {9}, "a5 b4": {7, 4}} {
		if got := spreadOf(restored(t, nodesOf(sizes...), env.Rules{}, job)); got != want {
			t.Errorf("on nodes of %v the pods go to %s, want %s", sizes, got, want)
		}
	}
	s := restored(t, nodesOf(7, 4), env.Rules{}, job)
	if s.Check(env.Action{Kind: env.Start, Job: s.Pending()[0], On: []env.GPU{0, 1, 2, 3, 4, 5, 6, 7, 8}}) == nil {
		t.Error("a pod may be split between nodes")
	}
	if _, err := env.Restore(env.Snapshot{Nodes: nodesOf(7, 3), Pending: table(t, job)}, nil, env.Rules{}); err == nil {
		t.Error("nodes of 7 and 3 are taken to hold two pods of 4")
	}
}

// The gym checks each action, so an episode that ends has had only whole pods.
func TestEpisodesWithUnequalPodsEnd(t *testing.T) {
	for seed := range uint64(40) {
		random, nodes := rand.New(rand.NewPCG(seed, 0)), nodesOf(4, 8, 3, 8, 5)
		for i := range nodes {
			nodes[i].Zone = fmt.Sprint(random.IntN(2))
		}
		var jobs []env.Job
		for i := range 30 {
			job := env.Job{Name: fmt.Sprint(i), Submit: float64(20 * i), Duration: float64(50 + random.IntN(500)), GoesFirst: i%7 == 0, Restart: new(env.Restart(5))}
			for range 1 + random.IntN(3) {
				job.PodSizes = append(job.PodSizes, 1+random.IntN(5))
				job.GPUs += job.PodSizes[len(job.PodSizes)-1]
			}
			jobs = append(jobs, job)
		}
		cluster, err := env.NewCluster(nodes, nil)
		succeed(t, err)
		gym, err := env.NewGym(cluster, jobs, env.Options{Rules: env.Rules{MaxWait: float64(200 * (seed % 2))}})
		succeed(t, err)
		_, err = gym.Play(env.PolicyFunc(func(s *env.State) env.Decision {
			return env.Decision{Action: s.Action(&s.Candidates()[random.IntN(len(s.Candidates()))])}
		}), seed)
		succeed(t, err)
	}
}

func TestAJobThatGoesFirstHasTheNextRoom(t *testing.T) {
	const rows = `job,submit,gpus,duration,goes_first  a,0,1,100, b,0,1,300, lost,10,2,900,%s c,20,1,250, d,20,1,260,`
	expectStarts(t, oneNode(2), env.Rules{}, fmt.Sprintf(rows, ""), "c@100 d@300 lost@560")
	expectStarts(t, oneNode(2), env.Rules{}, fmt.Sprintf(rows, "true"), "lost@300")
	expectStarts(t, oneNode(2), env.Rules{}, fmt.Sprintf(rows, "true")+" brief,20,1,5,", "lost@300 brief@1200")
}

func TestNothingCountsOnAnEndlessJob(t *testing.T) {
	snapshot := env.Snapshot{Now: 1000, Nodes: nodesOf(2, 2), Pending: table(t, "job,submit,gpus,pod_gpus,duration,account big,0,2,2,60,web")}
	snapshot.Nodes[0].Resources = map[string]float64{"cpu": 8}
	snapshot.Running = []env.RunningJob{
		{Job: env.Job{Name: "replica", Account: "web", GPUs: 1, Duration: 1, Endless: true, Resources: map[string]float64{"cpu": 6}}, On: []string{"a:0"}},
		{Job: env.Job{Name: "batch", GPUs: 1, Duration: 9000}, On: []string{"b:0"}},
	}
	s, err := env.Restore(snapshot, nil, env.Rules{MaxWait: 10})
	succeed(t, err)
	if _, reserved := s.Reservation(); !slices.Equal(reserved, []int{1}) || s.Active() != 1 || s.Cluster().Nodes()[0].Resources["cpu"] != 2 {
		t.Errorf("the guard holds %v, %d jobs will end, and the first node is %+v", reserved, s.Active(), s.Cluster().Nodes()[0])
	}
	again, err := env.Restore(s.Snapshot(), nil, env.Rules{FairShare: &env.FairShare{Quotas: map[string]int{"web": 2}}})
	succeed(t, err)
	if !reflect.DeepEqual(again.Cluster().Nodes(), s.Cluster().Nodes()) || !strings.Contains(fmt.Sprint(again.Refusal(again.Pending()[0])), "holds 1 of 2") {
		t.Errorf("restored again, the nodes are %+v, and the refusal %v", again.Cluster().Nodes(), again.Refusal(again.Pending()[0]))
	}
}
