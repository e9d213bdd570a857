package agent

import (
	"math"

	"github.com/roost/roost/agent/internal/outlook"
	"github.com/roost/roost/agent/internal/pricing"
	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/scorer"
)

type row = [featureCount]float32

// An Encoder turns a state into rows of features. The zero value is ready
// for use, by one goroutine.
type Encoder struct {
	standard *scorer.Selection // of the Features; nil before the first Encode
	adviser  *pricing.Pricer   // nil before the first EncodeAll

	rows  []float32
	types []typeView
	perT  float64

	leastGPUTime float64 // of any candidate
}

// A typeView is what the candidates on one GPU type have in common.
type typeView struct {
	nextEnd, nextNode float32
	rivals            []rival
}

// A rival is a waiting job that can meet its deadline on a type.
type rival struct {
	job         *env.Request
	latestStart float64
}

// maxRivals bounds the rivals kept for each type, and so the work for each candidate.
// It caps the features rivals and rival_gangs, so stored networks depend on its value.
const maxRivals = 12

// Encode returns one row of [Features] for each of the state's candidates, one
// after another. The slice is valid until the next call.
func (e *Encoder) Encode(s *env.State) []float32 {
	if e.standard == nil {
		e.standard = must(scorer.Select(Features(), featureNames[:]))
	}
	return e.standard.Pick(e.encodeAll(s))
}

// EncodeAll is [Encoder.Encode] for [AllFeatures].
func (e *Encoder) EncodeAll(s *env.State) []float32 {
	if e.adviser == nil {
		e.adviser = new(pricing.New())
	}
	rows := e.encodeAll(s)
	if len(rows) > 0 {
		var r Rating
		r.fallback, r.packerScores = e.adviser.Choose(s)
		r.advise(rows)
	}
	return rows
}

// encodeAll leaves out the packer's advice.
func (e *Encoder) encodeAll(s *env.State) []float32 {
	if e.rows == nil {
		e.rows = make([]float32, env.MaxCandidates*featureCount)
	}
	candidates := s.Candidates()
	if len(candidates) == 0 {
		return nil
	}
	e.perT = 1 / s.MeanIdeal()
	var shared row
	e.encodeCapacity(&shared, s)
	e.encodeQueue(&shared, s)
	e.encodeArrivals(&shared, s)
	e.encodeCommitments(&shared, s)
	e.encodePool(&shared, s)
	var job jobView
	for i := range candidates {
		c, f := &candidates[i], (*row)(e.rows[i*featureCount:])
		if c.Job != nil && (i == 0 || c.Job != candidates[i-1].Job) {
			job = viewJob(s, candidates[i:])
			e.encodeJob(&shared, s, c.Job, &job)
			e.encodeDoubt(&shared, s, c, job.waited)
		}
		*f = shared
		if c.Job == nil {
			clear(f[fStart:])
			continue
		}
		e.encodeOutcome(f, s, c, &job)
		e.encodePlace(f, s, c)
		if c.Partner != nil {
			e.encodePartner(f, s, c)
		} else if c.Stops > 0 {
			e.encodeStops(f, s, c)
		}
	}
	return e.rows[:len(candidates)*featureCount]
}

// A jobView is what the candidates of one job have in common.
type jobView struct {
	ideal, waited float64 // the first is what it still needs
	later         outlook.Later
	least         float64 // added cost
}

// viewJob is for the job of the first candidate.
func viewJob(s *env.State, candidates []env.Candidate) jobView {
	c := &candidates[0]
	if c.Run != nil {
		return jobView{ideal: s.Left(c.Run), waited: c.Job.Waited(c.Run.Start), later: outlook.Staying(s, c.Run), least: leastAdded(candidates)}
	}
	return jobView{ideal: c.Job.Ideal, waited: c.Job.Waited(s.Now()), later: outlook.Waiting(s, c.Job), least: leastAdded(candidates)}
}

// leastAdded returns the least added cost among the leading candidates of one job.
func leastAdded(candidates []env.Candidate) float64 {
	least := math.Inf(1)
	for i := 0; i < len(candidates) && candidates[i].Job == candidates[0].Job; i++ {
		least = min(least, candidates[i].AddedCost)
	}
	return least
}

func (e *Encoder) encodeCapacity(f *row, s *env.State) {
	c := s.Cluster()
	for len(e.types) < c.Types() {
		e.types = append(e.types, typeView{})
	}
	free, fastest := 0.0, 0
	for t := range c.Types() {
		free += float64(s.Free(t)) * s.Worth(t)
		if s.Worth(t) > s.Worth(fastest) {
			fastest = t
		}
		e.types[t].nextEnd = e.brief(s.NextEnd(t) - s.Now())
		e.types[t].nextNode = e.time(s.FreeAt(t, c.NodeSize(t)) - s.Now())
	}
	f[fFree] = float32(free / capacity(s))
	f[fFreeFastest] = float32(s.Free(fastest)) / float32(c.TypeGPUs(fastest))
	f[fClusterSize] = outlook.Log(float64(min(max(c.GPUs(), 8), 256))/48) / 2
	f[fMeanTypeSpeed] = float32(capacity(s) / float64(c.GPUs()))
}

// capacity returns the cluster's size in GPUs of the fastest type.
func capacity(s *env.State) float64 {
	total := 1e-9
	for t := range s.Cluster().Types() {
		total += float64(s.Cluster().TypeGPUs(t)) * s.Worth(t)
	}
	return total
}

func (e *Encoder) encodeQueue(f *row, s *env.State) {
	c, now, backlog := s.Cluster(), s.Now(), s.Backlog()
	nextEnd := math.Inf(1)
	for t := range c.Types() {
		e.types[t].rivals = e.types[t].rivals[:0]
		nextEnd = min(nextEnd, s.NextEnd(t))
	}
	leastSlack, blocked, lost := math.Inf(1), 0, 0.0
	for _, r := range s.Window() {
		if !outlook.Savable(s, r) {
			continue
		}
		leastSlack = min(leastSlack, r.Due-now-r.Ideal)
		meetsNow, meetsNext := false, false
		for t := range c.Types() {
			start, latest := s.FreeAt(t, r.GPUs), r.Due+env.Tolerance-r.RunTime(t)
			if start > latest {
				continue
			}
			meetsNow, meetsNext = meetsNow || start <= now, meetsNext || nextEnd <= latest
			if view := &e.types[t]; len(view.rivals) < maxRivals {
				view.rivals = append(view.rivals, rival{r, latest})
			}
		}
		if !meetsNow && r.GPUs > 1 {
			blocked++
		}
		if meetsNow && !meetsNext {
			lost += s.Weight(r)
		}
	}
	least, candidates := 100.0, s.Candidates()
	for i := range candidates {
		if candidates[i].Job != nil {
			least = min(least, candidates[i].AddedCost)
		}
	}
	gpus := float64(c.GPUs())
	f[fQueueLength] = squash(float64(len(s.Pending()))) / 3
	f[fQueueGPUs] = squash(2 * float64(backlog.GPUs) / gpus)
	f[fQueueWork] = e.time(backlog.GPUTime / capacity(s))
	f[fSavable] = squash(16 * float64(backlog.Savable) / gpus)
	f[fLeastSlack] = float32(1 / (1 + 4*max(leastSlack, 0)*e.perT))
	f[fBlockedGangs] = squash(float64(blocked))
	f[fStarts] = squash(float64(len(candidates))) / 3
	f[fLeastAdded] = signed(2 * least)
	f[fNextEnd] = e.brief(nextEnd - now)
	f[fLostByWaiting] = squash(lost)
}

func (e *Encoder) encodeArrivals(f *row, s *env.State) {
	h, size := s.History(), capacity(s)
	since := max(s.Now()-h.LastSubmit, 0)
	// Before any gap is seen, take the load to be 1.
	typicalGap := h.Typical.Gap + h.Typical.GPUTime/size/float64(max(h.Jobs, 1)) + 1e-9
	recentGap := h.Recent.Gap + since/4 + typicalGap/100
	f[fLoad] = squash(h.Typical.GPUTime / size / typicalGap)
	f[fRecentLoad] = squash(h.Recent.GPUTime/size/recentGap) / 2
	f[fRecentIdeal] = e.time(h.Recent.Ideal)
	f[fRecentGap] = e.brief(h.Recent.Gap)
	f[fRecentGPUs] = squash(h.Recent.GPUs - 1)
	f[fTypicalGPUs] = squash(h.Typical.GPUs - 1)
	f[fSinceArrival] = e.brief(since)
	f[fSinceArrivalGaps] = squash(since / typicalGap)
	f[fEstimateError] = float32(min(2*h.EstimateError, 2))
}

func (e *Encoder) encodeJob(f *row, s *env.State, r *env.Request, job *jobView) {
	savable, slack, later := outlook.SavableIn(s, r, job.ideal), 0.0, &job.later
	if savable {
		slack = r.Due - s.Now() - job.ideal
	}
	f[fStart] = 1
	f[fIdeal] = ratio(job.ideal*e.perT) / 3
	f[fIdealGPUTime] = e.time(job.ideal * float64(r.GPUs))
	f[fSize] = squash(float64(r.GPUs-1)) / 2
	f[fGang] = outlook.Flag(r.GPUs > 1)
	f[fWaited] = e.time(job.waited) / 2
	f[fWeight] = ratio(s.Weight(r))
	f[fJobSavable] = outlook.Flag(savable)
	f[fSlack] = e.brief(slack)
	f[fSlackRatio] = squash(slack/job.ideal) / 2
	f[fLaterCost] = signed(2*later.AddedCost) / 2
	f[fLaterWait] = e.brief(later.Wait)
	f[fLaterMeets] = outlook.Flag(later.Meets)
	f[fJobLeastAdded] = signed(2 * job.least)
}

func (e *Encoder) encodeOutcome(f *row, s *env.State, c *env.Candidate, job *jobView) {
	r := c.Job
	f[fRunTime] = e.time(c.RunTime)
	f[fSlowdown] = ratio(c.RunTime / job.ideal)
	if c.GPUs != r.GPUs {
		f[fResized] = ratio(float64(c.GPUs) / float64(r.GPUs))
	}
	if c.Meets {
		f[fMeets], f[fMargin] = 1, squash(2*(r.Due-s.Now()-c.RunTime)/c.RunTime)/2
	} else {
		f[fLoses] = f[fJobSavable]
	}
	f[fAdded] = signed(2 * c.AddedCost)
	f[fRegret] = squash(4 * (c.AddedCost - job.least))
	f[fAgainstLater] = signed(4*(c.AddedCost-job.later.AddedCost)) / 2
	f[fGPUTime] = e.time(c.GPUTime)
	f[fAgainstLeast] = ratio((c.GPUTime+1e-9)/(e.leastGPUTime+1e-9)) / 3
}

func (e *Encoder) encodePlace(f *row, s *env.State, c *env.Candidate) {
	view, taken, end := &e.types[c.Type], outlook.Taken(c), s.Now()+c.RunTime
	left := max(s.Free(c.Type)-taken, 0)
	f[fTypeSpeed] = float32(s.Worth(c.Type))
	f[fAffinity] = ratio(c.Job.Ideal / c.Job.RunTime(c.Type) / (s.Worth(c.Type) + 1e-3))
	f[fTypeFree] = float32(outlook.FreeAfter(s, c))
	f[fTypeFreeGPUs] = squash(float64(min(left, 64))) / 2
	f[fTypeNextEnd], f[fTypeNextNode] = view.nextEnd, view.nextNode
	f[fNodeFree] = float32(max(s.FreeOn(c.Node)-taken, 0)) / float32(s.Cluster().Nodes()[c.Node].GPUs)
	f[fBreaksNode] = outlook.Flag(outlook.BreaksNode(s, c))
	f[fOverstay] = e.time(outlook.Overstay(s, c))
	f[fSpread] = outlook.Flag(c.Nodes > 1)

	// Rivals must start on this type before the candidate would leave it.
	singles, gangs := 0, 0
	for _, rival := range view.rivals {
		switch {
		case rival.job == c.Job || rival.latestStart >= end:
		case rival.job.GPUs == 1:
			singles++
		default:
			gangs++
		}
	}
	f[fRivals] = squash(float64(singles) / float64(1+left))
	f[fRivalGangs] = squash(float64(gangs))
}

func (e *Encoder) encodePartner(f *row, s *env.State, c *env.Candidate) {
	partner := c.Partner
	f[fShares] = 1
	f[fPartnerDelay] = e.brief(c.PartnerDelay)
	f[fPartnerLost] = squash(c.PartnerLost)
	f[fPartnerLeft] = e.time(partner.End - s.Now())
	// 1 if the partner is left with no time to spare, 0 if it has no deadline to lose.
	if end := partner.End + c.PartnerDelay; !partner.Job.Late(end) {
		f[fPartnerMargin] = float32(1 / (1 + 2*max(partner.Job.Due-end, 0)/(end-s.Now()+1e-9)))
	}
}

// time suits times near the mean ideal time, and brief much shorter ones.
func (e *Encoder) time(seconds float64) float32  { return squash(seconds * e.perT) }
func (e *Encoder) brief(seconds float64) float32 { return squash(min(16*seconds*e.perT, 400)) / 3 }

// squash is ln(1 + x), held between 0 and about 7.
func squash(x float64) float32 {
	if x <= 0 {
		return 0
	}
	if x > 1000 {
		x = 1000
	}
	return outlook.Log(1 + x)
}

func signed(x float64) float32 {
	if x < 0 {
		return -squash(-x)
	}
	return squash(x)
}

// ratio is ln x, held between about -7 and 7.
func ratio(x float64) float32 {
	if x < 1e-3 {
		x = 1e-3
	} else if x > 1000 {
		x = 1000
	}
	return outlook.Log(x)
}
