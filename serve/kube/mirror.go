package kube

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"github.com/roost/roost/serve/kube/internal/plan"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// syncLimit is how long the first listing may take, which is the API server's own
// timeout for a request. A leader that cannot read the cluster must give way, or
// the watchdog would take it for alive.
const syncLimit = time.Minute

// A mirror is a copy of the cluster's objects, kept up by watches.
type mirror struct {
	// changed has a value whenever something has changed since it was last read.
	changed chan struct{}

	nodes, pods, slices, claims, classes, jobs, budgets cache.Store
	custom                                              *customObjects

	// known are the pods as the last round had them, and gone those that have been deleted since some earlier one.
	known  map[types.UID]*workload.Pod
	gone   map[types.UID]*workload.Pod
	goneAt map[types.UID]time.Time

	mu sync.Mutex
	// written holds objects as Roost's own patches left them, until the watch
	// has caught up. Without it a lagging watch would free GPUs just given out.
	written map[types.UID]metav1.Object
	// deleted has the last state of each pod that was deleted since the last round.
	deleted []*corev1.Pod
	// highest is the priority of the gated pods that have come since then.
	highest int
}

func newMirror(ctx context.Context, api *clients, log *slog.Logger) (*mirror, error) {
	m := &mirror{changed: make(chan struct{}, 1), written: map[types.UID]metav1.Object{}, gone: map[types.UID]*workload.Pod{}, goneAt: map[types.UID]time.Time{}}
	handler := cache.ResourceEventHandlerFuncs{AddFunc: m.noteArrival, DeleteFunc: m.noteDeletion, UpdateFunc: func(_, object any) { m.note(object) }}
	m.custom = newCustomObjects(ctx, api, handler, log)
	limited, cancel := context.WithTimeout(ctx, syncLimit)
	defer cancel()
	var synced []cache.InformerSynced
	for _, kind := range []struct {
		client   cache.Getter
		resource string
		example  runtime.Object
		store    *cache.Store
		optional bool
	}{
		{api.core.RESTClient(), "nodes", new(corev1.Node), &m.nodes, false},
		{api.core.RESTClient(), "pods", new(corev1.Pod), &m.pods, false},
		{api.resource.RESTClient(), "resourceslices", new(resourcev1.ResourceSlice), &m.slices, true},
		{api.resource.RESTClient(), "resourceclaims", new(resourcev1.ResourceClaim), &m.claims, true},
		{api.resource.RESTClient(), "deviceclasses", new(resourcev1.DeviceClass), &m.classes, true},
		{api.batch.RESTClient(), "jobs", new(batchv1.Job), &m.jobs, false},
		{api.policy.RESTClient(), "poddisruptionbudgets", new(policyv1.PodDisruptionBudget), &m.budgets, false},
	} {
		// An informer would retry a refusal for ever, where this names it.
		err := kind.client.Get().Resource(kind.resource).Param("limit", "1").Do(limited).Error()
		if kind.optional && apierrors.IsNotFound(err) { // a cluster without DRA
			*kind.store = cache.NewStore(cache.MetaNamespaceKeyFunc)
			continue
		} else if err != nil {
			return nil, fmt.Errorf("kubernetes: listing %s: %w", kind.resource, err)
		}
		store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: cache.NewFilteredListWatchFromClient(kind.client, kind.resource, metav1.NamespaceAll, newest),
			ObjectType:    kind.example, Transform: trim, Handler: handler,
		})
		*kind.store, synced = store, append(synced, informer.HasSynced)
		go informer.RunWithContext(ctx)
	}
	if !cache.WaitForCacheSync(limited.Done(), synced...) {
		return nil, errors.New("kubernetes: the cluster's objects could not be listed in " + syncLimit.String())
	}
	return m, nil
}

// newest refuses a stale listing, which could lack the last leader's releases.
func newest(options *metav1.ListOptions) {
	if options.ResourceVersion == "0" {
		options.ResourceVersion = ""
	}
}

// trim drops the largest parts of an object that Roost never reads.
func trim(object any) (any, error) {
	if meta, has := object.(metav1.Object); has {
		meta.SetManagedFields(nil)
	}
	if node, is := object.(*corev1.Node); is {
		node.Status.Images = nil
	}
	if job, is := object.(*batchv1.Job); is {
		job.Spec.Template = corev1.PodTemplateSpec{}
	}
	return object, nil
}

func (m *mirror) note(any) {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

func (m *mirror) noteArrival(object any) {
	if pod, is := object.(*corev1.Pod); is && workload.Gated(pod) && pod.Spec.Priority != nil {
		m.mu.Lock()
		m.highest = max(m.highest, int(*pod.Spec.Priority))
		m.mu.Unlock()
	}
	m.note(object)
}

// outranked reports whether a pod above a priority has come to the gate since the last read.
func (m *mirror) outranked(priority int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.highest > priority
}

func (m *mirror) noteDeletion(object any) {
	if pod, is := object.(*corev1.Pod); is && pod.Spec.NodeName != "" {
		m.mu.Lock()
		m.deleted = append(m.deleted, pod)
		m.mu.Unlock()
	}
	m.note(object)
}

// wrote takes a pod or a Job as a patch left it.
func (m *mirror) wrote(object metav1.Object) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.written[object.GetUID()] = object
}

func all[T any](store cache.Store) (objects []T) {
	for _, object := range store.List() {
		objects = append(objects, object.(T))
	}
	return objects
}

// newer returns the objects of a store as they are known to be at the least. It keeps in ahead those that the store lags behind.
func newer[T metav1.Object](store cache.Store, written, ahead map[types.UID]metav1.Object) []T {
	objects := all[T](store)
	for i, object := range objects {
		own, found := written[object.GetUID()]
		if !found {
			continue
		}
		pod, isPod := any(object).(*corev1.Pod)
		if order, err := resourceversion.CompareResourceVersion(own.GetResourceVersion(), object.GetResourceVersion()); order > 0 || err != nil && isPod && workload.Gated(pod) {
			objects[i], ahead[own.GetUID()] = own.(T), own
		}
	}
	return objects
}

// owners are those of one round.
type owners struct {
	*customObjects
	jobs map[types.NamespacedName]*batchv1.Job
}

func (o owners) Job(namespace, name string) *batchv1.Job {
	return o.jobs[types.NamespacedName{Namespace: namespace, Name: name}]
}

// read returns all of the cluster but its nodes.
func (m *mirror) read() plan.Cluster {
	c := plan.Cluster{Claims: workload.Claims{}, Stopped: map[types.UID]*batchv1.Job{}, Budgets: all[*policyv1.PodDisruptionBudget](m.budgets), Gone: m.gone}
	for _, claim := range all[*resourcev1.ResourceClaim](m.claims) {
		c.Claims[claim.Namespace+"/"+claim.Name] = claim
	}
	m.mu.Lock()
	ahead := map[types.UID]metav1.Object{}
	pods, jobs, deleted := newer[*corev1.Pod](m.pods, m.written, ahead), newer[*batchv1.Job](m.jobs, m.written, ahead), m.deleted
	m.written, m.deleted, m.highest = ahead, nil, math.MinInt
	m.mu.Unlock()

	found := owners{m.custom, make(map[types.NamespacedName]*batchv1.Job, len(jobs))}
	for _, job := range jobs {
		found.jobs[types.NamespacedName{Namespace: job.Namespace, Name: job.Name}] = job
		if job.Annotations[workload.PastKey] != "" || workload.Suspended(job) {
			c.Stopped[job.UID] = job
		}
	}
	known := make(map[types.UID]*workload.Pod, len(pods))
	for _, object := range pods {
		known[object.UID] = m.readPod(object, c.Claims, found)
		c.Pods = append(c.Pods, known[object.UID])
	}
	c.Now = time.Now()
	for _, object := range deleted {
		m.gone[object.UID], m.goneAt[object.UID] = m.readPod(object, c.Claims, found), c.Now
	}
	for uid, at := range m.goneAt {
		if c.Now.Sub(at) > plan.Memory {
			delete(m.gone, uid)
			delete(m.goneAt, uid)
		}
	}
	m.known = known
	return c
}

// readPod reads anew only what may have changed. A pod that outlives its Job stays in its gang.
func (m *mirror) readPod(object *corev1.Pod, claims workload.Claims, found owners) (pod *workload.Pod) {
	old := m.known[object.UID]
	if old != nil && old.Pod == object && !workload.HasClaims(object) {
		pod = new(*old)
	} else {
		pod = workload.Read(object, claims)
	}
	pod.Join(found)
	if old != nil && old.Owner != nil && pod.Owner == nil {
		pod.Gang, pod.Owner = old.Gang, new(*old.Owner)
		pod.Owner.DeletionTimestamp = new(metav1.Now())
	}
	return pod
}
