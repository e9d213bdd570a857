package trainer

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/models"
	"github.com/roost/roost/trainer/internal/rl"
)

const (
	// maxStaleness is how many updates old the weights behind a gradient may be. Older gradients are
	// dropped. A gradient ages by about one for each other worker, so this admits a large fleet, and not a
	// worker that was cut off.
	maxStaleness = 256
	// averaged is about how many updates the validated weights are a mean of. The
	// mean is steadier, and better, than the weights of any one update.
	averaged = 200
	// imitationRate is Adam's during the warm start. It can be high, as the labels have no noise.
	imitationRate = 0.005
	// validations is how many times a run is validated: enough to draw a curve, and for an interrupted run
	// to lose little. Each plays every validation episode.
	validations = 40
)

// The learner holds the shared weights, and applies each worker's gradient as
// it arrives. It is an [rl.Link].
type learner struct {
	config  *Config
	budget  budget
	reports chan report // closed when the budget is spent

	mu           sync.Mutex
	net, average *models.Net
	adam         *models.Adam
	progress     checkpoints.Progress // of this run and those that it resumes
	updates      int                  // of this run
	imitateUntil int
	dropped      int64
	losses       float64 // since the last report
	batches      int
	low, high    []float32
	reported     int
}

// A report is the learner's state at one moment, copied for validation.
type report struct {
	net, latest *models.Net
	optimizer   *checkpoints.Optimizer // nil before its first step
	progress    checkpoints.Progress
	done        float64 // the share of this run's budget that is spent
	loss        float64
	dropped     int64
	low, high   []float32
}

// A budget is the time or the steps that a run may take.
type budget struct {
	started time.Time
	time    time.Duration
	steps   int64
	before  checkpoints.Progress // of the runs that this one resumes
}

// spent returns the share that is gone of this run, and of all the runs together.
func (b *budget) spent(p checkpoints.Progress) (run, overall float64) {
	used, before, allowed := p.Seconds, b.before.Seconds, b.time.Seconds()
	if b.steps > 0 {
		used, before, allowed = float64(p.Steps), float64(b.before.Steps), float64(b.steps)
	}
	if allowed == 0 {
		return 1, 1
	}
	return min((used-before)/allowed, 1), min(used/(before+allowed), 1)
}

func newLearner(c *Config, net *models.Net, b budget) *learner {
	l := &learner{
		config: c, budget: b, reports: make(chan report, validations),
		net: net, average: net.Clone(), adam: models.NewAdam(net), progress: b.before,
	}
	l.low, l.high = rl.EmptyRanges(net.Inputs())
	l.imitateUntil = c.WarmStart - int(b.before.Updates)
	if c.Init != nil && c.Init.Calibration != nil {
		l.widen(c.Init.Calibration.Low, c.Init.Calibration.High)
	}
	return l
}

// restore continues from the optimiser of the run that is resumed.
func (l *learner) restore(o *checkpoints.Optimizer) error {
	if !l.net.SameShape(o.Average) {
		return errors.New("the optimiser's mean of the weights does not fit the network")
	}
	copy(l.average.Params(), o.Average.Params())
	return l.adam.Restore(o.Steps, o.Mean, o.Square)
}

// Pull gives a worker the latest weights.
func (l *learner) Pull(_ context.Context, w *rl.Weights) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	w.Params = append(w.Params[:0], l.net.Params()...)
	w.Version, w.Imitate = l.progress.Updates, l.updates < l.imitateUntil
	return nil
}

// Push applies a worker's gradient, unless it is stale or the run is over.
func (l *learner) Push(_ context.Context, u *rl.Update) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reported == validations {
		return nil
	}
	l.progress.Steps += u.Steps
	_, overall := l.spent()
	rate := l.config.LearningRate * (1 - overall)
	if l.updates < l.imitateUntil {
		rate = imitationRate
	}
	if age := l.progress.Updates - u.Version; age < 0 || age > maxStaleness {
		l.dropped++
	} else if err := l.step(u, rate); err != nil {
		return err
	}
	l.reportIfDue()
	return nil
}

func (l *learner) step(u *rl.Update, rate float64) error {
	if err := l.adam.Step(u.Gradient, rate); err != nil {
		return err
	}
	l.updates++
	l.progress.Updates++
	l.losses, l.batches = l.losses+float64(u.Loss), l.batches+1
	l.widen(u.Low, u.High)
	weight, average := 1/float32(min(1+l.adam.Steps()/10, averaged)), l.average.Params()
	for i, x := range l.net.Params() {
		average[i] += weight * (x - average[i])
	}
	return nil
}

func (l *learner) widen(low, high []float32) {
	for i := range l.low {
		l.low[i], l.high[i] = min(l.low[i], low[i]), max(l.high[i], high[i])
	}
}

func (l *learner) spent() (run, overall float64) {
	l.progress.Seconds = l.budget.before.Seconds + time.Since(l.budget.started).Seconds()
	return l.budget.spent(l.progress)
}

// tick keeps a timed run moving when no gradient arrives.
func (l *learner) tick() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reportIfDue()
}

func (l *learner) reportIfDue() {
	run, _ := l.spent()
	if due := int(run * validations); due > l.reported {
		l.reported = due
		l.reports <- l.reportLocked()
		if due == validations {
			close(l.reports)
		}
	}
}

func (l *learner) report() report {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reportLocked()
}

func (l *learner) reportLocked() report {
	run, _ := l.spent()
	r := report{
		net: l.average.Clone(), latest: l.net.Clone(), progress: l.progress, done: run,
		loss: l.losses / float64(max(l.batches, 1)), dropped: l.dropped, low: slices.Clone(l.low), high: slices.Clone(l.high),
	}
	if steps := l.adam.Steps(); steps > 0 {
		r.optimizer = &checkpoints.Optimizer{Steps: steps, Average: r.net}
		r.optimizer.Mean, r.optimizer.Square = l.adam.Moments()
	}
	l.losses, l.batches = 0, 0
	return r
}
