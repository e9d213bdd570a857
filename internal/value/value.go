// Package value says what it is worth to a job to run now. Where jobs can be stopped,
// no start is for good, so GPUs should go to whichever jobs gain most from them at this
// moment. Package env picks by this whom to offer to stop, and the packer decides by it.
package value

import "math"

// A Job is what a value depends on. Times are in units of the mean ideal time.
type Job struct {
	// Left is the ideal time that it still needs, and Due how long it has until its deadline.
	Left, Due float64
	// PerEnd is the ideal time that it should take for each end: Left, if that is known.
	PerEnd float64
	// Restart is what it pays, or would pay, to start again.
	Restart float64
	GPUs    int
	// Flow and Deadline weigh its completion time and its deadline in the cost.
	Flow, Deadline float64
}

// A Shape holds the constants of the formula.
type Shape struct {
	Short float64 // the power of 1/PerEnd: short jobs go first
	Wide  float64 // the power of its GPUs, against which a value is shared out

	Deadline      float64 // ln of a deadline's worth when there is no time to spare
	DeadlineShort float64 // the power of 1/PerEnd in that: a short job's is cheaper to save
	Pressure      float64 // the power of Left/Due in that
	Spare         float64 // by what share a job should be faster than its deadline needs

	Restarts float64 // ln of how many restarts a move is charged: its own, and those that it brings about
	Lasts    float64 // ln of the longest that a placement is expected to last
}

// Tuned comes from the search that tunes the packer.
var Tuned = Shape{Short: 0.450, Wide: 0.343, Deadline: 2.097, DeadlineShort: 0.811, Pressure: 4.299, Spare: 0.276, Restarts: 0.724, Lasts: -0.604}

// A Curve is a job's value by its speed.
type Curve struct {
	flow, deadline float64
	needs          float64 // the speed that makes its deadline safe
	// Restarted scales a speed that takes a restart to reach.
	Restarted float64
}

// A Formula is a Shape that is ready for use.
type Formula struct {
	shape           Shape
	restarts, lasts float64
}

// Formula prepares the shape.
func (s *Shape) Formula() Formula {
	return Formula{*s, math.Exp(s.Restarts), math.Exp(s.Lasts)}
}

// shortest is the time below which a job is no more valuable. It keeps values finite.
const shortest = 1e-6

// Curve returns a job's.
func (f *Formula) Curve(j Job) Curve {
	s, left := &f.shape, max(j.Left, shortest)
	short, wide := -math.Log(max(j.PerEnd, shortest)), 0.0
	if j.GPUs > 1 {
		wide = s.Wide * math.Log(float64(j.GPUs))
	}
	c := Curve{flow: j.Flow * math.Exp(s.Short*short+wide), needs: 1, Restarted: 1 / (1 + f.restarts*j.Restart/min(left, f.lasts))}
	if pressure := left / j.Due; pressure > 0 && j.Left <= j.Due {
		c.deadline = j.Deadline * math.Exp(s.Deadline+s.DeadlineShort*short+s.Pressure*math.Log(pressure))
		c.needs = (1 + s.Spare) * pressure
	}
	return c
}

// At returns the value of running at a share of the job's ideal speed.
func (c *Curve) At(speed float64) float64 {
	safe := min(speed/c.needs, 1)
	return c.flow*speed + c.deadline*safe*safe
}

// Relief returns what a job gains when its partner leaves. It runs at pace, which is that share of its speed alone.
func (c *Curve) Relief(pace, share float64) float64 { return c.At(pace/share) - c.At(pace) }
