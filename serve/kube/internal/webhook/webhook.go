// Package webhook gates GPU pods as they are created. It never refuses one.
package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/roost/roost/serve/kube/internal/workload"
)

// maxBody is above the API server's own limit for an object, in bytes.
const maxBody = 4 << 20

// A Handler answers the API server's admission reviews. Which namespaces have
// opted in is for the webhook's configuration to say.
type Handler struct {
	// Template fetches a ResourceClaimTemplate.
	Template   func(ctx context.Context, namespace, name string) (*resourcev1.ResourceClaimTemplate, error)
	Schedulers workload.Schedulers
}

// An operation is one step of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "the body is not an AdmissionReview with a request", http.StatusBadRequest)
		return
	}
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	patch, err := h.admit(r.Context(), review.Request)
	if err == nil && len(patch) > 0 {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		response.Patch, err = json.Marshal(patch)
	}
	if err != nil {
		response.Warnings = []string{"Roost leaves this pod to kube-scheduler: " + err.Error()}
	}
	w.Header().Set("Content-Type", "application/json")
	// If the answer is lost the pod is admitted as it is.
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

// admit returns the patch that gates a GPU pod, or why Roost cannot schedule it.
func (h Handler) admit(ctx context.Context, request *admissionv1.AdmissionRequest) ([]operation, error) {
	if request.Operation != admissionv1.Create || request.Kind.Kind != "Pod" {
		return nil, nil
	}
	pod := new(corev1.Pod)
	if err := json.Unmarshal(request.Object.Raw, pod); err != nil {
		return nil, err
	}
	if pod.Spec.NodeName != "" || h.Schedulers.Excuse(pod) != "" { // the API server refuses a gate on a pod that has a node
		return nil, nil
	}
	annotations := ownAnnotations(pod)
	index, claim, err := h.gpuClaim(ctx, request.Namespace, pod)
	var patch []operation
	switch {
	case err != nil:
		return nil, err
	case index >= 0 && pod.Spec.ResourceClaims[index].ResourceClaimTemplateName != nil && admittedByOthers(pod):
	case index >= 0:
		claim.Name = "roost-" + string(request.UID)
		text, err := json.Marshal(claim)
		if err != nil {
			return nil, err
		}
		annotations[workload.ClaimKey] = string(text)
		named := corev1.PodResourceClaim{Name: pod.Spec.ResourceClaims[index].Name, ResourceClaimName: &claim.Name}
		patch = append(patch, operation{"replace", fmt.Sprintf("/spec/resourceClaims/%d", index), named})
	case workload.Read(pod, nil).GPUs == 0:
		return nil, nil
	case annotations[workload.HAMiPin] != "":
		return nil, fmt.Errorf("it chooses its own GPUs with %s", workload.HAMiPin)
	case annotations[workload.HAMiBan] != "":
		return nil, fmt.Errorf("it chooses its own GPUs with %s", workload.HAMiBan)
	}
	if user := request.UserInfo.Username; user != "" && metav1.GetControllerOfNoCopy(pod) == nil { // a controller is nobody's name
		annotations[workload.UserKey] = user
	}
	if !maps.Equal(annotations, pod.Annotations) {
		patch = append(patch, operation{"add", "/metadata/annotations", annotations})
	}
	if !workload.Gated(pod) {
		gates := append(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: workload.Gate})
		patch = append(patch, operation{"add", "/spec/schedulingGates", gates})
	}
	return patch, nil
}

// admittedByOthers reports whether another controller has yet to admit the pod. Kueue counts a
// pod's devices from its templates and refuses one that names a claim, so the templates must stay.
func admittedByOthers(pod *corev1.Pod) bool {
	return workload.OfKueue(pod) || slices.ContainsFunc(pod.Spec.SchedulingGates, func(g corev1.PodSchedulingGate) bool { return g.Name != workload.Gate })
}

// ownAnnotations drops the placement that a copy of an earlier pod brings along.
func ownAnnotations(pod *corev1.Pod) map[string]string {
	annotations := map[string]string{}
	maps.Copy(annotations, pod.Annotations)
	if _, placed := workload.PlacementOf(pod); placed {
		for _, key := range append(workload.PlacementKeys(), workload.HAMiPin) {
			delete(annotations, key)
		}
	}
	return annotations
}

// gpuClaim finds the one claim through which the pod asks for GPUs, or returns the index -1.
func (h Handler) gpuClaim(ctx context.Context, namespace string, pod *corev1.Pod) (index int, claim workload.Claim, err error) {
	index = -1
	copied, isCopy := workload.ClaimOf(pod)
	for i, entry := range pod.Spec.ResourceClaims {
		if isCopy && entry.ResourceClaimName != nil && *entry.ResourceClaimName == copied.Name {
			return i, copied, nil
		}
		name := entry.ResourceClaimTemplateName
		if name == nil {
			continue
		}
		template, err := h.Template(ctx, namespace, *name)
		var asked workload.Claim
		if err == nil {
			asked, err = workload.NewClaim(template.Spec.Spec)
		}
		switch {
		case errors.Is(err, workload.ErrNoGPUs):
		case err != nil:
			return -1, claim, fmt.Errorf("claim template %s: %w", *name, err)
		case index >= 0:
			return -1, claim, errors.New("it has several claims for GPUs")
		default:
			index, claim = i, asked
		}
	}
	return index, claim, nil
}
