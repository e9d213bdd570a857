package env_test

import (
	"fmt"
	"log"

	"github.com/roost/roost/env"
)

// quickest is a whole policy: it starts whichever job would end first.
type quickest struct{}

func (quickest) Decide(s *env.State) env.Decision {
	candidates := s.Candidates()
	best := &candidates[0]
	for i, c := range candidates {
		if c.Job != nil && c.RunTime < best.RunTime {
			best = &candidates[i]
		}
	}
	return env.Decision{Action: s.Action(best)}
}

// A policy of your own is one method.
func Example() {
	cluster, err := env.NewCluster([]env.Node{{Name: "a", Type: "v100", GPUs: 1}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	gym, err := env.NewGym(cluster, []env.Job{
		{Name: "long", GPUs: 1, Duration: 300},
		{Name: "short", GPUs: 1, Duration: 100, Deadline: 150},
	}, env.DefaultOptions())
	if err != nil {
		log.Fatal(err)
	}
	result, err := gym.Play(quickest{}, 1)
	if err != nil {
		log.Fatal(err)
	}
	for _, e := range result.Schedule {
		fmt.Printf("%s runs from %.0f to %.0f\n", e.Job.Name, e.Start, e.End)
	}
	fmt.Printf("%d late, cost %.4f\n", result.Late, result.Cost)
	// Output:
	// long runs from 100 to 400
	// short runs from 0 to 100
	// 0 late, cost 0.0625
}
