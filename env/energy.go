package env

import (
	"cmp"
	"math"
	"slices"
)

// A busy GPU draws its type's watts, however many jobs share it. An idle one counts for nothing.

// Watts returns the power of one busy GPU of a type, by the profile.
func (c *Cluster) Watts(t int) float64 { return c.types[t].watts }

// wattsOf returns the power of a running job's GPUs.
func (u *running) wattsOf(run *Run) (watts float64) {
	if !run.Job.Mixed {
		return float64(run.GPUs) * u.cluster.Watts(run.Type)
	}
	for g := range u.line.Gang(int(run.first)) {
		watts += u.cluster.Watts(u.cluster.typeOfGPU(GPU(g)))
	}
	return watts
}

// meter sets the Energy of each entry of a schedule, and returns their sum.
func (c *Cluster) meter(schedule []Entry) (joules float64) {
	byStart := make([]*Entry, len(schedule))
	for i := range schedule {
		byStart[i] = &schedule[i]
	}
	slices.SortFunc(byStart, func(a, b *Entry) int { return cmp.Or(cmp.Compare(a.Start, b.Start), a.Job.ID-b.Job.ID) })
	busyUntil := slices.Repeat([]float64{math.Inf(-1)}, c.GPUs())
	for _, e := range byStart {
		for _, g := range e.On {
			e.Energy += c.Watts(c.typeOfGPU(g)) * max(e.End-max(e.Start, busyUntil[g]), 0)
			busyUntil[g] = max(busyUntil[g], e.End)
		}
		joules += e.Energy
	}
	return joules
}
