package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/core"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// Memory is how long a job or a pod that has gone is remembered. It outlasts the rounds
// that may fail before one records the departure.
const Memory = 2 * time.Minute

// A sighting is a job as the rounds last had it. Its pods may be deleted as soon as they end.
type sighting struct {
	job     *workload.Job   // as it was when it had most pods, none of them leaving
	pods    []*workload.Pod // the latest
	start   time.Time       // of its first pod since any stop; zero if none was bound
	gpuType string
	seen    time.Time
}

// sight notes a job of this round. One that ran in the last keeps its submission, as its oldest pod may have ended.
func (b *books) sight(job *workload.Job, running bool) *sighting {
	s := b.sightings[job.Name]
	if s == nil || !s.seen.Equal(b.before) || !running && s.job.Progress.Stops == job.Progress.Stops && !s.start.IsZero() {
		s = &sighting{job: job}
	}
	if running {
		job.Submit = s.job.Submit
	}
	if len(job.Pods) >= len(s.job.Pods) && !slices.ContainsFunc(job.Pods, deleted) || job.Progress != s.job.Progress {
		s.job = job
	}
	s.pods, s.seen, b.sightings[job.Name] = job.Pods, b.now, s
	if running {
		b.noteStart(s, job.Pods)
	} else {
		s.start = time.Time{}
	}
	return s
}

func (b *books) noteStart(s *sighting, pods []*workload.Pod) {
	for _, pod := range pods {
		if pod.Spec.NodeName == "" {
			continue
		}
		if s.start.IsZero() || pod.Started().Before(s.start) {
			s.start = pod.Started()
		}
		if n := b.byName[pod.Spec.NodeName]; n != nil {
			s.gpuType = n.Type
		}
	}
}

func (p *Planner) forget(now time.Time) {
	if p.sightings == nil {
		p.sightings = map[string]*sighting{}
	}
	maps.DeleteFunc(p.sightings, func(_ string, s *sighting) bool { return now.Sub(s.seen) > Memory && !s.seen.Equal(p.before) })
}

// Departures says how jobs left. Each that had started comes with its real start, run time and outcome.
func (v *View) Departures(jobs []string) map[string]core.Departure {
	present, ended := make(map[types.UID]*workload.Pod, len(v.cluster.Pods)), map[string][]*workload.Pod{}
	for _, pod := range v.cluster.Pods {
		present[pod.UID] = pod
		if pod.GPUs > 0 && pod.Spec.NodeName != "" && !workload.Live(pod.Pod) {
			ended[pod.JobName()] = append(ended[pod.JobName()], pod)
		}
	}
	left := map[string]core.Departure{}
	for _, name := range jobs {
		s := v.books.sightings[name]
		if pods := ended[name]; s == nil && len(pods) > 0 { // it ended while Roost was away
			pods = workload.ByJob(pods)[0]
			s = &sighting{job: workload.NewJob(pods, v.books.Profile, v.books.UsualDuration), pods: pods}
		}
		if s != nil {
			left[name] = v.departure(*s, present, ended[name])
		}
	}
	return left
}

// departure takes the pods that are present, and those of the job's name that have ended.
func (v *View) departure(s sighting, present map[types.UID]*workload.Pod, ended []*workload.Pod) core.Departure {
	// 1. Find the last that is known of each pod.
	job, now := s.job.Job, v.books.now
	job.Nodes, job.Types, job.Progress = nil, nil, env.Progress{}
	var pods []*workload.Pod
	lives, interrupted := false, false
	for _, old := range s.pods {
		pod := cmp.Or(present[old.UID], v.cluster.Gone[old.UID], old)
		pods, lives, interrupted = append(pods, pod), lives || present[old.UID] != nil && workload.Live(pod.Pod), interrupted || old.DeletionTimestamp != nil
	}
	v.books.noteStart(&s, pods)

	// 2. A job that never ran, or goes on as part of another, has no run time.
	past, stopped := workload.PastOf(s.job.Pods[0].Owner)
	if part := job.Name != s.job.Pods[0].JobName(); lives || s.start.IsZero() && (!stopped || part) {
		job.WorkUnknown = true
		return core.Departure{At: workload.Seconds(now), Withdrawn: true, Unfinished: true, Job: &job}
	}

	// 3. Measure the others.
	end, seconds := finish(pods, now), past.Held
	job.Start = new(past.Start)
	if !s.start.IsZero() {
		seconds += end.Sub(s.start).Seconds()
	}
	if !stopped {
		job.Start = new(workload.Seconds(s.start))
	}
	job.Steps, job.Duration, job.MeasuredOn, job.WorkUnknown = 0, max(seconds, 1), s.gpuType, false
	job.Outcome = outcome(pods, ended, s.start, interrupted)
	return core.Departure{At: workload.Seconds(end), Withdrawn: job.Outcome != "completed", Job: &job}
}

// finish returns when the last of the pods ended, or now if one does not say.
func finish(pods []*workload.Pod, now time.Time) (end time.Time) {
	for _, pod := range pods {
		var own time.Time
		for _, container := range pod.Status.ContainerStatuses {
			if state := container.State.Terminated; state != nil && state.FinishedAt.After(own) {
				own = state.FinishedAt.Time
			}
		}
		if own.IsZero() {
			return now
		}
		if own.After(end) {
			end = own
		}
	}
	return end
}

// outcome takes a job's last pods, and all that have ended: when one fails, its controller may delete the rest.
// A pod that was interrupted may still exit cleanly.
func outcome(last, ended []*workload.Pod, start time.Time, interrupted bool) string {
	if !interrupted && !slices.ContainsFunc(last, func(pod *workload.Pod) bool { return pod.Status.Phase != corev1.PodSucceeded }) {
		return "completed"
	}
	const exceeded = batchv1.JobReasonDeadlineExceeded // a kubelet gives a pod the same reason
	for _, pod := range slices.Concat(last, ended) {
		switch {
		case pod.Started().Before(start):
		case pod.Status.Reason == exceeded, pod.Owner != nil && slices.ContainsFunc(pod.Owner.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Reason == exceeded }):
			return "timeout"
		case pod.Status.Phase == corev1.PodFailed && pod.DeletionTimestamp == nil:
			return "failed"
		}
	}
	return "cancelled"
}
