package progress

import "slices"

// A Log holds the stretches of every job of an episode. G numbers GPUs.
type Log[G any] struct {
	stretches []Stretch[G] // in order of starting
	latest    []int        // by job: 1 + the index of its latest stretch, or 0
	gpus      []G          // the memory behind every Stretch.On
}

// A Stretch is a time for which a job held the same GPUs.
type Stretch[G any] struct {
	Job        int
	Start, End float64 // End is set once the stretch is over
	On         []G
	Failed     bool // it ended as a node went down
}

// Reset empties the log for so many jobs, keeping its memory.
func (l *Log[G]) Reset(jobs int) {
	l.stretches, l.gpus = l.stretches[:0], l.gpus[:0]
	l.latest = slices.Grow(l.latest[:0], jobs)[:jobs]
	clear(l.latest)
}

// Clone returns a copy that shares no memory with l.
func (l *Log[G]) Clone() Log[G] {
	clone := Log[G]{stretches: slices.Clone(l.stretches), latest: slices.Clone(l.latest), gpus: make([]G, 0, len(l.gpus))}
	for i := range clone.stretches {
		clone.stretches[i].On = clone.keep(clone.stretches[i].On)
	}
	return clone
}

func (l *Log[G]) keep(gpus []G) []G {
	l.gpus = append(l.gpus, gpus...)
	return slices.Clip(l.gpus[len(l.gpus)-len(gpus):])
}

// Start begins a stretch.
func (l *Log[G]) Start(job int, now float64, on []G) {
	l.stretches = append(l.stretches, Stretch[G]{Job: job, Start: now, On: l.keep(on)})
	l.latest[job] = len(l.stretches)
}

// Latest returns the latest stretch of a job that has started.
func (l *Log[G]) Latest(job int) *Stretch[G] { return &l.stretches[l.latest[job]-1] }

// ByJob returns a copy of the stretches, by job and then by time.
func (l *Log[G]) ByJob() []Stretch[G] {
	stretches := l.Clone().stretches
	slices.SortStableFunc(stretches, func(a, b Stretch[G]) int { return a.Job - b.Job })
	return stretches
}
