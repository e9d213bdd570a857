package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// A gate must not keep a pod from what kube-scheduler could give it and Roost cannot. These are the
// reasons for which a waiting job is handed over.
const (
	outranks   = "its priority is high, and there is room for it"
	preempts   = "there is room for it once pods of lower priority have been preempted"
	fitsSlices = "it can run on MIG slices, which Roost does not schedule"
	fitsApart  = "its gang fits only if each of its pods is placed by itself, which Roost cannot do"
	incomplete = "the rest of its gang has not come"
	oversized  = "its Job's pods cannot all run at once"
	crowdedOut = "services and notebooks leave too few GPUs for all its Job's pods at once"
)

// apartPatience is how long a gang that Roost cannot place waits for room for all its pods. No
// nodes are drained for it, so in a busy cluster that might never come.
const apartPatience = time.Hour

// A forecast is what kube-scheduler has left to give, after the pods that it has yet to place.
type forecast struct {
	*View
	byPriority map[int64]rooms // as for roomsWithout
	slices     rooms
	lasting    map[string]rooms // by GPU type, once every job has ended; nil until it is needed
}

// handOver marks the waits that are better left to kube-scheduler.
func (v *View) handOver(verdicts []Verdict) {
	f := forecast{View: v, byPriority: map[int64]rooms{}, slices: roomsWithout(v.books.sliced, nobody)}
	for _, pod := range v.unmanaged {
		f.slices.take([]*workload.Pod{pod})
	}
	var waits []*Verdict
	for i := range verdicts {
		if verdict := &verdicts[i]; verdict.Action == api.Wait && verdict.Cause != api.Quota && len(verdict.After) == 0 {
			waits = append(waits, verdict)
		}
	}
	slices.SortStableFunc(waits, func(a, b *Verdict) int { return cmp.Compare(b.Job.Priority, a.Job.Priority) })
	for _, verdict := range waits {
		verdict.HandOver = f.reason(v.queue[verdict.Job.Name])
	}
}

func (f *forecast) reason(job *queuedJob) string {
	first, b := job.Pods[0], f.books
	high := job.Priority > max(f.lowest.withGPUs, 0)
	switch {
	case job.handOver != "" || !job.ready:
		return job.handOver
	case high && f.rooms(nobody).take(job.Pods):
		return outranks
	case job.Priority > f.lowest.ofAll && first.Preempts() && !f.rooms(nobody).fit(job.Pods) && f.rooms(int64(job.Priority)).take(job.Pods):
		return preempts
	case len(b.sliced) > 0 && (f.slices.take(job.Pods) || job.stuck && roomsWithout(b.sliced, everybody).fit(job.Pods[:1])):
		return fitsSlices
	case job.apart && (f.rooms(nobody).take(job.Pods) || b.now.Sub(first.CreationTimestamp.Time) > apartPatience):
		return fitsApart
	case first.MayBeSweep() && impatient(job, b.now) && !f.everFits(job.Pods):
		return crowdedOut
	}
	return ""
}

// impatient reports whether a gang has waited out a service's rollout, or half the time to its deadline.
func impatient(job *queuedJob, now time.Time) bool {
	waited := workload.Seconds(now) - job.Submit
	return waited > gangPatience.Seconds() || job.Deadline > 0 && waited > (job.Deadline-job.Submit)/2
}

// everFits reports whether some GPU type has room for all the pods beside those that never end.
func (f *forecast) everFits(pods []*workload.Pod) bool {
	if f.lasting == nil {
		f.lasting = map[string]rooms{}
		for _, r := range roomsBeside(f.books.nodes, func(pod *workload.Pod) bool { return pod.GPUs == 0 || pod.Endless() }) {
			f.lasting[r.node.Type] = append(f.lasting[r.node.Type], r)
		}
	}
	for _, ofType := range f.lasting {
		if ofType.fit(pods) {
			return true
		}
	}
	return false
}

func (f *forecast) rooms(below int64) rooms {
	if f.byPriority[below] == nil {
		f.byPriority[below] = roomsWithout(f.books.nodes, below)
		for _, pod := range f.unmanaged {
			if int64(pod.Priority()) >= below && f.books.holds[pod].node == nil {
				f.byPriority[below].take([]*workload.Pod{pod})
			}
		}
	}
	return f.byPriority[below]
}
