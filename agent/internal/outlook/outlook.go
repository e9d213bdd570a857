// Package outlook holds the judgements about a candidate that the packer and
// the network's features have in common.
package outlook

import (
	"math"

	"github.com/roost/roost/env"
)

// never stands for the cost of waiting where no type is worth waiting for, in jobs.
const never = 20

// A Later is the best that a job can hope for by waiting for a busy GPU type,
// if no other job takes it first.
type Later struct {
	AddedCost float64 // as [env.Candidate.AddedCost]
	Wait      float64 // seconds until it would start
	Meets     bool
}

// Waiting returns what the job can hope for by waiting.
func Waiting(s *env.State, r *env.Request) Later {
	best := Later{AddedCost: never}
	now, o := s.Now(), s.Rules().Objective()
	perSecond, perDeadline, surcharged := s.Weight(r)*o.JCT/s.MeanIdeal(), s.Weight(r)*o.Deadlines, o.Slowdown+o.Tardiness+o.Energy > 0
	savable := Savable(s, r)
	for t := range s.Cluster().Types() {
		start := s.FreeAt(t, r.GPUs)
		if len(r.Nodes) > 0 { // the GPUs that come free first may not be for it
			start = s.RoomAt(r, t, r.GPUs)
		}
		if start <= now {
			continue
		}
		end := start + r.RunTime(t)
		later := Later{AddedCost: perSecond * (end - now - r.Ideal), Wait: start - now, Meets: savable && !r.Late(end)}
		if savable && !later.Meets {
			later.AddedCost += perDeadline
		}
		if surcharged {
			later.AddedCost += s.Surcharge(r, nil, now+r.Ideal, end) + s.Waste(r, t, r.RunTime(t)*float64(r.GPUs), r.Ideal)
		}
		if later.AddedCost < best.AddedCost {
			best = later
		}
	}
	return best
}

// Staying is [Waiting] for a running job: what it can expect if it stays where it is.
func Staying(s *env.State, run *env.Run) Later {
	r, left := run.Job, s.Left(run)
	later := Later{AddedCost: s.Weight(r) * s.Rules().JCTWeight * (run.End - s.Now() - left) / s.MeanIdeal()}
	if SavableIn(s, r, left) {
		later.Meets = !r.Late(run.End)
		later.AddedCost += s.Weight(r) * s.Rules().Objective().Deadlines * float64(Flag(!later.Meets))
	}
	later.AddedCost += s.Surcharge(r, run, s.Now()+left, run.End) + s.Waste(r, run.Type, (run.End-s.Now())*float64(run.GPUs), left)
	return later
}

// Unknown reports whether a job gives neither a model nor a run time. Nobody knows
// what faster GPUs are worth to it, so it does not wait for them.
func Unknown(r *env.Request) bool { return r.Model == "" && r.Guessed() }

// Crowded reports whether more than half of the cluster is taken. If not, GPUs are not worth saving.
func Crowded(s *env.State) bool {
	free := 0
	for t := range s.Cluster().Types() {
		free += s.Free(t)
	}
	return 2*free < s.Cluster().GPUs()
}

// Savable reports whether a waiting job has a deadline that it can still meet.
func Savable(s *env.State, r *env.Request) bool { return SavableIn(s, r, r.Ideal) }

// SavableIn is [Savable] for a job that has so much ideal time left.
func SavableIn(s *env.State, r *env.Request, left float64) bool {
	return r.Due < math.MaxFloat64 && !r.Late(s.Now()+left)
}

// Taken returns how many free GPUs the candidate takes.
func Taken(c *env.Candidate) int {
	if c.Partner != nil {
		return 0
	}
	return c.GPUs
}

// BreaksNode reports whether the candidate takes only part of an empty node.
func BreaksNode(s *env.State, c *env.Candidate) bool {
	size := s.Cluster().Nodes()[c.Node].GPUs
	return c.Partner == nil && s.FreeOn(c.Node) == size && c.GPUs < size*c.Nodes
}

// Overstay returns the seconds by which the candidate outlasts the other jobs on its node.
func Overstay(s *env.State, c *env.Candidate) float64 {
	if longer := s.Now() + c.RunTime - s.Drained(c.Node); longer > 0 {
		return longer
	}
	return 0
}

// FreeAfter returns the share of the candidate's GPU type that it leaves free.
func FreeAfter(s *env.State, c *env.Candidate) float64 {
	return float64(max(s.Free(c.Type)-Taken(c), 0)) / float64(s.Cluster().TypeGPUs(c.Type))
}

// Log returns the natural logarithm of a positive number, to within 0.001. It
// is several times as fast as math.Log, which would take half of a decision.
func Log(x float64) float32 {
	bits := math.Float32bits(float32(x))
	m := math.Float32frombits(bits&0x007fffff|0x3f800000) - 1 // x = (1+m) × 2^exponent
	exponent := float32(int32(bits>>23) - 127)
	return exponent*math.Ln2 + m*(0.98662+m*(-0.40694+m*0.11346718))
}

// Flag returns 1 for true and 0 for false.
func Flag(b bool) float32 {
	if b {
		return 1
	}
	return 0
}
