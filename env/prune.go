package env

import "math"

// The terms of a rank beside added cost, in jobs. They are rough, as they only choose
// what a policy gets to see: they favour starts that meet a deadline, over those that
// slow a partner or hold GPUs for long.
const (
	gpuTimeRank = 0.05 // for each mean ideal time
	meetsRank   = 0.3
	slowsRank   = 0.3
	hasteRank   = 0.3 // for each factor of e in what a job's wait costs
)

// rank orders candidates roughly, the lowest first.
func (l *shortlist) rank(c *Candidate) float64 {
	rank := c.AddedCost + gpuTimeRank*c.GPUTime/l.s.MeanIdeal()
	if c.Meets {
		rank -= meetsRank * l.s.Weight(c.Job) * l.perDeadline
	}
	if c.PartnerDelay > 0 {
		rank += slowsRank
	}
	if l.s.rules.beyondJCT() {
		rank -= hasteRank * math.Log1p(l.s.Haste(c.Job, nil))
	}
	return rank
}

// prune keeps so many of the most promising starts, in their order. It never drops the
// best start of the oldest job that has one, nor that of the most urgent, and
// each account's best comes before any account's second.
func (l *shortlist) prune(keep int) {
	all := l.offers
	if len(all) <= keep {
		return
	}
	rank := l.ranks[:0]
	oldest, urgent, accounts := 0, 0, false
	for i := range all {
		c := &all[i]
		rank = append(rank, math.Floor(l.rank(c)*1e9+0.5)) // so that rounding errors break no ties
		accounts = accounts || c.Job.account != all[0].Job.account
		if c.Job == all[0].Job && rank[i] < rank[oldest] {
			oldest = i
		}
		u := &all[urgent]
		if c.Meets && (!u.Meets || c.Job.latestStart() < u.Job.latestStart() || c.Job == u.Job && rank[i] < rank[urgent]) {
			urgent = i
		}
	}
	if accounts {
		l.favourAccounts(rank)
	}
	rank[oldest], rank[urgent] = math.Inf(-1), math.Inf(-1)
	rank = append(rank, rank...)
	l.ranks = rank
	bar, ties := nth(rank[len(all):], keep-1), keep
	for _, r := range rank[:len(all)] {
		ties -= count(r < bar)
	}
	kept := all[:0]
	for i := range all {
		if rank[i] == bar {
			ties--
		}
		if rank[i] < bar || rank[i] == bar && ties >= 0 {
			kept = append(kept, all[i])
		}
	}
	l.offers = kept
}

// nth returns what would be at index n if the numbers were sorted, and reorders them (Hoare, 1961).
// To sort them would take a twentieth of a decision.
func nth(x []float64, n int) float64 {
	for low, high := 0, len(x)-1; low < high; {
		pivot, i, j := x[n], low, high
		for i <= j {
			for x[i] < pivot {
				i++
			}
			for x[j] > pivot {
				j--
			}
			if i <= j {
				x[i], x[j], i, j = x[j], x[i], i+1, j-1
			}
		}
		if j < n {
			low = i
		}
		if n < i {
			high = j
		}
	}
	return x[n]
}

// favourAccounts lowers the rank of each account's best start below all others.
func (l *shortlist) favourAccounts(rank []float64) {
	const below = 1 << 50 // above any rank that matters, and exact beside them
	l.bests = l.bests[:0]
	for i := range l.offers {
		account := l.offers[i].Job.account
		for len(l.bests) <= int(account) {
			l.bests = append(l.bests, none)
		}
		if best := l.bests[account]; best == none || rank[i] < rank[best] {
			l.bests[account] = i
		}
	}
	for _, best := range l.bests {
		if best != none {
			rank[best] -= below
		}
	}
}
