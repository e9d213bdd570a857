package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/roost/roost/serve/kube/internal/inventory"
)

// This file has what a pod's makers and labels tell of it, with no annotation of Roost's.

// UserKey is the annotation that names who submitted a pod.
const UserKey = prefix + "user"

const (
	jupyterUser      = "hub.jupyter.org/username"
	kubeflowNotebook = "notebook-name"
	argoUser         = "workflows.argoproj.io/creator"
)

// serves reports whether the pod is a notebook, or of a controller that keeps it running. One that
// states its work is taken at its word.
func serves(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	kept := owner != nil && slices.Contains([]string{"ReplicaSet", "StatefulSet", "DaemonSet", "ReplicationController"}, owner.Kind)
	notebook := pod.Labels[jupyterUser] != "" || pod.Labels[kubeflowNotebook] != ""
	return (kept || notebook) && pod.Annotations[keyDuration] == "" && pod.Annotations[keySteps] == ""
}

// Service reports whether the pod serves by itself, and so is never held. One that serves in a gang waits for that.
func Service(pod *corev1.Pod) bool {
	return serves(pod) && pod.Annotations[keyGang] == "" && pod.Labels[lwsName] == ""
}

// Schedulers names those whose pods Roost takes: kube-scheduler, under each name that it has.
type Schedulers []string

// Excuse says why Roost leaves a GPU pod alone, or returns "".
func (names Schedulers) Excuse(pod *corev1.Pod) string {
	if name := cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName); !slices.Contains(names, name) {
		return fmt.Sprintf("it is for the scheduler %s", name)
	}
	if Service(pod) {
		return "it is a service or a notebook"
	}
	return ""
}

// OfKueue reports whether Kueue decides when the pod may start.
func OfKueue(pod *corev1.Pod) bool {
	const kueue = "kueue.x-k8s.io/"
	return pod.Labels[kueue+"managed"] == "true" || pod.Labels[kueue+"queue-name"] != "" || pod.Labels[kueue+"podset"] != "" || pod.Annotations[kueue+"workload"] != ""
}

// title returns a name that like pods share: their owner's, without a random suffix.
func (p *Pod) title() string {
	var named metav1.Object = p.Pod
	if p.Owner != nil {
		named = p.Owner
	}
	if owner := metav1.GetControllerOfNoCopy(named); owner != nil {
		return clip(owner.Name)
	}
	return cmp.Or(named.GetGenerateName(), named.GetName())
}

func (p *Pod) user() string {
	account := p.Spec.ServiceAccountName
	if account == "default" {
		account = ""
	}
	return clip(cmp.Or(p.Annotations[UserKey], p.Labels[jupyterUser], p.Labels[argoUser], account))
}

// image returns that of the container with the GPUs. It leaves out the tag, which may change with every run.
func (p *Pod) image() string {
	if len(p.Spec.Containers) == 0 {
		return ""
	}
	i := slices.IndexFunc(p.Spec.Containers, func(c corev1.Container) bool {
		return len(c.Resources.Claims) > 0 || !c.Resources.Limits.Name(inventory.ResourceGPU, "").IsZero()
	})
	image, _, _ := strings.Cut(p.Spec.Containers[max(i, 0)].Image, "@")
	if colon := strings.LastIndexByte(image, ':'); colon > strings.LastIndexByte(image, '/') {
		image = image[:colon]
	}
	return clip(image)
}

// clip bounds text that the API server does not.
func clip(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), validation.DNS1123SubdomainMaxLength)], "")
}

// limit returns the least of the time limits of the pod and its owners, in seconds, or 0.
func (p *Pod) limit() (least int64) {
	limits := []*int64{p.Spec.ActiveDeadlineSeconds, &p.Gang.Limit}
	if p.Owner != nil {
		limits = append(limits, p.Owner.Spec.ActiveDeadlineSeconds)
	}
	for _, limit := range limits {
		if limit != nil && *limit > 0 && (least == 0 || *limit < least) {
			least = *limit
		}
	}
	return least
}

// expiry returns when the pod's Job is ended by its limit, which runs while the pod waits; 0 for never.
func (p *Pod) expiry() float64 {
	const never = 1 << 32 // seconds
	if p.Owner == nil || p.Owner.Spec.ActiveDeadlineSeconds == nil || *p.Owner.Spec.ActiveDeadlineSeconds > never {
		return 0
	}
	return Seconds(cmp.Or(p.Owner.Status.StartTime, &p.CreationTimestamp).Time) + float64(*p.Owner.Spec.ActiveDeadlineSeconds)
}
