package gate

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/roost/roost/serve/kube/internal/workload"
)

// Free leaves a pod to kube-scheduler alone: no gate, no placement, no pin, and
// a claim for any GPU if it is owed one. The claim comes first, because only
// the gate tells the next caller that something is left to do.
func (k Keeper) Free(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	if err := k.EnsureClaim(ctx, pod, nil); err != nil {
		return nil, err
	}
	pod, err := k.Unplace(ctx, pod)
	if err != nil || !workload.Gated(pod) {
		return pod, err
	}
	return k.patch(ctx, pod, object{}, object{"spec": withoutGate()})
}

// FreeAll resumes every Job that Roost has suspended, frees every pod that it holds back, and
// calls freed with each of those. One that fails does not stop the others.
func (k Keeper) FreeAll(ctx context.Context, freed func(*corev1.Pod)) error {
	failures := []error{k.resumeAll(ctx)}
	unbound, err := k.Pods.Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName="})
	if err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	for i := range unbound.Items {
		pod := &unbound.Items[i]
		if _, placed := workload.PlacementOf(pod); !workload.Live(pod) || !placed && !workload.Gated(pod) {
			continue
		}
		if _, err := k.Free(ctx, pod); err == nil {
			freed(pod)
		} else if !apierrors.IsNotFound(err) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}
