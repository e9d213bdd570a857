package trainer

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/roost/roost/env"
)

// A Summary is one policy's results over all episodes. Counts are totals, and
// times are in seconds. P99JCT and LongestWait are over all jobs; the other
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
	// TimeToAccuracy is the mean over the Searches that reached their target.
	TimeToAccuracy float64 `json:"time_to_accuracy,omitempty"`
	Searches       int     `json:"searches,omitempty"`

	// VsPacker is the cost minus the packer's, episode by episode.
	VsPacker Difference `json:"vs_packer"`
	// Confidence checks the agent's confidence against hindsight.
	Confidence []ConfidenceBin `json:"confidence,omitempty"`
	// Runs has the result of each episode.
	Runs []env.Result `json:"-"`
}

// A Difference is the mean of paired differences.
type Difference struct {
	Mean float64 `json:"mean"`
	// Interval is Student's 95% interval; nil for a single episode.
	Interval *[2]float64 `json:"interval_95,omitempty"`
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

func summarise(policy string, outcomes, packers []outcome) Summary {
	s := Summary{Policy: policy, Episodes: len(outcomes), Confidence: confidenceBins(outcomes)}
	n := float64(len(outcomes))
	var jcts, differences []float64
	for i, o := range outcomes {
		s.Runs = append(s.Runs, o.Result)
		s.Jobs += len(o.Schedule)
		s.Deadlines += o.Deadlines
		s.Late += o.Late
		s.Decisions += o.Decisions
		s.Fallbacks += o.Fallbacks
		s.Searches += o.Searches
		s.Cost += o.Cost / n
		s.MeanJCT += o.MeanJCT / n
		s.WeightedJCT += o.WeightedJCT / n
		s.Utilisation += o.Utilisation / n
		s.Fairness += o.Fairness / n
		s.TimeToAccuracy += o.TimeToAccuracy * float64(o.Searches)
		s.LongestWait = max(s.LongestWait, o.LongestWait)
		differences = append(differences, o.Cost-packers[i].Cost)
		for _, e := range o.Schedule {
			jcts = append(jcts, e.End-e.Job.Submit)
		}
	}
	s.TimeToAccuracy /= float64(max(s.Searches, 1))
	slices.Sort(jcts)
	s.P99JCT = stat.Quantile(0.99, stat.Empirical, jcts, nil)
	s.VsPacker = meanDifference(differences)
	return s
}

func meanDifference(differences []float64) Difference {
	d, n := Difference{Mean: stat.Mean(differences, nil)}, float64(len(differences))
	if n > 1 {
		t := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975)
		half := t * stat.StdDev(differences, nil) / math.Sqrt(n)
		d.Interval = &[2]float64{d.Mean - half, d.Mean + half}
	}
	return d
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
