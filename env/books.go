package env

// books keep two sums over a set of jobs, as each is added or taken back.
type books struct {
	// late and delay project the cost, both weighted: an ended job as it ended, a
	// running one from its expected end, and a waiting one as if it started now on
	// its best type. late is in jobs, and delay in seconds of JCT beyond the ideal time.
	late, delay float64
	// fingerprint is a sum of one hash for each job, so it is kept up in constant time.
	fingerprint uint64
}

// charge adds, or with sign -1 takes back, a job that ends at end.
func (b *books) charge(r *Request, end, sign float64) {
	b.delay += sign * r.Weight * (end - r.Submit - r.Ideal - r.Progress.Done)
	if r.Late(end) {
		b.late += sign * r.Weight
	}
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
