package rawstate

import (
	"math"

	"github.com/roost/roost/env"
)

// An Encoder is for one goroutine.
type Encoder struct {
	Sizes Sizes

	s      *env.State
	values [arrays][]float32
	listed []*env.Request // the jobs that have a row
	rows   []int32        // by job's ID, its row + 1
	held   []env.GPU
}

// Encode returns the rows in use of each array of the [Sizes.Layout], valid until the next call. The
// offers are the state's candidates. Their jobs get rows first, then those that run, then the oldest that wait.
func (e *Encoder) Encode(s *env.State, offers []env.Candidate) [][]float32 {
	e.s = s
	for _, r := range e.listed {
		e.rows[r.ID] = 0
	}
	e.listed = e.listed[:0]
	for i := range e.values {
		e.values[i] = e.values[i][:0]
	}
	for i := range offers {
		e.add(candidateJob, e.row(offers[i].Job, offers[i].Run))
	}
	for i := range offers {
		e.addCandidate(float32(i), &offers[i])
	}
	for run := range s.Running() {
		if row := e.row(run.Job, run); row >= 0 {
			e.held = s.AppendGPUs(e.held[:0], run)
			for _, g := range e.held {
				e.add(jobGPU, row, float32(g))
			}
		}
	}
	for _, r := range s.Pending() {
		if e.row(r, nil) < 0 {
			break
		}
	}
	e.addCluster()
	waiting, h := len(s.Pending()), s.History()
	e.add(totals, float32(s.MeanIdeal()), float32(waiting), float32(s.Active()), float32(s.Backlog().Others),
		float32(waiting+s.Active()-len(e.listed)), float32(h.Jobs), float32(s.Now()-h.LastSubmit))
	return e.values[:]
}

func (e *Encoder) add(array int, values ...float32) {
	e.values[array] = append(e.values[array], values...)
}

// row returns a job's, which it adds if need be; -1 for no job, or if there is no room. The run is nil if the job waits.
func (e *Encoder) row(r *env.Request, run *env.Run) float32 {
	if r == nil {
		return -1
	}
	for len(e.rows) <= r.ID {
		e.rows = append(e.rows, 0)
	}
	if e.rows[r.ID] == 0 && len(e.listed) < e.Sizes.jobRows() {
		e.listed = append(e.listed, r)
		e.rows[r.ID] = int32(len(e.listed))
		e.addJob(r, run)
	}
	return float32(e.rows[r.ID] - 1)
}

func (e *Encoder) addJob(r *env.Request, run *env.Run) {
	s, now := e.s, e.s.Now()
	low, high := r.Spread()
	left, done, waited := r.Ideal, r.Progress.Done, r.Waited(now)
	var endsIn, pace, limit, restart float64
	if run != nil {
		left, done, waited = s.Left(run), s.Done(run), r.Waited(run.Start)
		endsIn, pace, low, high = run.End-now, run.Pace(), 0, 0 // the range is kept up only while a job waits
	}
	if r.Limited() {
		limit = r.Limit
	}
	if r.Restart.Allowed() {
		restart = float64(*r.Restart)
	}
	least, most := r.Sizes()
	e.add(jobs, 1, flag(run != nil), float32(r.GPUs), float32(least), float32(most), float32(r.Fraction), float32(r.Memory),
		float32(s.Weight(r)), float32(r.Priority), float32(now-r.Submit), float32(waited),
		float32(left), float32(left*low), float32(left*high), float32(done), float32(limit),
		flag(!math.IsInf(r.Due, 1)), orZero(r.Due-now), float32(endsIn), float32(pace),
		flag(r.Restart.Allowed()), float32(restart), float32(r.Progress.Stops), flag(run != nil && run.StoppableFrom() <= now),
		code(r.Name), code(r.Title), code(r.Model), code(r.User), code(r.Account))
	times, types, share := e.values[runTimes], s.Cluster().Types(), left/r.Ideal
	for t := range types {
		times = append(times, orZero(r.RunTime(t)*share))
	}
	e.values[runTimes] = append(times, make([]float32, e.Sizes.types-types)...)
}

func (e *Encoder) addCandidate(index float32, c *env.Candidate) {
	e.add(candidates, 1, flag(c.Job == nil), float32(c.Type), float32(c.GPUs), float32(c.Nodes), orZero(c.RunTime), flag(c.Meets),
		orZero(c.AddedCost), orZero(c.PartnerDelay), float32(c.Stops), flag(c.Run != nil))
	partner := float32(-1)
	if c.Partner != nil {
		partner = e.row(c.Partner.Job, c.Partner)
	}
	e.add(candidatePartner, partner)
	if c.Job == nil {
		return
	}
	for _, g := range e.s.Action(c).On {
		e.add(candidateGPU, index, float32(g))
	}
	for _, run := range e.s.Stopped(c) {
		if row := e.row(run.Job, run); row >= 0 {
			e.add(candidateStop, index, row)
		}
	}
}

func (e *Encoder) addCluster() {
	s, cluster, now, g := e.s, e.s.Cluster(), e.s.Now(), env.GPU(0)
	rows, homes := e.values[gpus], e.values[gpuNode]
	for i := range cluster.Nodes() {
		node, t := &cluster.Nodes()[i], cluster.TypeOf(i)
		var closed float32
		for end := g + env.GPU(node.GPUs); g < end; g++ {
			from := s.FreeFrom(g)
			var tenants float32
			for range s.Tenants(g) {
				tenants++
			}
			closed += flag(math.IsInf(from, 1))
			rows = append(rows, 1, flag(math.IsInf(from, -1)), flag(math.IsInf(from, 1)), tenants, orZero(from-now))
			homes = append(homes, float32(i))
		}
		e.add(nodes, 1, float32(t), float32(node.GPUs), float32(s.FreeOn(i)), closed, orZero(s.Drained(i)-now),
			float32(s.Worth(t)), float32(node.Memory), float32(cluster.Watts(t)), code(node.Rack), code(node.Zone))
	}
	e.values[gpus], e.values[gpuNode] = rows, homes
}

func flag(set bool) float32 {
	if set {
		return 1
	}
	return 0
}

// orZero is for figures that are infinite where they do not apply.
func orZero(x float64) float32 {
	if math.Abs(x) <= math.MaxFloat32 {
		return float32(x)
	}
	return 0
}

// code stands for a name, alike in every episode and on a server: 0 for none, or else 1 plus the
// low 24 bits of its FNV-1a hash, which a float32 holds exactly. The Python package has the same.
func code(name string) float32 {
	if name == "" {
		return 0
	}
	hash := uint32(2166136261)
	for i := range len(name) {
		hash = (hash ^ uint32(name[i])) * 16777619
	}
	return float32(1 + hash&0xffffff)
}
