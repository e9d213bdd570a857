package bridge

import "github.com/roost/roost/env"

// A description says by name what the features of an observation say in numbers.
type description struct {
	Now        float64     `json:"now"`
	Candidates []candidate `json:"candidates"`
	// Down names the nodes that have no GPU available.
	Down []string `json:"down"`
	// Stuck says why the episode was truncated, if that was because it could never end.
	Stuck string `json:"stuck,omitempty"`
}

// A candidate with no job waits. One with no GPUs leaves its job where it runs, and only stops others.
type candidate struct {
	Job     string   `json:"job,omitempty"`
	GPUs    []string `json:"gpus,omitempty"`
	Stops   []string `json:"stops,omitempty"`
	RunTime float64  `json:"run_time,omitempty"`
}

func (e *environment) describe() description {
	state := e.last.State
	d := description{Now: state.Now(), Candidates: []candidate{}, Down: []string{}, Stuck: e.stuck()}
	for _, node := range state.Snapshot().Nodes {
		if len(node.Unavailable) == node.GPUs {
			d.Down = append(d.Down, node.Name)
		}
	}
	if e.idle() {
		d.Candidates = append(d.Candidates, candidate{})
	} else if !e.last.Terminated {
		candidates := state.Candidates()
		for i := range candidates {
			d.Candidates = append(d.Candidates, describeCandidate(state, &candidates[i]))
		}
	}
	return d
}

func describeCandidate(state *env.State, c *env.Candidate) candidate {
	if c.Job == nil {
		return candidate{}
	}
	action := state.Action(c)
	described := candidate{Job: c.Job.Name, GPUs: state.Cluster().GPUNames(action.On), RunTime: c.RunTime}
	for _, stopped := range action.Stops {
		described.Stops = append(described.Stops, stopped.Name)
	}
	return described
}
