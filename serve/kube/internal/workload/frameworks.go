package workload

import (
	"cmp"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

// This file has a finder for each framework. A gang must never wait for a pod that
// its framework creates only once the gang runs.

// What the frameworks write on their pods.
const (
	kueueGroupName  = "kueue.x-k8s.io/pod-group-name"
	kueueGroupSize  = "kueue.x-k8s.io/pod-group-total-count"
	kueueFastStart  = "kueue.x-k8s.io/pod-group-fast-admission"
	kueueServing    = "kueue.x-k8s.io/pod-group-serving"
	coschedulingKey = "scheduling.x-k8s.io/pod-group"
	volcanoKey      = "scheduling.k8s.io/group-name"
	volcanoOwnKey   = "scheduling.volcano.sh/group-name"
	jobSetName      = "jobset.sigs.k8s.io/jobset-name"
	jobSetPart      = "jobset.sigs.k8s.io/replicatedjob-name"
	jobSetExclusive = "alpha.jobset.sigs.k8s.io/exclusive-topology"
	lwsName         = "leaderworkerset.sigs.k8s.io/name"
	lwsGroup        = "leaderworkerset.sigs.k8s.io/group-index"
	lwsWorker       = "leaderworkerset.sigs.k8s.io/worker-index"
	lwsSize         = "leaderworkerset.sigs.k8s.io/size"
	lwsExclusive    = "leaderworkerset.sigs.k8s.io/exclusive-topology"
	kubeflowRole    = "training.kubeflow.org/job-role"
	kubeflowType    = "training.kubeflow.org/replica-type"
	rayOrigin       = "ray.io/originated-from-crd"
)

func kind(group, resource string) schema.GroupResource {
	return schema.GroupResource{Group: group, Resource: resource}
}

func kueueGroup(p *Pod, _ Owners) (Gang, bool) {
	name := cmp.Or(p.Labels[kueueGroupName], p.Annotations[kueueGroupName])
	if name == "" || p.Annotations[kueueFastStart] == "true" { // the first pod is then not to wait for the rest
		return Gang{}, false
	}
	size, _ := p.count(kueueGroupSize)
	return Gang{Name: "podgroup/" + name, Size: size, CountsAll: true, Endless: p.Annotations[kueueServing] == "true"}, true
}

// podGroup finds the PodGroups of Kubernetes itself, of the coscheduling plugin and of Volcano.
func podGroup(p *Pod, owners Owners) (Gang, bool) {
	group, name := "scheduling.volcano.sh", cmp.Or(p.Annotations[volcanoKey], p.Annotations[volcanoOwnKey])
	if own := p.Spec.SchedulingGroup; own != nil && own.PodGroupName != nil {
		group, name = "scheduling.k8s.io", *own.PodGroupName
	} else if p.Labels[coschedulingKey] != "" {
		group, name = "scheduling.x-k8s.io", p.Labels[coschedulingKey]
	}
	if name == "" {
		return Gang{}, false
	}
	gang := Gang{Name: "podgroup/" + name, CountsAll: true}
	object := owners.Object(kind(group, "podgroups"), p.Namespace, name)
	if object != nil {
		gang.Size = max(object.Spec.MinMember, object.Spec.SchedulingPolicy.Gang.MinCount)
	}
	return gang, object == nil || gang.Size > 1
}

func leaderWorkerSet(p *Pod, owners Owners) (Gang, bool) {
	name := p.Labels[lwsName]
	if name == "" {
		return Gang{}, false
	}
	gang := Gang{Name: "lws/" + name + "/" + p.Labels[lwsGroup], CountsAll: true, Endless: true}
	gang.Size, _ = p.count(lwsSize)
	if p.Labels[lwsWorker] == "0" {
		set := owners.Object(kind("leaderworkerset.x-k8s.io", "leaderworkersets"), p.Namespace, name)
		if p.Annotations[lwsExclusive] != "" || set != nil && set.Spec.StartupPolicy == "LeaderReady" {
			gang.Size = 1 // its workers are created once it runs
		}
	}
	return gang, true
}

func jobSet(p *Pod, owners Owners) (Gang, bool) {
	name := p.Labels[jobSetName]
	if name == "" {
		return Gang{}, false
	}
	if p.Annotations[jobSetExclusive] != "" { // a Job's other pods are refused until its first is bound
		return Gang{}, true
	}
	gang := Gang{Name: "jobset/" + name}
	set := owners.Object(kind("jobset.x-k8s.io", "jobsets"), p.Namespace, name)
	if set == nil {
		return gang, true
	}
	order, _ := set.Spec.StartupPolicy.(map[string]any)
	staged := order["startupPolicyOrder"] == "InOrder" || slices.ContainsFunc(set.Spec.ReplicatedJobs, func(r replicatedJob) bool { return len(r.DependsOn) > 0 })
	if staged {
		gang.Name += "/" + p.Labels[jobSetPart]
	}
	for _, part := range set.Spec.ReplicatedJobs {
		if spec := &part.Template.Spec; spec.Template.asksForGPUs() && (!staged || part.Name == p.Labels[jobSetPart]) {
			parallelism := ptr.Deref(spec.Parallelism, 1)
			gang.Size += ptr.Deref(part.Replicas, 1) * min(parallelism, ptr.Deref(spec.Completions, parallelism))
		}
	}
	return gang, true
}

var kubeflowKinds = []string{"PyTorchJob", "TFJob", "MPIJob", "XGBoostJob", "PaddleJob", "JAXJob"}

// kubeflowJob is for the Training Operator and the MPI Operator. A TrainJob's pods are a JobSet's.
func kubeflowJob(p *Pod, owners Owners) (Gang, bool) {
	const launcher = "launcher" // it may be created only once the workers run
	owner := p.controller("kubeflow.org", "")
	if owner == nil || !slices.Contains(kubeflowKinds, owner.Kind) || p.Labels[kubeflowRole] == launcher || p.Labels[kubeflowType] == launcher {
		return Gang{}, false
	}
	gang := Gang{Name: strings.ToLower(owner.Kind) + "/" + owner.Name}
	job := owners.Object(kind("kubeflow.org", strings.ToLower(owner.Kind)+"s"), p.Namespace, owner.Name)
	if job == nil {
		return gang, true
	}
	spec := &job.Spec
	for _, roles := range [...]map[string]replicas{spec.PyTorch, spec.TensorFlow, spec.MPI, spec.XGBoost, spec.Paddle, spec.JAX} {
		for role, r := range roles {
			count := ptr.Deref(r.Replicas, 1)
			if strings.EqualFold(role, "worker") {
				count = min(count, ptr.Deref(spec.ElasticPolicy.MinReplicas, count))
			}
			if r.Template.asksForGPUs() && !strings.EqualFold(role, launcher) {
				gang.Size += count
			}
		}
	}
	gang.Limit = spec.RunPolicy.ActiveDeadlineSeconds
	return gang, true
}

// rayCluster takes the pods that a cluster begins with. One that no RayJob made runs until it is removed.
func rayCluster(p *Pod, owners Owners) (Gang, bool) {
	owner := p.controller("ray.io", "RayCluster")
	if owner == nil {
		return Gang{}, false
	}
	gang := Gang{Name: "raycluster/" + owner.Name}
	cluster := owners.Object(kind("ray.io", "rayclusters"), p.Namespace, owner.Name)
	if cluster == nil {
		return gang, true
	}
	if cluster.Spec.HeadGroupSpec.Template.asksForGPUs() {
		gang.Size++
	}
	for _, group := range cluster.Spec.WorkerGroupSpecs {
		count := group.MinReplicas
		if wanted := ptr.Deref(group.Replicas, 0); !cluster.Spec.EnableInTreeAutoscaling {
			count = max(count, min(wanted, ptr.Deref(group.MaxReplicas, wanted)))
		}
		if group.Template.asksForGPUs() && !group.Suspend {
			gang.Size += count * max(group.NumOfHosts, 1)
		}
	}
	gang.Size, gang.Endless = max(gang.Size, 1), cluster.Labels[rayOrigin] != "RayJob"
	return gang, true
}

// batchJob takes an indexed Job whose pods all run at once, unless each index may fail by itself. It also takes
// a Job that may be stopped, whose name must outlast its pods.
func batchJob(p *Pod, _ Owners) (Gang, bool) {
	size := wave(p.Owner)
	if size == 0 {
		return Gang{}, false
	}
	spec, stoppable := &p.Owner.Spec, p.optsIntoStops()
	indexed := ptr.Deref(spec.CompletionMode, "") == batchv1.IndexedCompletion && spec.BackoffLimitPerIndex == nil
	return Gang{Name: "job/" + p.Owner.Name, Size: size, Guessed: !stoppable}, stoppable || indexed && size > 1
}

// wave returns how many pods a Job has, if they all run at once, and otherwise 0.
func wave(job *batchv1.Job) int {
	if job == nil {
		return 0
	}
	parallelism := ptr.Deref(job.Spec.Parallelism, 1)
	if completions := ptr.Deref(job.Spec.Completions, parallelism); completions <= parallelism {
		return int(completions)
	}
	return 0
}
