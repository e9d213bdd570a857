package trainer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/roost/roost/internal/schedule"
)

// Waits sum up how long some jobs waited, in seconds. A job waits whenever it holds no GPUs.
type Waits struct {
	// Name is that of a size, an account or a user. It is empty for the jobs that have no such owner.
	Name        string  `json:"name"`
	Jobs        int     `json:"jobs"`
	MeanWait    float64 `json:"mean_wait"`
	LongestWait float64 `json:"longest_wait"`
	// BoundedSlowdown is the mean of JCT / ideal time, with an ideal time counted as
	// at least 10 s, and each ratio as at least 1.
	BoundedSlowdown float64 `json:"bounded_slowdown"`
	// BaselineWait is the mean wait of the same jobs under [Evaluation.Baseline], and Later
	// how much later than there they end, on average. Slower GPUs count toward that as waits do.
	BaselineWait float64 `json:"baseline_wait"`
	Later        float64 `json:"later"`
}

// WorseOff says who loses against [Evaluation.Baseline]: those whose jobs end over a minute
// later on average. Each list begins with the greatest loss.
type WorseOff struct {
	// Jobs counts those that end over a minute later.
	Jobs     int     `json:"jobs"`
	Sizes    []Waits `json:"sizes,omitempty"`
	Accounts []Waits `json:"accounts,omitempty"`
	Users    []Waits `json:"users,omitempty"`
}

// Real schedulers start jobs in cycles of about a minute, so nobody would notice less.
const noticeable = 60

func (w *Waits) add(job, baseline *schedule.Job) {
	w.Jobs++
	include := func(mean *float64, x float64) { *mean += (x - *mean) / float64(w.Jobs) }
	include(&w.MeanWait, job.Wait)
	include(&w.BoundedSlowdown, job.BoundedSlowdown(job.End))
	include(&w.BaselineWait, baseline.Wait)
	include(&w.Later, job.End-baseline.End)
	w.LongestWait = max(w.LongestWait, job.Wait)
}

// compareWaits fills in the figures on waits. Both lists hold the same jobs in the same order.
func (s *Summary) compareWaits(jobs, baseline []schedule.Job) {
	var all Waits
	for i := range jobs {
		all.add(&jobs[i], &baseline[i])
		if jobs[i].End-baseline[i].End > noticeable {
			s.WorseOff.Jobs++
		}
	}
	s.MeanWait, s.LongestWait, s.BoundedSlowdown = all.MeanWait, all.LongestWait, all.BoundedSlowdown
	s.BySize = waitsBy(jobs, baseline, func(job *schedule.Job) (int, string) { return schedule.SizeClass(job.Request) })
	s.ByAccount = waitsByOwner(jobs, baseline, func(job *schedule.Job) string { return cmp.Or(job.Account, job.User) })
	if slices.ContainsFunc(jobs, func(job schedule.Job) bool { return job.Account != "" }) { // else users are the accounts
		s.ByUser = waitsByOwner(jobs, baseline, func(job *schedule.Job) string { return job.User })
	}
	s.WorseOff.Sizes, s.WorseOff.Accounts, s.WorseOff.Users = losers(s.BySize), losers(s.ByAccount), losers(s.ByUser)
}

// waitsBy returns the groups that have jobs, in order of their keys.
func waitsBy[K cmp.Ordered](jobs, baseline []schedule.Job, group func(*schedule.Job) (key K, name string)) (groups []Waits) {
	byKey := map[K]*Waits{}
	for i := range jobs {
		key, name := group(&jobs[i])
		if byKey[key] == nil {
			byKey[key] = &Waits{Name: name}
		}
		byKey[key].add(&jobs[i], &baseline[i])
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		groups = append(groups, *byKey[key])
	}
	return groups
}

// waitsByOwner puts the owner of most jobs first, and returns nil if no job has one.
func waitsByOwner(jobs, baseline []schedule.Job, owner func(*schedule.Job) string) []Waits {
	groups := waitsBy(jobs, baseline, func(job *schedule.Job) (string, string) { return owner(job), owner(job) })
	if len(groups) == 1 && groups[0].Name == "" {
		return nil
	}
	slices.SortStableFunc(groups, func(a, b Waits) int { return b.Jobs - a.Jobs })
	return groups
}

func losers(groups []Waits) []Waits {
	lost := slices.DeleteFunc(slices.Clone(groups), func(w Waits) bool { return w.Later <= noticeable })
	slices.SortStableFunc(lost, func(a, b Waits) int { return cmp.Compare(b.Later, a.Later) })
	return lost
}
