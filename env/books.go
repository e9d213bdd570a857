package env

// books keep sums over a set of jobs, as each is added or taken back.
type books struct {
	// These project the cost: an ended job as it ended, a running one from its expected end,
	// and a waiting one as if it started now on its best type. All but energy are weighted.
	late      float64 // jobs
	delay     float64 // seconds of JCT beyond the ideal time
	slowdown  float64 // beyond 1
	tardiness float64 // seconds
	energy    float64 // joules beyond the ideal energy
	// fingerprint is a sum of one hash for each job, so it is kept up in constant time.
	fingerprint uint64
}

// charge adds, or with sign -1 takes back, a job that ends at end. What its GPUs draw is booked apart.
func (b *books) charge(r *Request, end, sign float64) {
	b.delay += sign * r.Weight * (end - r.Submit - r.Ideal - r.Progress.Done)
	b.slowdown += sign * r.Weight * (r.BoundedSlowdown(end) - 1)
	b.energy -= sign * r.thrift * r.whole()
	if r.Late(end) {
		b.late += sign * r.Weight
		b.tardiness += sign * r.Weight * (end - r.Due)
	}
}

// settle adds a job that has ended, and whose work was truth times its estimate.
func (b *books) settle(r *Request, end, truth float64) {
	b.charge(r, end, 1)
	b.delay += r.Weight * r.Ideal * (1 - truth)
	b.slowdown += r.Weight * (boundedSlowdown(end-r.Submit, r.Progress.Done+truth*r.Ideal) - r.BoundedSlowdown(end))
	b.energy += r.IdealEnergy() * (1 - truth)
}

// A scale divides books into a cost. It has the sums, or the means, of the jobs' weights,
// weighted ideal times and ideal energies.
type scale struct{ weight, ideal, energy float64 }

func (s *scale) cost(o *Rules, waiting, rest *books) float64 {
	cost := o.deadlineWeight()*(waiting.late+rest.late)/s.weight + o.JCTWeight*(waiting.delay+rest.delay)/s.ideal
	if !o.beyondJCT() {
		return cost
	}
	return cost + o.SlowdownWeight*(waiting.slowdown+rest.slowdown)/s.weight +
		o.TardinessWeight*(waiting.tardiness+rest.tardiness)/s.ideal + o.EnergyWeight*(waiting.energy+rest.energy)/s.energy
}

// Fingerprint returns a hash of which jobs wait, and of where and until when the
// others run. Two branches of one gym whose times and fingerprints are equal
// have the same future, so a search need follow only one.
//
// Deprecated: It serves Roost's own look-ahead, and says nothing that the state does not.
func (s *State) Fingerprint() uint64 {
	return s.queue.books.fingerprint + s.running.books.fingerprint + uint64(s.turn.passes)
}

func (r *Request) waitingHash() uint64 {
	return scramble(uint64(r.ID) + uint64(int64(r.Progress.Done*1024))<<32)
}

// hash leaves out which GPUs of a node the job holds, and the rounding errors in its end.
func (r *Run) hash() uint64 {
	where := uint64(r.Job.cluster.NodeOf(r.first))<<32 | uint64(r.Job.ID)
	return scramble(scramble(where) + uint64(int64(r.End*1024)))
}

// scramble is the mixing step of SplitMix64 (Steele, Lea and Flood, 2014).
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
