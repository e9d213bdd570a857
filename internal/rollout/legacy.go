package rollout

import (
	"math"

	"github.com/roost/roost/env"
)

// What a job finds that arrives after the horizon, among the jobs from before it.
const (
	busy    = iota // the share of the cluster's speed that is taken
	crowded        // its fourth power, as jobs queue only on a cluster that is nearly full
	blocked        // no type has as many GPUs free as it needs
	sights
)

// A legacy is what a branch leaves behind: the critic's inputs. It sums each sight over the next jobs and over
// those further off, apart for jobs with a deadline and without. A branch that was cut also leaves a queue.
type legacy [terms]float64

const (
	waiting = 4*sights + iota // jobs
	lined                     // their number to the power of 1.5, as each also waits for others
	savable                   // those that can still meet their deadlines
	terms
)

// A meter sums up a branch's legacy as the branch is played.
type meter struct {
	later []*env.Request // the jobs after the horizon that are still to be counted
	until float64

	next, further         float64 // the weights of the first of them
	fadeNext, fadeFurther float64

	busy     float64 // as last read
	mostFree int
	sum      legacy
}

// begin is for a branch that gets so many arrivals, and is cut at a time.
func (m *meter) begin(gym *env.Gym, arrivals int, until float64) {
	// The next jobs are about as many as run at once. The rest fade four times as slowly, and are counted until that is nearly over.
	s := gym.State()
	reach := max(float64(s.Cluster().GPUs())/max(s.History().Typical.GPUs, 1)/2, 1)
	later := gym.Upcoming()[arrivals:]
	*m = meter{later: later[:min(len(later), int(8*reach))], until: until, next: 1, further: 1, fadeNext: math.Exp(-1 / reach), fadeFurther: math.Exp(-0.25 / reach)}
	m.read(s)
}

func (m *meter) running() bool  { return m.next < 1 }
func (m *meter) finished() bool { return len(m.later) == 0 }

// read must see the state before each move. The jobs that have come since the last reading found it as it was then.
func (m *meter) read(s *env.State) {
	for now := min(s.Now(), m.until); len(m.later) > 0 && m.later[0].Submit < now; m.later = m.later[1:] {
		m.count(m.later[0])
	}
	c, free, all := s.Cluster(), 0.0, 1e-9
	m.mostFree = 0
	for t := range c.Types() {
		free, all = free+s.Worth(t)*float64(s.Free(t)), all+s.Worth(t)*float64(c.TypeGPUs(t))
		m.mostFree = max(m.mostFree, s.Free(t))
	}
	m.busy = 1 - free/all
}

func (m *meter) count(r *env.Request) {
	seen := [sights]float64{busy: m.busy, crowded: m.busy * m.busy * m.busy * m.busy}
	if m.mostFree < r.GPUs {
		seen[blocked] = 1
	}
	sum := m.sum[:]
	if !math.IsInf(r.Due, 1) {
		sum = sum[2*sights:]
	}
	for i, x := range seen {
		sum[i] += m.next * x
		sum[sights+i] += m.further * x
	}
	m.next, m.further = m.next*m.fadeNext, m.further*m.fadeFurther
}

// total returns the legacy of a branch that ends in this state.
func (m *meter) total(s *env.State) legacy {
	left, backlog := m.sum, s.Backlog()
	jobs := float64(len(s.Pending()) + backlog.Others)
	left[waiting], left[lined], left[savable] = jobs, jobs*math.Sqrt(jobs/float64(s.Cluster().GPUs())), float64(backlog.Savable)
	return left
}
