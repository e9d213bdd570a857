package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// maxGangName keeps the names of jobs within what the log takes.
const maxGangName = 128

// A Gang is the pods that must start together. The zero value is that of a lone pod.
type Gang struct {
	// Name is KIND/NAME, within the namespace.
	Name string
	// Size is how many pods must be there, or 0 if nothing says. It counts those with
	// GPUs, or with CountsAll the others too.
	Size      int
	CountsAll bool
	// Declared is set where its user wrote it in Roost's annotations, and Guessed where
	// its pods may well be able to run one by one.
	Declared, Guessed bool
	// Endless is set where it serves until it is removed.
	Endless bool
	// Limit is its owner's time limit in seconds, or 0.
	Limit int64
	// Fault says why its size cannot be read.
	Fault error
}

// Owners finds the objects that pods refer to. It returns nil for one that it does not know.
type Owners interface {
	Job(namespace, name string) *batchv1.Job
	Object(kind schema.GroupResource, namespace, name string) *Object
}

// NoOwners knows none.
type NoOwners struct{}

// Job implements [Owners].
func (NoOwners) Job(_, _ string) *batchv1.Job { return nil }

// Object implements [Owners].
func (NoOwners) Object(schema.GroupResource, string, string) *Object { return nil }

// A finder returns the gang that one framework makes of a pod, if the pod is that framework's.
type finder func(*Pod, Owners) (gang Gang, found bool)

// finders are in order of precedence: what states a gang comes before what implies one.
var finders = []finder{declaredGang, leaderWorkerSet, kueueGroup, podGroup, jobSet, kubeflowJob, rayCluster, batchJob}

// Join finds the pod's Job and its gang. A service has none, since it is never held.
func (p *Pod) Join(owners Owners) {
	p.Owner, p.Gang = nil, Gang{}
	if owner := p.controller(batchv1.GroupName, "Job"); owner != nil {
		if job := owners.Job(p.Namespace, owner.Name); job != nil && job.UID == owner.UID {
			p.Owner = job
		}
	}
	if Service(p.Pod) {
		return
	}
	for _, find := range finders {
		if gang, found := find(p, owners); found {
			gang.Name = gang.Name[:min(len(gang.Name), validation.DNS1123SubdomainMaxLength)] // an annotation may name anything
			p.Gang = gang
			return
		}
	}
}

// MayBeSweep reports whether the pod's gang is only guessed, and its pods lack the subdomain by which they would find each other.
func (p *Pod) MayBeSweep() bool { return p.Gang.Guessed && p.Spec.Subdomain == "" }

// Endless reports whether the pod runs until it is removed.
func (p *Pod) Endless() bool { return p.Gang.Endless || Service(p.Pod) }

// LacksOwner reports whether the job controller tracks the pod for a Job that is not known.
func (p *Pod) LacksOwner() bool {
	return p.Owner == nil && slices.Contains(p.Finalizers, batchv1.JobTrackingFinalizer)
}

// controller returns the pod's, if it is of an API group and, unless that is empty, of a kind.
func (p *Pod) controller(group, kind string) *metav1.OwnerReference {
	owner := metav1.GetControllerOfNoCopy(p.Pod)
	if owner == nil || !strings.HasPrefix(owner.APIVersion, group+"/") || kind != "" && owner.Kind != kind {
		return nil
	}
	return owner
}

// JobName returns NAMESPACE/POD, or NAMESPACE/KIND/NAME for a pod of a gang.
func (p *Pod) JobName() string { return p.Namespace + "/" + cmp.Or(p.Gang.Name, p.Name) }

func declaredGang(p *Pod, _ Owners) (Gang, bool) {
	name := p.Annotations[keyGang]
	if len(name) > maxGangName {
		return Gang{Declared: true, Fault: fmt.Errorf("%s: the name is longer than %d bytes", keyGang, maxGangName)}, true
	}
	gang := Gang{Name: "gang/" + name, Declared: true, Endless: serves(p.Pod)}
	if name != "" {
		gang.Size, gang.Fault = p.count(keyGangSize)
	}
	return gang, name != ""
}

// count reads a number of pods from an annotation.
func (p *Pod) count(key string) (int, error) {
	size, err := strconv.Atoi(strings.TrimSpace(p.Annotations[key]))
	if err != nil || size < 1 {
		return 0, fmt.Errorf("%s: %.40q is not a whole number above 0", key, p.Annotations[key])
	}
	return size, nil
}
