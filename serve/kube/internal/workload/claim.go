package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/roost/roost/serve/kube/internal/inventory"
)

// ClaimKey is the annotation that holds a pod's [Claim]. Its version is that of the JSON.
const ClaimKey = "roost/claim-v1"

// A Claim is what a pod's claim template asked for. A claim cannot change once
// it exists, so the webhook keeps this on the pod, and the claim is made when
// the cards are known.
type Claim struct {
	Name    string                                `json:"name"`
	Request string                                `json:"request"`
	Count   int                                   `json:"count"`
	Memory  *resource.Quantity                    `json:"memory,omitempty"`
	Config  []resourcev1.DeviceClaimConfiguration `json:"config,omitempty"`
}

// ErrNoGPUs is the error of [NewClaim] for a claim of other devices.
var ErrNoGPUs = errors.New("it asks for no GPU")

// NewClaim reads a claim for a number of any GPUs. The error says what else it
// asks for, which Roost could not honour in choosing the cards.
func NewClaim(spec resourcev1.ResourceClaimSpec) (Claim, error) {
	requests := spec.Devices.Requests
	if !slices.ContainsFunc(requests, asksForGPUs) {
		return Claim{}, ErrNoGPUs
	}
	exactly := requests[0].Exactly
	switch {
	case len(requests) > 1 || exactly == nil:
		return Claim{}, errors.New("it has several requests")
	case len(exactly.Selectors)+len(exactly.Tolerations)+len(spec.Devices.Constraints) > 0:
		return Claim{}, errors.New("it has selectors, tolerations or constraints")
	case exactly.AllocationMode == resourcev1.DeviceAllocationModeAll || exactly.AdminAccess != nil && *exactly.AdminAccess:
		return Claim{}, errors.New("it asks for all GPUs, or for admin access")
	}
	claim := Claim{Request: requests[0].Name, Count: max(int(exactly.Count), 1), Config: spec.Devices.Config}
	if exactly.Capacity != nil {
		for name, amount := range exactly.Capacity.Requests {
			if name != inventory.CapacityMemory {
				return Claim{}, fmt.Errorf("it asks for the capacity %s", name)
			}
			claim.Memory = &amount
		}
	}
	return claim, nil
}

func asksForGPUs(request resourcev1.DeviceRequest) bool {
	return request.Exactly != nil && request.Exactly.DeviceClassName == inventory.Driver ||
		slices.ContainsFunc(request.FirstAvailable, func(r resourcev1.DeviceSubRequest) bool { return r.DeviceClassName == inventory.Driver })
}

// ClaimOf returns the claim that Roost owes the pod, if the pod does name it.
func ClaimOf(pod *corev1.Pod) (claim Claim, found bool) {
	text := pod.Annotations[ClaimKey]
	if text == "" || json.Unmarshal([]byte(text), &claim) != nil {
		return Claim{}, false
	}
	return claim, claim.Count > 0 && slices.Contains(claimNames(pod), claim.Name)
}

// Spec asks for the cards with these UUIDs and, should they be gone, for any.
func (c Claim) Spec(uuids []string) resourcev1.ResourceClaimSpec {
	anyGPU := resourcev1.DeviceSubRequest{
		Name: "any", DeviceClassName: inventory.Driver,
		AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: int64(c.Count),
	}
	if c.Memory != nil {
		anyGPU.Capacity = &resourcev1.CapacityRequirements{
			Requests: map[resourcev1.QualifiedName]resource.Quantity{inventory.CapacityMemory: *c.Memory},
		}
	}
	request, config := resourcev1.DeviceRequest{Name: c.Request}, slices.Clone(c.Config)
	if len(uuids) == 0 {
		request.Exactly = &resourcev1.ExactDeviceRequest{
			DeviceClassName: anyGPU.DeviceClassName, AllocationMode: anyGPU.AllocationMode, Count: anyGPU.Count, Capacity: anyGPU.Capacity,
		}
	} else {
		chosen := anyGPU
		chosen.Name, chosen.Selectors = "chosen", []resourcev1.DeviceSelector{{CEL: selecting(uuids)}}
		request.FirstAvailable = []resourcev1.DeviceSubRequest{chosen, anyGPU}
		for i := range config {
			if len(config[i].Requests) > 0 { // NVIDIA's driver compares these with the whole name of the request that was met
				config[i].Requests = []string{c.Request + "/" + chosen.Name, c.Request + "/" + anyGPU.Name}
			}
		}
	}
	return resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{request}, Config: config}}
}

func selecting(uuids []string) *resourcev1.CELDeviceSelector {
	quoted := make([]string, len(uuids))
	for i, uuid := range uuids {
		quoted[i] = strconv.Quote(uuid)
	}
	return &resourcev1.CELDeviceSelector{
		Expression: fmt.Sprintf("device.attributes[%q].uuid in [%s]", inventory.Driver, strings.Join(quoted, ", ")),
	}
}

// Allocated returns the GPUs that a claim holds, each as POOL/DEVICE.
func Allocated(claim *resourcev1.ResourceClaim) (devices []string) {
	if claim.Status.Allocation == nil {
		return nil
	}
	for _, result := range claim.Status.Allocation.Devices.Results {
		if monitors := result.AdminAccess != nil && *result.AdminAccess; result.Driver == inventory.Driver && !monitors {
			devices = append(devices, result.Pool+"/"+result.Device)
		}
	}
	return devices
}
