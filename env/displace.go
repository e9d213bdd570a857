package env

import (
	"math"
	"slices"

	"github.com/roost/roost/internal/value"
)

// stopCandidates is how many of the [MaxCandidates] may stop jobs. In a long queue they
// take the place of the least promising starts.
const stopCandidates = 20

// A stop is offered only if its job gains this share of what the stopped jobs lose. The share
// is small where those may find other GPUs, and near 1 where they can only wait.
const (
	offeredShareWithRefuge = 0.25
	offeredShare           = 0.7
)

// Stopped returns the jobs that one of the [State.Candidates] stops, its own among them if it moves.
func (s *State) Stopped(c *Candidate) []*Run {
	return s.shortlist.stopped[c.firstStop:][:c.Stops:c.Stops]
}

// displacing is the part of a shortlist that makes candidates which stop jobs.
type displacing struct {
	formula value.Formula
	clearing
	moves   []move
	stopped []*Run // of all candidates, one after another
	taken   []GPU  // likewise

	checking []*Request // memory to reuse
}

// A move is a candidate that stops jobs, with the value that it adds for each GPU.
type move struct {
	Candidate
	gain float64
}

// A claimant is a job that could be given other GPUs: one that waits, or one that runs and would move.
type claimant struct {
	job   *Request
	run   *Run    // nil if it waits
	left  float64 // its work, as a multiple of the job's
	pause float64
	curve value.Curve
	holds float64 // the value that it gives up by leaving its GPUs
}

// curve returns the value of a job. Its run is nil if it waits.
func (l *shortlist) curve(r *Request, run *Run) value.Curve {
	perT, weight := 1/l.s.MeanIdeal(), l.s.Weight(r)
	left := r.Ideal
	if run != nil {
		left = l.s.Left(run)
	}
	job := value.Job{
		Left: left * perT, Due: (r.Due + Tolerance - l.now) * perT, GPUs: r.GPUs,
		Flow: (weight*l.s.rules.JCTWeight + l.s.Haste(r, run)) / DefaultJCTWeight, Deadline: weight * l.perDeadline, PerEnd: l.s.WorkPerEnd(r, run) * perT,
	}
	if r.Restart.Allowed() {
		job.Restart = float64(*r.Restart) * perT
	}
	return l.formula.Curve(job)
}

// listMoves finds the most promising candidates that stop jobs.
func (l *shortlist) listMoves(window []*Request) {
	l.moves, l.stopped, l.taken = l.moves[:0], l.stopped[:0], l.taken[:0]
	if l.stoppable == 0 {
		return
	}
	if l.formula == (value.Formula{}) {
		l.formula = value.Tuned.Formula()
	}
	l.survey()
	for _, r := range window {
		l.claim(&claimant{job: r, left: 1, pause: r.pause, curve: l.curve(r, nil)})
	}
	for i := range l.movable {
		l.offerMovesOf(&l.movable[i])
	}
}

func (l *shortlist) offerMovesOf(m *tenant) {
	run, r := m.run, m.run.Job
	c := claimant{job: r, run: run, left: run.left(l.now), pause: float64(*r.Restart), curve: m.curve, holds: m.curve.At(run.Pace())}
	if partner := l.s.Partner(run); partner != nil {
		curve := l.curve(partner.Job, partner)
		relief := curve.Relief(partner.Pace(), partner.Speed())
		l.offerParting(partner, run, relief, c.holds)
		c.holds -= relief
	}
	if l.s.mayMove(r) {
		l.claim(&c)
	}
}

// offerParting lists the stop of one job of a pair, so that the other has the GPUs to itself.
func (l *shortlist) offerParting(stays, leaves *Run, gain, loss float64) {
	if gain < offeredShare*loss || l.standings.standing(leaves.Job) > l.standings.standing(stays.Job) {
		return
	}
	c := Candidate{Job: stays.Job, Run: stays, GPUs: stays.GPUs, Node: l.cluster.NodeOf(stays.first), Stops: 1, firstStop: int32(len(l.stopped))}
	l.trying = l.appendGPUs(l.trying[:0], stays)
	c.Type, c.Nodes, _ = l.cluster.span(l.trying)
	c.RunTime = stays.work.Pause(l.now) + l.s.Remaining(stays)
	l.stopped = append(l.stopped, leaves)
	l.offerMove(&c, roundValue(gain)-roundValue(loss))
}

// claim lists, for each type and size, the GPUs on one node and on several that
// cost others least, where the job has no such start without stops.
func (l *shortlist) claim(c *claimant) {
	r := c.job
	for t := range l.cluster.types {
		for _, gpus := range r.sizes {
			packed, spread := r.RunTimeAs(t, gpus, 1), r.RunTimeAs(t, gpus, 2)
			found := l.claimAs(c, t, gpus, false)
			if gpus > r.unit() && (!found || spread < spreadTolerance*packed) {
				l.claimAs(c, t, gpus, true)
			}
		}
	}
}

// claimAs reports whether the job has a way to these GPUs, with stops or without.
func (l *shortlist) claimAs(c *claimant, t, gpus int, spread bool) bool {
	r, nodes := c.job, 1
	if spread {
		nodes = 2
	}
	speed := r.Ideal / r.RunTimeAs(t, gpus, nodes)
	if speed == 0 || !spread && gpus > l.cluster.NodeSize(t) {
		return false
	}
	if c.pause > 0 {
		speed *= c.curve.Restarted
	}
	gain, share := c.curve.At(speed)-c.holds, offeredShare
	if idle := l.line.IdleGPUs(t); c.run != nil || idle >= gpus || l.busy+idle < l.cluster.GPUs() {
		share = offeredShareWithRefuge
	}
	const rounding = 1e-9 // a job gains nothing by a move to the speed that it has
	want := wish{job: r, mover: c.run, kind: t, gpus: gpus, spread: spread, runTime: r.backfillTime(t, gpus, spread)}
	if c.run != nil {
		want.runTime = math.Inf(1) // a move can wait, so it borrows no reserved node
	}
	if gain <= rounding*c.holds {
		return false
	}
	// What jobs of a lower priority lose does not count against a job that waits.
	want.rank = 2*rank(r.Priority) - 1
	if c.run == nil && l.pools[t].lowest <= want.rank {
		if _, found := l.clear(&want); found && len(l.chosen) > 0 {
			l.offerCleared(c, roundValue(gain))
			return true
		}
	}
	want.rank = l.standings.standing(r)
	if gain < share*l.leastLoss(&want) {
		return false
	}
	loss, found := l.clear(&want)
	if found && gain >= share*loss && (c.run != nil || len(l.chosen) > 0) {
		l.offerCleared(c, roundValue(gain)-loss)
	}
	return found
}

// offerCleared lists the job on the GPUs that were last cleared.
func (l *shortlist) offerCleared(by *claimant, gain float64) {
	r, gpus := by.job, l.gang
	c := Candidate{Job: r, Run: by.run, GPUs: len(gpus), Node: l.cluster.NodeOf(gpus[0]), firstStop: int32(len(l.stopped)), firstGPU: int32(len(l.taken))}
	c.Type, c.Nodes, _ = l.cluster.span(gpus)
	c.RunTime = by.pause + by.left*r.RunTimeOn(gpus)
	c.GPUTime = c.RunTime * float64(len(gpus)) * l.s.Worth(c.Type)
	if by.run != nil {
		l.stopped = append(l.stopped, by.run)
	}
	for _, h := range l.chosen {
		l.stopped = append(l.stopped, l.tenantsByName(h.slot)...)
	}
	c.Stops, l.taken = len(l.stopped)-int(c.firstStop), append(l.taken, gpus...)
	// What stops free of resources and quotas, and whether unequal pods fit, only the check itself can say.
	if r.needs != nil || r.pods != nil || len(l.standings) > 0 {
		a := l.spellMove(l.checking, &c)
		l.checking = a.Stops
		if l.s.Check(a) != nil {
			return
		}
	}
	l.offerMove(&c, gain)
}

// offerMove lists a candidate, in place of the worst if there are enough. It takes each stopped job to wait until the candidate's job ends, and then to restart.
func (l *shortlist) offerMove(c *Candidate, gain float64) {
	r, delay := c.Job, 0.0
	for _, run := range l.s.Stopped(c) {
		if run != c.Run {
			delay += l.delayPartner(c, run, c.RunTime+float64(*run.Job.Restart))
		}
	}
	if c.Run == nil {
		l.appraiseStart(c, delay, c.RunTime)
	} else {
		left := l.s.Left(c.Run)
		l.appraise(c, delay, c.RunTime, left, !r.Late(l.now+left))
	}
	l.moves = append(l.moves, move{*c, gain / float64(c.GPUs)})
	if len(l.moves) > stopCandidates {
		worst := 0
		for i := range l.moves {
			if l.moves[i].gain <= l.moves[worst].gain {
				worst = i
			}
		}
		l.moves = slices.Delete(l.moves, worst, worst+1)
	}
}

// roundValue keeps enough digits to tell values apart, and too few for rounding errors to break ties.
func roundValue(x float64) float64 {
	const dropped = 28 // of the 52 bits after the point
	return math.Float64frombits((math.Float64bits(x) + 1<<(dropped-1)) >> dropped << dropped)
}

// spellMove is [State.Action] for a candidate that stops jobs. It fills the buffer.
func (l *shortlist) spellMove(buffer []*Request, c *Candidate) Action {
	buffer = buffer[:0]
	for _, run := range l.s.Stopped(c) {
		buffer = append(buffer, run.Job)
	}
	if c.Run != nil && buffer[0] != c.Job {
		return Action{Kind: Stop, Job: c.Job, Stops: buffer}
	}
	return Action{Kind: Start, Job: c.Job, On: l.taken[c.firstGPU:][:c.GPUs], Stops: buffer}
}
