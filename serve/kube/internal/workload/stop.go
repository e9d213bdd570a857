package workload

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/roost/roost/env"
)

// Roost stops a Job by suspending it, which counts as no failure, and resumes it as soon as
// its pods have been told to go. The new ones then wait at the gate like any others.
const (
	// SuspendedLabel is on a Job for as long as Roost has it suspended, so that anyone can resume it.
	SuspendedLabel = "roost/suspended"
	// PastKey is the annotation that holds a Job's [Past]. Its version is that of the JSON.
	PastKey = "roost/past-v1"
)

// A Past is what a Job did before its last stop.
type Past struct {
	env.Progress
	// Start is when it first started.
	Start float64 `json:"start"`
	// UID is the Job's, since a copy of it has no past.
	UID types.UID `json:"uid"`
}

// PastOf returns the past of a Job, which may be nil, if Roost has ever stopped it.
func PastOf(job *batchv1.Job) (past Past, found bool) {
	if job == nil || job.Annotations[PastKey] == "" || json.Unmarshal([]byte(job.Annotations[PastKey]), &past) != nil {
		return Past{}, false
	}
	sound := env.Job{Name: job.Name, GPUs: 1, Duration: 1, Start: &past.Start, Progress: past.Progress}
	if past.UID != job.UID || sound.Validate() != nil {
		return Past{}, false
	}
	return past, true
}

// Suspended reports whether Roost has suspended the Job, and not resumed it yet.
func Suspended(job *batchv1.Job) bool { return job.Labels[SuspendedLabel] != "" }

// Has reports whether a condition holds of the Job.
func Has(job *batchv1.Job, conditions ...batchv1.JobConditionType) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && slices.Contains(conditions, c.Type)
	})
}

// Finished reports whether the Job will have no more pods.
func Finished(job *batchv1.Job) bool {
	return job.DeletionTimestamp != nil || Has(job, batchv1.JobComplete, batchv1.JobFailed, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget)
}

// Returns reports whether the Job is one that Roost has stopped, and that goes on.
func Returns(job *batchv1.Job) bool {
	_, stopped := PastOf(job)
	return stopped && !Finished(job) && Suspended(job) == ptr.Deref(job.Spec.Suspend, false)
}

// restart returns the restart time that the pod gives, or else its Job.
func (p *Pod) restart() string {
	text := p.Annotations[keyRestart]
	if text == "" && p.Owner != nil {
		text = p.Owner.Annotations[keyRestart]
	}
	return strings.TrimSpace(text)
}

func (p *Pod) optsIntoStops() bool { return p.restart() != "" && p.restart() != "never" }

// stoppable says why suspending the pod's Job would not stop just the pod's gang, or returns nil.
func (p *Pod) stoppable() error {
	if p.Owner == nil || p.Gang.Name == "" || wave(p.Owner) != p.Gang.Size {
		return errors.New("is only for a Job whose pods all run at once")
	}
	parent := metav1.GetControllerOfNoCopy(p.Owner)
	managed := ptr.Deref(p.Owner.Spec.ManagedBy, batchv1.JobControllerName) != batchv1.JobControllerName
	if managed || parent != nil && parent.Kind != "CronJob" || OfKueue(p.Pod) || p.Owner.Labels["kueue.x-k8s.io/queue-name"] != "" {
		return errors.New("is not for a Job that another controller suspends and resumes")
	}
	return nil
}

func restart(text string, pod *Pod) (*env.Restart, error) {
	seconds, err := duration(text)
	switch {
	case text == "never":
		return nil, nil
	case err != nil && text != "0" && text != "0s":
		return nil, err
	}
	if err := pod.stoppable(); err != nil {
		return nil, err
	}
	return new(env.Restart(seconds)), nil
}
