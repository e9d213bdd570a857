package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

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

	nodes, pods, slices, claims cache.Store
	// written holds the pods as Roost's own patches left them, until the watch
	// has caught up. Without it a lagging watch would free GPUs just given out.
	written map[types.UID]*corev1.Pod
}

func newMirror(ctx context.Context, api *clients) (*mirror, error) {
	m := &mirror{changed: make(chan struct{}, 1), written: map[types.UID]*corev1.Pod{}}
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
			ObjectType:    kind.example, Transform: trim,
			Handler: cache.ResourceEventHandlerFuncs{AddFunc: m.note, DeleteFunc: m.note, UpdateFunc: func(_, object any) { m.note(object) }},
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
	return object, nil
}

func (m *mirror) note(any) {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

func all[T any](store cache.Store) (objects []T) {
	for _, object := range store.List() {
		objects = append(objects, object.(T))
	}
	return objects
}

// read returns the pods as they are known to be at the least, and the claims.
func (m *mirror) read() ([]*workload.Pod, workload.Claims) {
	claims := workload.Claims{}
	for _, claim := range all[*resourcev1.ResourceClaim](m.claims) {
		claims[claim.Namespace+"/"+claim.Name] = claim
	}
	var pods []*workload.Pod
	ahead := map[types.UID]*corev1.Pod{}
	for _, pod := range all[*corev1.Pod](m.pods) {
		if written := m.written[pod.UID]; written != nil {
			if order, err := resourceversion.CompareResourceVersion(written.ResourceVersion, pod.ResourceVersion); order > 0 || err != nil && workload.Gated(pod) {
				pod, ahead[pod.UID] = written, written
			}
		}
		pods = append(pods, workload.Read(pod, claims))
	}
	m.written = ahead
	return pods, claims
}
