package gate

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/roost/roost/serve/kube/internal/workload"
)

// Place writes a placement on a pod that is still gated, and nominates the node, which
// kube-scheduler then tries before any other. With pin it also tells HAMi the cards. A gang's
// pods are all placed before any is released, so that whoever finds one released can release the rest.
func (k Keeper) Place(ctx context.Context, pod *corev1.Pod, placement workload.Placement, pin bool) (*corev1.Pod, error) {
	annotations := object{workload.HAMiPin: nil}
	if pin {
		annotations[workload.HAMiPin] = strings.Join(placement.Cards, ",")
	}
	for key, value := range placement.Annotations() {
		annotations[key] = value
	}
	return k.nominate(ctx, pod, annotations, placement.Node)
}

// nominate changes annotations too, as a write to a pod's status may. That spares a request for each pod.
func (k Keeper) nominate(ctx context.Context, pod *corev1.Pod, annotations object, node string) (*corev1.Pod, error) {
	return k.patch(ctx, pod, object{"annotations": annotations}, object{"status": object{"nominatedNodeName": node}}, "status")
}

// Unplace takes back a placement, and leaves the gate. The nomination goes too,
// since kube-scheduler keeps a node's room for a pod that has one.
func (k Keeper) Unplace(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	placement, placed := workload.PlacementOf(pod)
	if !placed {
		return pod, nil
	}
	annotations, nominated := object{}, pod.Status.NominatedNodeName
	for _, key := range append(workload.PlacementKeys(), workload.HAMiPin) {
		annotations[key] = nil
	}
	if nominated == placement.Node {
		nominated = ""
	}
	return k.nominate(ctx, pod, annotations, nominated)
}

// Release removes the gate, and has the pod prefer its node, should the nomination be
// cleared. It does not require the node: a requirement cannot be taken back, and
// would strand the pod if the node had just filled.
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
	// The list of preferences is replaced whole, so it must be the newest.
	return k.patch(ctx, pod, object{"resourceVersion": pod.ResourceVersion}, object{"spec": spec})
}
