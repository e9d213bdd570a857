package env

// Fingerprint returns a hash of which jobs wait, and of where and until when the
// others run. Two branches of one gym whose times and fingerprints are equal
// have the same future, so a search need follow only one.
func (s *State) Fingerprint() uint64 { return s.fingerprint }

// The fingerprint is a sum of one term for each job, so it is kept up in constant time.

func (r *Request) waitingTerm() uint64 { return scramble(uint64(r.ID)) }

// runningTerm leaves out which GPUs of a node the job holds, and the rounding errors in its end.
func (s *State) runningTerm(run *Run) uint64 {
	where := uint64(s.cluster.nodeOf[run.first])<<32 | uint64(run.Job.ID)
	return scramble(scramble(where) + uint64(int64(run.End*1024)))
}

// scramble is the mixing step of SplitMix64 (Steele, Lea and Flood, 2014).
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
