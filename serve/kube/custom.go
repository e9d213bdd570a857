package kube

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/roost/roost/serve/kube/internal/workload"
)

const (
	// customLimit is how long a round waits for the first listing of a kind.
	customLimit = 10 * time.Second
	// customRetry is how long a kind that could not be listed is left alone. It may be installed later.
	customRetry = time.Minute
)

// customObjects mirrors the frameworks' own resources. A cluster has few of the kinds, so each is
// watched only from when a pod first names one.
type customObjects struct {
	stores map[schema.GroupResource]cache.Store
	failed map[schema.GroupResource]time.Time
	follow func(schema.GroupResource) (cache.Store, error)
	log    *slog.Logger
}

// newCustomObjects keeps up its watches until ctx ends.
func newCustomObjects(ctx context.Context, api *clients, handler cache.ResourceEventHandler, log *slog.Logger) *customObjects {
	return &customObjects{
		stores: map[schema.GroupResource]cache.Store{}, failed: map[schema.GroupResource]time.Time{}, log: log,
		follow: func(kind schema.GroupResource) (cache.Store, error) { return followCustom(ctx, api, kind, handler) },
	}
}

// Object implements [workload.Owners].
func (c *customObjects) Object(kind schema.GroupResource, namespace, name string) *workload.Object {
	if c.stores[kind] == nil {
		if time.Since(c.failed[kind]) < customRetry {
			return nil
		}
		store, err := c.follow(kind)
		if err != nil {
			c.failed[kind] = time.Now()
			c.log.Warn("the size of some gangs cannot be read", "kind", kind.String(), "error", err)
			return nil
		}
		c.stores[kind] = store
	}
	found, _, _ := c.stores[kind].GetByKey(namespace + "/" + name) // a store in memory has no errors
	object, _ := found.(*workload.Object)
	return object
}

func followCustom(ctx context.Context, api *clients, kind schema.GroupResource, handler cache.ResourceEventHandler) (cache.Store, error) {
	limited, cancel := context.WithTimeout(ctx, customLimit)
	defer cancel()
	client, err := servedVersion(limited, api, kind)
	if err != nil {
		return nil, err
	}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return client.List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return client.Watch(ctx, options)
			},
		},
		ObjectType: new(unstructured.Unstructured), Handler: handler, Transform: parseCustom,
	})
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(limited.Done(), informer.HasSynced) // if it is slow, later rounds see more
	return store, nil
}

// servedVersion returns a client for the first version of its group that has the kind.
func servedVersion(ctx context.Context, api *clients, kind schema.GroupResource) (dynamic.ResourceInterface, error) {
	var group metav1.APIGroup
	text, err := api.core.RESTClient().Get().AbsPath("/apis", kind.Group).SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(text, &group)
	}
	if err != nil {
		return nil, err
	}
	for _, version := range group.Versions {
		client := api.custom.Resource(kind.WithVersion(version.Version))
		if _, err := client.List(ctx, metav1.ListOptions{Limit: 1}); !apierrors.IsNotFound(err) {
			return client, err
		}
	}
	return nil, errors.New("the cluster does not have the kind")
}

func parseCustom(object any) (any, error) {
	whole, is := object.(*unstructured.Unstructured)
	if !is {
		return object, nil
	}
	text, err := whole.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return trim(workload.ParseObject(text))
}
