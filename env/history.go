package env

import "math"

// History is all that policies know of the past. It travels with snapshots, so
// a server needs no memory of its own.
type History struct {
	// Jobs counts the submissions so far, and LastSubmit is the time of the last.
	Jobs       int     `json:"jobs"`
	LastSubmit float64 `json:"last_submit"`
	// Typical averages the last few hundred submissions, Recent the last few.
	Typical Arrivals `json:"typical"`
	Recent  Arrivals `json:"recent"`
	// MeanWeight averages the weights of the last few hundred. Zero counts as 1.
	MeanWeight float64 `json:"mean_weight,omitempty"`
	// EstimateError is the mean of |ln(true work / estimate)| over the jobs that
	// ended lately. It stays 0 unless the source of the state measures it.
	EstimateError float64 `json:"estimate_error,omitempty"`
	// Worth is each GPU type's mean speed relative to a job's fastest type. It is
	// set in snapshots only; policies call [State.Worth].
	Worth map[string]float64 `json:"worth,omitempty"`
}

// Arrivals are running means over submitted jobs.
type Arrivals struct {
	Ideal   float64 `json:"ideal"`    // ideal time
	GPUs    float64 `json:"gpus"`     // size
	GPUTime float64 `json:"gpu_time"` // ideal time × size
	Gap     float64 `json:"gap"`      // seconds since the submission before
}

// How many jobs each running mean remembers.
const (
	typicalJobs = 256
	recentJobs  = 6
	errorJobs   = 16
)

func (a *Arrivals) add(r *Request, gap float64, jobs int) {
	weight := 1 / float64(jobs)
	a.Ideal += weight * (r.Ideal - a.Ideal)
	a.GPUs += weight * (float64(r.GPUs) - a.GPUs)
	a.GPUTime += weight * (r.idealGPUTime() - a.GPUTime)
	a.Gap += weight * (gap - a.Gap)
}

func (r *Request) idealGPUTime() float64 {
	if r.fractional() {
		return r.Ideal * r.Fraction
	}
	return r.Ideal * float64(r.GPUs)
}

// remember adds a submission to the history.
func (s *State) remember(r *Request) {
	h, gap := &s.history, 0.0
	if h.Jobs > 0 {
		gap = max(r.Submit-h.LastSubmit, 0)
	}
	h.Jobs++
	h.LastSubmit = r.Submit
	h.Typical.add(r, gap, min(h.Jobs, typicalJobs))
	h.MeanWeight = h.meanWeight() + (r.Weight-h.meanWeight())/float64(min(h.Jobs, typicalJobs))
	h.Recent.add(r, gap, min(h.Jobs, recentJobs))
	for t := range s.pools {
		worth := &s.pools[t].worth
		*worth += (r.Ideal/r.RunTime(t) - *worth) / float64(min(h.Jobs, typicalJobs))
	}
}

func (h *History) meanWeight() float64 {
	if h.MeanWeight == 0 {
		return 1
	}
	return h.MeanWeight
}

// Weight returns a job's weight relative to the running mean. Policies go by
// this, since the cost does not depend on the scale of weights.
func (s *State) Weight(r *Request) float64 { return r.Weight / s.history.meanWeight() }

// Ended records that a job's work turned out to be ratio times its estimate.
func (h *History) Ended(ratio float64) {
	if ratio != 1 || h.EstimateError != 0 {
		h.EstimateError += (math.Abs(math.Log(ratio)) - h.EstimateError) / errorJobs
	}
}

func (h *History) validate() error {
	const most = MaxTime * MaxGPUs
	for _, err := range [...]error{
		inRange("history.jobs", float64(h.Jobs), 0, 1e15),
		inRange("history.last_submit", h.LastSubmit, -MaxTime, MaxTime),
		inRange("history.mean_weight", h.MeanWeight, 0, most),
		inRange("history.estimate_error", h.EstimateError, 0, 1000),
		inRange("history.typical", min(h.Typical.Ideal, h.Typical.GPUs, h.Typical.GPUTime, h.Typical.Gap), 0, most),
		inRange("history.typical", max(h.Typical.Ideal, h.Typical.GPUs, h.Typical.GPUTime, h.Typical.Gap), 0, most),
		inRange("history.recent", min(h.Recent.Ideal, h.Recent.GPUs, h.Recent.GPUTime, h.Recent.Gap), 0, most),
		inRange("history.recent", max(h.Recent.Ideal, h.Recent.GPUs, h.Recent.GPUTime, h.Recent.Gap), 0, most),
	} {
		if err != nil {
			return err
		}
	}
	for _, worth := range h.Worth {
		if err := inRange("history.worth", worth, 0, 1); err != nil {
			return err
		}
	}
	return nil
}
