// Package workload reads what pods ask for, and makes jobs of them.
package workload

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/roost/roost/serve/kube/internal/inventory"
)

// Gate is the scheduling gate behind which a pod waits for Roost.
const Gate = "roost/queue"

// What HAMi reads and writes on a pod.
const (
	// HAMiPin lists the only cards that HAMi may give the pod.
	HAMiPin = "nvidia.com/use-gpuuuid"
	// HAMiBan lists cards that it must not.
	HAMiBan         = "nvidia.com/nouse-gpuuuid"
	hamiTypes       = "nvidia.com/use-gputype"
	hamiBannedTypes = "nvidia.com/nouse-gputype"
	hamiPriority    = "nvidia.com/priority" // a resource that no node has, and that its scheduler ignores
	hamiAllocated   = "hami.io/vgpu-devices-allocated"
	hamiMemory      = "nvidia.com/gpumem"
	hamiCores       = "nvidia.com/gpucores"
)

// Resources are amounts of all but GPUs, in thousandths of their units.
type Resources map[corev1.ResourceName]int64

// Amounts converts a list of resources.
func Amounts(list corev1.ResourceList) Resources {
	amounts := make(Resources, len(list))
	for name, quantity := range list {
		if !strings.HasPrefix(string(name), string(inventory.ResourceGPU)) && name != hamiPriority {
			amounts[name] = quantity.MilliValue()
		}
	}
	return amounts
}

// Units returns the amounts as a snapshot has them: in cores, bytes and so on.
func (r Resources) Units() map[string]float64 {
	if len(r) == 0 {
		return nil
	}
	units := make(map[string]float64, len(r))
	for name, amount := range r {
		units[string(name)] = float64(amount) / 1000
	}
	return units
}

// Sum returns what the pods need together.
func Sum(pods []*Pod) (gpus int, requests Resources) {
	requests = Resources{}
	for _, pod := range pods {
		gpus += pod.GPUs
		for name, amount := range pod.Requests {
			requests[name] += amount
		}
	}
	return gpus, requests
}

// A Pod is a pod, and what it needs of a node.
type Pod struct {
	*corev1.Pod
	GPUs int
	// Part is the MiB that the pod asks for on each GPU, or 0 if it asks for whole ones.
	Part float64
	// Shares is set where the pod leaves room on its GPUs for another.
	Shares   bool
	Requests Resources
	// Held names the cards that the pod has been given, where the stack says:
	// by UUID under HAMi, and as POOL/DEVICE under DRA.
	Held []string
	// LacksClaim is set where the claim that Roost owes the pod does not exist.
	LacksClaim bool
	// AwaitsClaim is set where a claim that is made from one of its templates has not been seen.
	AwaitsClaim bool
	// MissingClaim is another that it names, and that does not exist.
	MissingClaim string
	// Shape is the same for GPU pods that may use the same nodes.
	Shape string

	// Owner is its Job, if it has one that is known. [Pod.Join] sets it, and Gang.
	Owner *batchv1.Job
	Gang  Gang

	claimed  bool // it asks through DRA
	affinity nodeaffinity.RequiredNodeAffinity
}

// Claims are a cluster's resource claims, by NAMESPACE/NAME.
type Claims map[string]*resourcev1.ResourceClaim

// Read works out what a pod needs and holds, and as much of its gang as the pod itself says.
func Read(object *corev1.Pod, claims Claims) *Pod {
	requests := resourcehelper.PodRequests(object, resourcehelper.PodResourcesOptions{UseStatusResources: true})
	gpus, part, cores := requests[inventory.ResourceGPU], requests[hamiMemory], requests[hamiCores]
	pod := &Pod{Pod: object, GPUs: int(gpus.Value()), Part: float64(part.Value()), Requests: Amounts(requests)}
	pod.Requests[corev1.ResourcePods] = 1000
	// HAMi refuses two pods whose percentages of the cores pass 100.
	pod.Shares = pod.Part > 0 && cores.Value() <= 50
	for entry := range strings.FieldsFuncSeq(object.Annotations[hamiAllocated], func(r rune) bool { return r == ':' || r == ';' }) {
		if uuid, _, _ := strings.Cut(entry, ","); object.Spec.NodeName != "" && !slices.Contains(pod.Held, uuid) {
			pod.Held = append(pod.Held, uuid)
		}
	}
	pod.readClaims(claims)
	if pod.GPUs > 0 {
		pod.affinity = nodeaffinity.GetRequiredNodeAffinity(object)
		pod.Shape = pod.shape()
	}
	pod.Join(NoOwners{})
	return pod
}

// shape spells all that [Pod.Barred] goes by, and the pod's requests.
func (p *Pod) shape() string {
	var required *corev1.NodeSelector
	if affinity := p.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		required = affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	text, _ := json.Marshal([]any{ // these are all plain data
		p.claimed, p.Part > 0, p.Requests, p.Spec.NodeSelector, required, p.Spec.Tolerations, p.Annotations[hamiTypes], p.Annotations[hamiBannedTypes],
	})
	return string(text)
}

// HasClaims reports whether what [Read] makes of a pod depends on claims.
func HasClaims(pod *corev1.Pod) bool {
	return len(pod.Spec.ResourceClaims) > 0 || pod.Status.ExtendedResourceClaimStatus != nil
}

func (p *Pod) readClaims(claims Claims) {
	p.AwaitsClaim = len(claimNames(p.Pod)) < len(p.Spec.ResourceClaims)
	own, deferred := ClaimOf(p.Pod)
	if deferred {
		p.ask(own)
		p.LacksClaim = claims[p.Namespace+"/"+own.Name] == nil
	}
	for _, name := range claimNames(p.Pod) {
		claim := claims[p.Namespace+"/"+name]
		if claim == nil {
			if len(p.Status.ResourceClaimStatuses) > 0 {
				p.AwaitsClaim = true
			} else if name != own.Name {
				p.MissingClaim = name
			}
			continue
		}
		if asked, err := NewClaim(claim.Spec); err == nil && !deferred {
			p.ask(asked)
			p.Shares = p.Shares && !Gated(p.Pod) // Roost cannot choose the card of a claim that is not its own
		}
		if held := Allocated(claim); len(held) > 0 {
			p.Held, p.claimed = append(p.Held, held...), true
			p.GPUs = len(p.Held)
		}
	}
}

func (p *Pod) ask(claim Claim) {
	p.claimed, p.GPUs = true, claim.Count
	if claim.Memory != nil {
		p.Part, p.Shares = inventory.MiB(*claim.Memory), true
	}
}

func claimNames(pod *corev1.Pod) (names []string) {
	for _, claim := range pod.Spec.ResourceClaims {
		if claim.ResourceClaimName != nil {
			names = append(names, *claim.ResourceClaimName)
		}
	}
	for _, status := range pod.Status.ResourceClaimStatuses {
		if status.ResourceClaimName != nil {
			names = append(names, *status.ResourceClaimName)
		}
	}
	if status := pod.Status.ExtendedResourceClaimStatus; status != nil {
		names = append(names, status.ResourceClaimName)
	}
	return names
}

// Gated reports whether the pod waits behind Roost's gate.
func Gated(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: Gate})
}

// Live reports whether the pod holds a place on a node, or may come to.
func Live(pod *corev1.Pod) bool {
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	return !ended && (pod.Spec.NodeName != "" || pod.DeletionTimestamp == nil)
}

// Unschedulable reports whether kube-scheduler has tried the pod and found it no node.
func Unschedulable(pod *corev1.Pod) bool {
	c := scheduled(pod)
	return c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable
}

func scheduled(pod *corev1.Pod) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// Priority returns that of the pod's class.
func (p *Pod) Priority() int { return int(ptr.Deref(p.Spec.Priority, 0)) }

// Preempts reports whether kube-scheduler would evict others for the pod. It frees no device of a claim.
func (p *Pod) Preempts() bool {
	return ptr.Deref(p.Spec.PreemptionPolicy, corev1.PreemptLowerPriority) != corev1.PreemptNever && !p.claimed
}

// Started returns when a bound pod got its node.
func (p *Pod) Started() time.Time {
	if c := scheduled(p.Pod); c.Status == corev1.ConditionTrue && !c.LastTransitionTime.IsZero() {
		return c.LastTransitionTime.Time
	}
	return p.CreationTimestamp.Time
}

// Barred says what keeps a GPU pod off a node however empty it is, or returns "".
func (p *Pod) Barred(node *inventory.Node) string {
	switch {
	case !node.Open():
		return "cordoned or not ready"
	case p.claimed && node.Stack != inventory.DRA, !p.claimed && (!node.Plain || p.Part > 0 && node.Stack != inventory.HAMi):
		return "another GPU stack"
	case node.Stack == inventory.HAMi && !p.acceptsType(node.Type):
		return "a GPU type that the pod rules out"
	}
	if matches, _ := p.affinity.Match(node.Node); !matches {
		return "not selected by the pod"
	}
	repels := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	if taint, found := schedulinghelper.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, p.Spec.Tolerations, repels, true); found {
		return "taint " + taint.Key
	}
	return ""
}

// acceptsType applies HAMi's lists of types, whose entries are parts of a card's name in any case.
func (p *Pod) acceptsType(gpuType string) bool {
	name := "NVIDIA-" + strings.ToUpper(gpuType)
	lists := func(key string) bool {
		return slices.ContainsFunc(strings.Split(strings.ToUpper(p.Annotations[key]), ","), func(part string) bool {
			part = strings.TrimSpace(part)
			return part != "" && strings.Contains(name, part)
		})
	}
	return (strings.TrimSpace(p.Annotations[hamiTypes]) == "" || lists(hamiTypes)) && !lists(hamiBannedTypes)
}
