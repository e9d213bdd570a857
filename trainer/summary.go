package trainer

import (
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/schedule"
)

// A Summary is one policy's results over all episodes. Counts are totals, and
// times are in seconds. P99JCT and the figures on waits are over all jobs; the other
// figures are means over episodes of those in [env.Result].
type Summary struct {
	Policy    string  `json:"policy"`
	Episodes  int     `json:"episodes"`
	Jobs      int     `json:"jobs"`
	Deadlines int     `json:"deadlines"`
	Late      int     `json:"late"`
	Cost      float64 `json:"cost"`
	MeanJCT   float64 `json:"mean_jct"`
	Decisions int     `json:"decisions"`
	Fallbacks int     `json:"fallbacks"`

	P99JCT      float64 `json:"p99_jct"`
	WeightedJCT float64 `json:"weighted_jct"`
	LongestWait float64 `json:"longest_wait"`
	Utilisation float64 `json:"utilisation"`
	Fairness    float64 `json:"fairness"`
	// MeanTardiness is 0 where no job is late. Energy is in joules; see [Evaluation.ModelledWatts].
	MeanTardiness float64 `json:"mean_tardiness"`
	Energy        float64 `json:"energy"`
	// TimeToAccuracy is the mean over the Searches that reached their target.
	TimeToAccuracy float64 `json:"time_to_accuracy,omitempty"`
	Searches       int     `json:"searches,omitempty"`

	// Stops counts those by the policy, and MostStops those of the job that had most. Failures counts
	// each time that a job lost its node. These and the GPU-seconds are all zero where neither happened.
	Stops       int     `json:"stops,omitempty"`
	StopsPerJob float64 `json:"stops_per_job,omitempty"`
	MostStops   int     `json:"most_stops,omitempty"`
	Failures    int     `json:"failures,omitempty"`
	// RestartGPUTime and LostGPUTime are totals of those in [env.Result], out of the HeldGPUTime
	// of all jobs. A GPU that two jobs share counts for each.
	RestartGPUTime float64 `json:"restart_gpu_time,omitempty"`
	LostGPUTime    float64 `json:"lost_gpu_time,omitempty"`
	HeldGPUTime    float64 `json:"held_gpu_time,omitempty"`

	// VsPacker is the cost minus the packer's, episode by episode.
	VsPacker Difference `json:"vs_packer"`
	// VsBaseline is the same against [Evaluation.Baseline].
	VsBaseline Difference `json:"vs_baseline"`

	// MeanWait and BoundedSlowdown are as in [Waits].
	MeanWait        float64 `json:"mean_wait"`
	BoundedSlowdown float64 `json:"bounded_slowdown"`
	// BySize begins with the smallest jobs, and the other two with the owner of most. A job
	// without an account counts to its user; where none has one, ByUser is empty.
	BySize    []Waits  `json:"waits_by_size"`
	ByAccount []Waits  `json:"waits_by_account,omitempty"`
	ByUser    []Waits  `json:"waits_by_user,omitempty"`
	WorseOff  WorseOff `json:"worse_off"`
	// Estimates are scored where run times were hidden.
	Estimates []EstimateScore `json:"estimates,omitempty"`

	// Confidence checks the agent's confidence against hindsight.
	Confidence []ConfidenceBin `json:"confidence,omitempty"`
	// Runs has the result of each episode.
	Runs []env.Result `json:"-"`
}

// A ConfidenceBin holds the decisions, among those in which the network and the
// packer differed, whose confidence lay between From and To.
type ConfidenceBin struct {
	From      float64 `json:"from"`
	To        float64 `json:"to"`
	Decisions int     `json:"decisions"`
	// Predicted is their mean confidence, and Observed the share in which the
	// network's choice proved no worse.
	Predicted float64 `json:"predicted"`
	Observed  float64 `json:"observed"`
}

func summarise(policy string, objective env.Objective, outcomes, packers, baseline []outcome) Summary {
	s := Summary{Policy: policy, Episodes: len(outcomes), Confidence: confidenceBins(outcomes)}
	n := float64(len(outcomes))
	for _, o := range outcomes {
		s.Runs = append(s.Runs, o.Result)
		s.Deadlines += o.Deadlines
		s.Late += o.Late
		s.Decisions += o.Decisions
		s.Fallbacks += o.Fallbacks
		s.Searches += o.Searches
		s.Stops += o.Stops
		s.Failures += o.Failures
		s.RestartGPUTime += o.RestartGPUTime
		s.LostGPUTime += o.LostGPUTime
		s.Cost += o.Cost / n
		s.MeanJCT += o.MeanJCT / n
		s.WeightedJCT += o.WeightedJCT / n
		s.MeanTardiness += o.MeanTardiness / n
		s.Energy += o.Energy / n
		s.Utilisation += o.Utilisation / n
		s.Fairness += o.Fairness / n
		s.TimeToAccuracy += o.TimeToAccuracy * float64(o.Searches)
	}
	s.TimeToAccuracy /= float64(max(s.Searches, 1))
	s.VsPacker, s.VsBaseline = costDifference(outcomes, packers, objective), costDifference(outcomes, baseline, objective)

	jobs := jobsOf(outcomes)
	jcts := make([]float64, len(jobs))
	for i := range jobs {
		jcts[i] = jobs[i].JCT()
	}
	slices.Sort(jcts)
	s.Jobs, s.P99JCT = len(jobs), stat.Quantile(0.99, stat.Empirical, jcts, nil)
	if s.Stops+s.Failures > 0 {
		s.StopsPerJob = float64(s.Stops) / float64(s.Jobs)
		for i := range jobs {
			s.MostStops, s.HeldGPUTime = max(s.MostStops, jobs[i].Stops()), s.HeldGPUTime+jobs[i].GPUTime()
		}
	}
	s.compareWaits(jobs, jobsOf(baseline))
	if hidden := slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool { return !o.hidden }); len(hidden) > 0 {
		s.Estimates = scoreEstimates(jobsOf(hidden))
	}
	return s
}

func jobsOf(outcomes []outcome) (jobs []schedule.Job) {
	for _, o := range outcomes {
		jobs = append(jobs, schedule.Jobs(o.Schedule)...)
	}
	return jobs
}

func confidenceBins(outcomes []outcome) []ConfidenceBin {
	// Tenths, as is usual in a reliability diagram; finer bins would hold too few verdicts.
	const count = 10
	bins := make([]ConfidenceBin, count)
	for _, o := range outcomes {
		for _, v := range o.verdicts {
			i := min(int(v.Confidence*count), count-1)
			bin, observed := &bins[i], 0.0
			if v.NoWorse() {
				observed = 1
			}
			bin.From, bin.To, bin.Decisions = float64(i)/count, float64(i+1)/count, bin.Decisions+1
			bin.Predicted += (v.Confidence - bin.Predicted) / float64(bin.Decisions)
			bin.Observed += (observed - bin.Observed) / float64(bin.Decisions)
		}
	}
	return slices.DeleteFunc(bins, func(bin ConfidenceBin) bool { return bin.Decisions == 0 })
}
