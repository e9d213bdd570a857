package gate

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/roost/roost/serve/kube/internal/workload"
)

// Place writes a placement on a pod that is still gated. With pin it also tells
// HAMi the cards. A gang's pods are all placed before any is released, so that
// whoever finds one released can release the rest.
func (k Keeper) Place(ctx context.Context, pod *corev1.Pod, placement workload.Placement, pin bool) (*corev1.Pod, error) {
	annotations := object{workload.HAMiPin: nil}
	if pin {
		annotations[workload.HAMiPin] = strings.Join(placement.Cards, ",")
	}
	for key, value := range placement.Annotations() {
		annotations[key] = value
	}
	return k.patch(ctx, pod, annotations, object{})
}

// Unplace takes back a placement, and leaves the gate.
func (k Keeper) Unplace(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	return k.patch(ctx, pod, withoutPlacement(pod), object{})
}

// Release removes the gate, and steers the pod toward a node. It prefers the
// node and does not require it: a requirement cannot be taken back, and would
// strand the pod if the node had just filled.
func (k Keeper) Release(ctx context.Context, pod *corev1.Pod, node string) (*corev1.Pod, error) {
	var preferred []corev1.PreferredSchedulingTerm
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		preferred = slices.Clone(affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	preferred = append(preferred, corev1.PreferredSchedulingTerm{Weight: 100, Preference: corev1.NodeSelectorTerm{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
	}})
	spec := withoutGate()
	spec["affinity"] = object{"nodeAffinity": object{"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
	return k.patch(ctx, pod, nil, spec)
}
