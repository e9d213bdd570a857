package core

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/roost/roost/serve/internal/api"
)

// Queue returns the most urgent waiting jobs whose name, model or account holds a text. They are
// as of a time, or of the latest round if that is later.
func (c *Core) Queue(find string, most int, at float64) *api.Queue {
	c.mu.Lock()
	v := &c.view
	q := &api.Queue{Seq: c.seq, Now: v.Now, Time: v.Time, At: max(at, v.Now), Jobs: []api.Job{}}
	for _, j := range v.jobs {
		if j.Status == api.Waiting {
			q.Jobs = append(q.Jobs, j.row(q.At))
		} else if j.atRisk(q.At) {
			q.RunningAtRisk++
		}
	}
	c.mu.Unlock()

	find = strings.ToLower(find)
	holds := func(text string) bool { return strings.Contains(strings.ToLower(text), find) }
	q.Waiting, q.AtRisk = len(q.Jobs), countAtRisk(q.Jobs)
	q.Jobs = slices.DeleteFunc(q.Jobs, func(j api.Job) bool { return !holds(j.Job) && !holds(j.Model) && !holds(j.Account) })
	slices.SortFunc(q.Jobs, byUrgency)
	rest := q.Jobs[min(most, len(q.Jobs)):]
	q.Jobs, q.More, q.MoreAtRisk = q.Jobs[:len(q.Jobs)-len(rest)], len(rest), countAtRisk(rest)
	return q
}

func countAtRisk(jobs []api.Job) (n int) {
	for i := range jobs {
		if jobs[i].AtRisk {
			n++
		}
	}
	return n
}

func byUrgency(a, b api.Job) int {
	if a.AtRisk != b.AtRisk {
		if a.AtRisk {
			return -1
		}
		return 1
	}
	none := math.Inf(1)
	return cmp.Or(cmp.Compare(*cmp.Or(a.Slack, &none), *cmp.Or(b.Slack, &none)), cmp.Compare(a.Submit, b.Submit), cmp.Compare(a.Job, b.Job))
}
