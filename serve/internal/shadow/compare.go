package shadow

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
)

const (
	// noticeable is the least change of a wait that counts as a gain or a loss, in seconds. A
	// live cluster's times are known no better than its rounds follow one another.
	noticeable = 5
	// listedAccounts and listedJobs keep a result, which is logged, to a few kB.
	listedAccounts = 40
	listedJobs     = 5
)

// A side is reality, or one player's replay.
type side struct {
	checkpoint *api.Checkpoint
	fates      []fate
}

// compare takes reality first, then Roost, and then any candidate.
func (e *episode) compare(sides []side) *api.Replay {
	r := &api.Replay{From: e.From, To: e.To, Jobs: len(e.compared), Earlier: e.earlier, LeftOut: e.leftOut}
	var scores [3]*api.Score
	for k := range sides {
		scores[k] = &api.Score{Checkpoint: sides[k].checkpoint}
	}
	var jobs []api.Waits
	var sizes [bits.UintSize]api.Waits
	accounts := map[string]api.Waits{}
	for _, i := range e.compared {
		job := &e.Jobs[i]
		var waits [3]float64
		judged := e.deadlineKnown(i, sides)
		for k := range sides {
			f := sides[k].fates[i]
			spent := min(f.end, e.To) - max(job.Ready, e.From)
			waits[k] = math.Round(max(spent-f.held, 0)*1e3) / 1e3
			count(scores[k], waits[k], waits[0], spent)
			if judged && f.end > job.Spec.Deadline+env.Tolerance {
				scores[k].Late++
			} else if judged {
				scores[k].Met++
			}
		}
		if job.End > e.To {
			r.Unfinished++
		}
		account, size := cmp.Or(job.Spec.Account, job.Spec.User), bits.Len(uint(job.Spec.GPUs-1))
		accounts[account], sizes[size] = add(accounts[account], account, waits), add(sizes[size], sizeName(size), waits)
		jobs = append(jobs, add(api.Waits{}, job.Spec.Name, waits))
	}
	r.Actual, r.Roost, r.Candidate = scores[0], scores[1], scores[2]
	r.Sizes = slices.DeleteFunc(sizes[:], func(w api.Waits) bool { return w.Jobs == 0 })
	r.Accounts = mostChanged(accounts)
	slices.SortFunc(jobs, bySaving)
	r.Gainers = slices.Clone(jobs[:min(r.Roost.Gain, listedJobs)])
	slices.Reverse(jobs)
	r.Losers = slices.Clone(jobs[:min(r.Roost.Lose, listedJobs)])
	return r
}

// deadlineKnown reports whether a job has a deadline that is met or missed on every side. As in a
// server's totals, one that failed or was deleted counts for none.
func (e *episode) deadlineKnown(i int, sides []side) bool {
	job := &e.Jobs[i]
	if job.Spec.Deadline == 0 || job.End <= e.To && !job.Completed {
		return false
	}
	return job.Spec.Deadline < e.To || !slices.ContainsFunc(sides, func(s side) bool { return s.fates[i].end > e.To })
}

func count(s *api.Score, wait, actual, spent float64) {
	s.Waited, s.Spent, s.LongestWait = s.Waited+wait, s.Spent+spent, max(s.LongestWait, wait)
	if wait < actual-noticeable {
		s.Gain++
	} else if wait > actual+noticeable {
		s.Lose++
	}
}

func add(w api.Waits, name string, waits [3]float64) api.Waits {
	return api.Waits{Name: name, Jobs: w.Jobs + 1, Actual: w.Actual + waits[0], Roost: w.Roost + waits[1], Candidate: w.Candidate + waits[2]}
}

// sizeName names the jobs of more than 2ⁿ⁻¹ GPUs and at most 2ⁿ.
func sizeName(n int) string {
	switch n {
	case 0:
		return "1 GPU"
	case 1:
		return "2 GPUs"
	}
	return fmt.Sprintf("%d to %d GPUs", 1<<(n-1)+1, 1<<n)
}

// bySaving puts those that gain most first.
func bySaving(a, b api.Waits) int {
	return cmp.Or(cmp.Compare(a.Roost-a.Actual, b.Roost-b.Actual), cmp.Compare(a.Name, b.Name))
}

// mostChanged takes from both ends, so that many who gain do not crowd out the few who lose.
func mostChanged(accounts map[string]api.Waits) (list []api.Waits) {
	for name, waits := range accounts {
		if name != "" {
			list = append(list, waits)
		}
	}
	slices.SortFunc(list, bySaving)
	if len(list) > listedAccounts {
		return slices.Concat(list[:listedAccounts/2], list[len(list)-listedAccounts/2:])
	}
	return list
}
