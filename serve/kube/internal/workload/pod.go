// Package workload reads what pods ask for, and makes jobs of them.
package workload

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/roost/roost/serve/kube/internal/inventory"
)

// Gate is the scheduling gate behind which a pod waits for Roost.
const Gate = "roost/queue"

// What HAMi reads and writes on a pod.
const (
	// HAMiPin lists the only cards that HAMi may give the pod.
	HAMiPin       = "nvidia.com/use-gpuuuid"
	hamiAllocated = "hami.io/vgpu-devices-allocated"
	hamiMemory    = "nvidia.com/gpumem"
	hamiCores     = "nvidia.com/gpucores"
)

// Resources are amounts of all but GPUs, in thousandths of their units.
type Resources map[corev1.ResourceName]int64

// Amounts converts a list of resources.
func Amounts(list corev1.ResourceList) Resources {
	amounts := make(Resources, len(list))
	for name, quantity := range list {
		if !strings.HasPrefix(string(name), string(inventory.ResourceGPU)) {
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

	claimed  bool // it asks through DRA
	affinity nodeaffinity.RequiredNodeAffinity
}

// Claims are a cluster's resource claims, by NAMESPACE/NAME.
type Claims map[string]*resourcev1.ResourceClaim

// Read works out what a pod needs and holds.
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
	}
	return pod
}

func (p *Pod) readClaims(claims Claims) {
	own, deferred := ClaimOf(p.Pod)
	if deferred {
		p.ask(own)
		p.LacksClaim = claims[p.Namespace+"/"+own.Name] == nil
	}
	for _, name := range claimNames(p.Pod) {
		claim := claims[p.Namespace+"/"+name]
		if claim == nil {
			continue
		}
		if asked, err := NewClaim(claim.Spec); err == nil && !deferred {
			p.ask(asked)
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
	case p.claimed != (node.Stack == inventory.DRA), p.Part > 0 && node.Stack == inventory.DevicePlugin:
		return "another GPU stack"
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
