// Package gate makes all of Roost's changes to a cluster: it releases pods toward
// their GPUs or frees them to go anywhere, and suspends and resumes Jobs.
package gate

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"

	"github.com/roost/roost/serve/kube/internal/workload"
)

// A Keeper changes pods and Jobs, and creates claims.
type Keeper struct {
	Pods   coreclient.PodsGetter
	Claims resourceclient.ResourceClaimsGetter
	Jobs   batchclient.JobsGetter
}

// object is a part of a patch. A nil value in it deletes a key.
type object = map[string]any

// patch changes only the fields named, so those that this client does not know
// survive. The UID keeps it off a later pod of the same name.
func (k Keeper) patch(ctx context.Context, pod *corev1.Pod, metadata, rest object, subresource ...string) (*corev1.Pod, error) {
	metadata["uid"], rest["metadata"] = pod.UID, metadata
	body, err := json.Marshal(rest)
	if err != nil {
		return nil, err
	}
	patched, err := k.Pods.Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{}, subresource...)
	if err != nil {
		return nil, fmt.Errorf("patching pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return patched, nil
}

// withoutGate is the part of a spec's patch that removes Roost's gate and leaves others'.
func withoutGate() object {
	return object{"schedulingGates": []object{{"name": workload.Gate, "$patch": "delete"}}}
}

// EnsureClaim creates the claim that Roost owes the pod, if it owes one: for
// the cards with these UUIDs, or without them for any. It goes when the pod does.
func (k Keeper) EnsureClaim(ctx context.Context, pod *corev1.Pod, uuids []string) error {
	claim, owed := workload.ClaimOf(pod)
	if !owed {
		return nil
	}
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}
	_, err := k.Claims.ResourceClaims(pod.Namespace).Create(ctx, &resourcev1.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Name: claim.Name, OwnerReferences: []metav1.OwnerReference{owner}},
		Spec:       claim.Spec(uuids),
	}, metav1.CreateOptions{})
	if apierrors.IsForbidden(err) { // a full quota refuses even the claim that filled it
		if _, absent := k.Claims.ResourceClaims(pod.Namespace).Get(ctx, claim.Name, metav1.GetOptions{}); absent == nil {
			return nil
		}
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating the claim of pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}
