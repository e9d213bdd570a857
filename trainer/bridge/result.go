package bridge

// A result is what an episode came to. One that has not terminated is sent as null.
type result struct {
	Metrics  map[string]any `json:"metrics"`
	Schedule []stretch      `json:"schedule"`
}

// A stretch gives the job as it truly was.
type stretch struct {
	Job      string   `json:"job"`
	Start    float64  `json:"start"`
	End      float64  `json:"end"`
	GPUs     []string `json:"gpus"`
	Failed   bool     `json:"failed"`
	Energy   float64  `json:"energy"`
	Submit   float64  `json:"submit"`
	Ideal    float64  `json:"ideal"`
	Deadline *float64 `json:"deadline"`
	Weight   float64  `json:"weight"`
	User     string   `json:"user"`
	Account  string   `json:"account"`
}

func (e *environment) result() *result {
	if !e.over {
		return nil
	}
	r, err := e.gym.Result()
	if err != nil {
		return nil
	}
	out := &result{Schedule: make([]stretch, len(r.Schedule)), Metrics: map[string]any{
		"cost": r.Cost, "jobs": r.Jobs, "deadlines": r.Deadlines, "late": r.Late, "mean_jct": r.MeanJCT, "weighted_jct": r.WeightedJCT,
		"bounded_slowdown": 1 + r.Terms.Slowdown, "mean_tardiness": r.MeanTardiness, "energy": r.Energy, "longest_wait": r.LongestWait,
		"utilisation": r.Utilisation, "fairness": r.Fairness, "stops": r.Stops, "failures": r.Failures,
	}}
	for i, entry := range r.Schedule {
		job := entry.Job
		out.Schedule[i] = stretch{
			Job: job.Name, Start: entry.Start, End: entry.End, GPUs: e.gym.State().Cluster().GPUNames(entry.On), Failed: entry.Failed, Energy: entry.Energy,
			Submit: job.Submit, Ideal: job.Ideal, Weight: job.Weight, User: job.User, Account: job.Account,
		}
		if job.Deadline != 0 {
			out.Schedule[i].Deadline = &job.Deadline
		}
	}
	return out
}
