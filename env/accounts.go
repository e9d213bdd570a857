package env

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
)

// FairShare divides a cluster among accounts. A job's account is its Account, or
// else its User. Its zero value gives all the same share, and none a quota.
//
// An account's share is its part, by weight, of the GPUs, among the accounts that
// have a job. So the share of one that has none is lent to the rest. A job of an
// account below its share is not passed, where it fits, by one of another that is not.
type FairShare struct {
	// Weights are above 0. An account that has none counts as 1.
	Weights map[string]float64
	// Quotas are the most GPUs that an account's jobs may hold, even if others are idle.
	Quotas map[string]int
}

func (f *FairShare) validate() error {
	if f == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(f.Weights)) {
		if err := inRange("weight of account "+name, f.Weights[name], 1e-9, 1e9); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Quotas)) {
		if err := inRange("quota of account "+name, float64(f.Quotas[name]), 0, MaxGPUs); err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) accountName() string { return cmp.Or(j.Account, j.User) }

func (f *FairShare) quota(name string) float64 {
	if quota, limited := f.Quotas[name]; limited {
		return float64(quota)
	}
	return math.Inf(1)
}

// checkQuota fails for a job that its account could never hold.
func (f *FairShare) checkQuota(r *Request) error {
	if f != nil && r.use(r.sizes[0]) > f.quota(r.accountName()) {
		return fmt.Errorf("gpus: the job is larger than the quota of %v GPUs of account %.80q", f.quota(r.accountName()), r.accountName())
	}
	return nil
}

// use is what a job on so many GPUs counts for against its account.
func (r *Request) use(gpus int) float64 {
	if r.fractional() {
		return r.Fraction
	}
	return float64(gpus)
}

// A standing is how one account stands now.
type standing struct {
	weight      float64 // 0 if it has no job
	held, quota float64 // GPUs
	below       bool    // it holds less than its share
}

// standings are by Request.account. They are empty without fair share.
type standings []standing

func (st *standings) review(f *FairShare, waiting []*Request, u *running) {
	*st = (*st)[:0]
	if f == nil {
		return
	}
	weights := 0.0
	of := func(r *Request) *standing {
		for len(*st) <= int(r.account) {
			*st = append(*st, standing{})
		}
		s := &(*st)[r.account]
		if s.weight == 0 {
			s.weight, s.quota = cmp.Or(f.Weights[r.accountName()], 1), f.quota(r.accountName())
			weights += s.weight
		}
		return s
	}
	for run := range u.all() {
		of(run.Job).held += run.Job.use(run.GPUs)
	}
	for i := range u.cluster.endless {
		r := u.cluster.endless[i].request
		of(r).held += r.use(r.GPUs)
	}
	for _, r := range waiting {
		of(r)
	}
	for i := range *st {
		s := &(*st)[i]
		s.below = roundFraction(s.held) < roundFraction(float64(u.cluster.GPUs())*s.weight/weights)
	}
}

// allows reports whether the job's account may have so many more GPUs.
func (st standings) allows(r *Request, gpus int) bool {
	return int(r.account) >= len(st) || roundFraction(st[r.account].held+r.use(gpus)) <= st[r.account].quota
}

// release takes a job's GPUs off its account.
func (st standings) release(r *Request, gpus int) {
	if len(st) > 0 {
		st[r.account].held -= r.use(gpus)
	}
}

// refusal is [ErrQuota], with the figures.
func (st standings) refusal(r *Request) error {
	s, never := &st[r.account], ""
	if r.use(r.sizes[0]) > s.quota {
		never = ", so it cannot start unless that is raised"
	}
	return fmt.Errorf("%w (%.80q holds %v of %v)%s", ErrQuota, r.accountName(), roundFraction(s.held), s.quota, never)
}

func (st standings) below(r *Request) bool { return len(st) > 0 && st[r.account].below }
