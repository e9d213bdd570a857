// Package cost holds the arithmetic of an episode's cost, for all that score a finished schedule.
package cost

// A Job is how one job fared. Times are in seconds, and energy in joules.
type Job struct {
	Weight, Ideal, IdealEnergy              float64
	JCT, BoundedSlowdown, Tardiness, Energy float64
}

// Sums are over jobs. All but those of energy go by the jobs' weights.
type Sums struct {
	Weight, Ideal, IdealEnergy                    float64
	Late, JCT, BoundedSlowdown, Tardiness, Energy float64
}

// Add counts a job.
func (s *Sums) Add(j Job) {
	if j.Tardiness > 0 {
		s.Late += j.Weight
	}
	s.Weight += j.Weight
	s.Ideal += j.Weight * j.Ideal
	s.JCT += j.Weight * j.JCT
	s.BoundedSlowdown += j.Weight * j.BoundedSlowdown
	s.Tardiness += j.Weight * j.Tardiness
	s.IdealEnergy += j.IdealEnergy
	s.Energy += j.Energy
}

// Terms converts to an env.Objective, which describes them.
type Terms struct{ Deadlines, JCT, Slowdown, Tardiness, Energy float64 }

// Terms returns those of the jobs that were added.
func (s *Sums) Terms() Terms {
	return Terms{s.Late / s.Weight, s.JCT/s.Ideal - 1, s.BoundedSlowdown/s.Weight - 1, s.Tardiness / s.Ideal, s.Energy/s.IdealEnergy - 1}
}
