package env

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"math"
	"slices"
)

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
	// LastEnd is the time of the last end that it was told of, so that none is told twice.
	LastEnd float64 `json:"last_end,omitempty"`
	// Counted says which of the jobs that wait or run are in the sums, so that one
	// which shows up late is still added. It is opaque, and set in snapshots only.
	Counted string `json:"counted,omitempty"`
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

// How many jobs each running mean remembers: enough for a steady unit of time, few
// enough to show a burst, and enough to average out single errors. Networks were
// trained on these, so they cannot change.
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

// past is a History as a State keeps it up.
type past struct {
	History
	speeds []float64 // History.Worth, by type
}

func (p *past) reset(c *Cluster) {
	p.History, p.speeds = History{}, append(p.speeds[:0], make([]float64, c.Types())...)
}

func (p *past) copyFrom(src *past) { p.History, p.speeds = src.History, reuse(p.speeds, src.speeds) }

// submitted adds a job, which need not be the youngest.
func (p *past) submitted(r *Request) {
	if p.Jobs == 0 {
		p.LastSubmit = r.Submit
	}
	gap := max(r.Submit-p.LastSubmit, 0)
	p.Jobs, p.LastSubmit = p.Jobs+1, max(p.LastSubmit, r.Submit)
	typical := min(p.Jobs, typicalJobs)
	p.Typical.add(r, gap, typical)
	p.Recent.add(r, gap, min(p.Jobs, recentJobs))
	p.MeanWeight = p.meanWeight() + (r.Weight-p.meanWeight())/float64(typical)
	for t := range p.speeds {
		p.speeds[t] += (r.Ideal/r.RunTime(t) - p.speeds[t]) / float64(typical)
	}
}

// portable returns the history as a snapshot of these jobs carries it.
func (p *past) portable(c *Cluster, jobs []*Request) History {
	h := p.History
	h.Worth = make(map[string]float64, len(p.speeds))
	for t, speed := range p.speeds {
		h.Worth[c.TypeName(t)] = speed
	}
	marks := make([]byte, markSize, markSize*(1+len(jobs))) // a first, blank one tells no jobs from no list
	for _, r := range jobs {
		marks = binary.BigEndian.AppendUint32(marks, r.mark())
	}
	h.Counted = base64.RawStdEncoding.EncodeToString(marks)
	return h
}

// markSize is the bytes of History.Counted for each job. Among 100,000 jobs, one new
// job in 40,000 then passes for counted, which no mean notices.
const markSize = 4

func (r *Request) mark() uint32 {
	hash := fnv.New32a()
	hash.Write([]byte(r.Name))
	return hash.Sum32()
}

// restore takes up a snapshot's valid history, which may be nil, and adds the jobs that it lacks.
func (p *past) restore(h *History, c *Cluster, jobs []*Request) {
	if h != nil {
		p.History = *h
		for t := range p.speeds {
			speed, known := h.Worth[c.TypeName(t)]
			if !known {
				speed = 1 // a type that is new to the cluster
			}
			p.speeds[t] = speed
		}
	}
	marks, _ := base64.RawStdEncoding.DecodeString(p.Counted)
	counted := make(map[uint32]bool, len(marks)/markSize)
	for mark := range slices.Chunk(marks, markSize) {
		counted[binary.BigEndian.Uint32(mark)] = true
	}
	// A history from before Counted, or one written by hand, can only go by time.
	fresh := slices.DeleteFunc(slices.Clone(jobs), func(r *Request) bool {
		return p.Jobs > 0 && r.Submit <= p.LastSubmit && (p.Counted == "" || counted[r.mark()])
	})
	slices.SortStableFunc(fresh, bySubmit)
	for _, r := range fresh {
		p.submitted(r)
	}
	p.History = p.portable(c, jobs)
}

func (h *History) meanWeight() float64 {
	if h.MeanWeight == 0 {
		return 1
	}
	return h.MeanWeight
}

// Ended records that a job's work turned out to be ratio times its estimate.
func (h *History) Ended(ratio float64) {
	if ratio != 1 || h.EstimateError != 0 {
		h.EstimateError += (math.Abs(math.Log(ratio)) - h.EstimateError) / errorJobs
	}
}

func (h *History) validate() error {
	if h == nil {
		return nil
	}
	if marks, err := base64.RawStdEncoding.DecodeString(h.Counted); err != nil || len(marks)%markSize != 0 {
		return errors.New("history.counted: it is not as an answer gave it")
	}
	const most = MaxTime * MaxGPUs
	for _, err := range [...]error{
		inRange("history.jobs", float64(h.Jobs), 0, 1e15),
		inRange("history.last_submit", h.LastSubmit, -MaxTime, MaxTime),
		inRange("history.last_end", h.LastEnd, -math.MaxFloat64, math.MaxFloat64),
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
