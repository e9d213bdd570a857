// Package progress follows a job: how much of its work is done, and when and
// where it held GPUs.
package progress

// Work is how far a running job has got. It is measured in units of the estimate
// with which the job started, so a job that is as long as expected ends at 1.
type Work struct {
	// Total is what the job is now expected to need in all.
	Total float64
	// Alone is the seconds that one unit takes with the GPUs to itself.
	Alone float64

	done  float64 // as of since
	since float64
	rate  float64 // units a second
}

// Begin returns the work of a job that needs so many seconds alone, and does none before it is ready.
func Begin(ready, alone float64) Work { return Work{Total: 1, Alone: alone, since: ready} }

// Pause returns the seconds from now until the job is ready.
func (w *Work) Pause(now float64) float64 {
	if w.since <= now {
		return 0
	}
	return w.since - now
}

// Credit counts seconds that the job has run alone before now.
func (w *Work) Credit(seconds float64) { w.done += seconds / w.Alone }

// Rescale makes a unit factor times as large.
func (w *Work) Rescale(factor float64) {
	w.Total, w.done, w.rate, w.Alone = w.Total/factor, w.done/factor, w.rate/factor, w.Alone*factor
}

// Done returns the units that are done by now.
func (w *Work) Done(now float64) float64 {
	if now < w.since {
		return w.done
	}
	return w.done + w.rate*(now-w.since)
}

// Remaining returns the seconds that the job is expected to need alone from now on.
func (w *Work) Remaining(now float64) float64 { return max(w.Total-w.Done(now), 0) * w.Alone }

// Speed returns the job's speed now, as a share of its speed alone.
func (w *Work) Speed() float64 { return w.rate * w.Alone }

// SetSpeed has the job run from now on at a share of its speed alone.
func (w *Work) SetSpeed(now, speed float64) {
	w.done, w.since, w.rate = w.Done(now), max(now, w.since), speed/w.Alone
}

// Reaches returns when so many units are done, if the speed does not change.
func (w *Work) Reaches(units float64) float64 { return w.since + (units-w.done)/w.rate }
