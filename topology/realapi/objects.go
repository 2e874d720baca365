package realapi

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/client-go/util/retry"
)

// Objects reads and writes objects of any kind in a kube-apiserver. It is safe for concurrent use.
type Objects struct {
	// FieldValidation is that of every write.
	FieldValidation string

	client    dynamic.Interface
	discovery discovery.DiscoveryInterface
	mapper    *restmapper.DeferredDiscoveryRESTMapper
}

// NewObjects does not yet turn to the API.
func NewObjects(config *rest.Config) (*Objects, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	served, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Objects{client: client, discovery: served, mapper: restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(served))}, nil
}

func (o *Objects) mapping(apiVersion, kind string) (*meta.RESTMapping, error) {
	gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
	mapping, err := o.mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if meta.IsNoMatchError(err) { // it may have been defined since
		o.mapper.Reset()
		return o.mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	}
	return mapping, err
}

// Of returns a kind's objects in a namespace, which is the default one if it is empty. It fails if the API does not serve the kind.
func (o *Objects) Of(apiVersion, kind, namespace string) (dynamic.ResourceInterface, error) {
	mapping, err := o.mapping(apiVersion, kind)
	if err != nil {
		return nil, err
	}
	if mapping.Scope == meta.RESTScopeRoot {
		return o.client.Resource(mapping.Resource), nil
	}
	return o.client.Resource(mapping.Resource).Namespace(cmp.Or(namespace, metav1.NamespaceDefault)), nil
}

// Apply creates or replaces an object, and returns it as stored. A status that
// says anything is written next. A custom resource is served once Apply returns.
func (o *Objects) Apply(ctx context.Context, wanted *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	objects, err := o.Of(wanted.GetAPIVersion(), wanted.GetKind(), wanted.GetNamespace())
	if err != nil {
		return nil, err
	}
	stored, err := o.replace(ctx, objects, wanted)
	if apierrors.IsNotFound(err) {
		wanted.SetResourceVersion("")
		stored, err = objects.Create(ctx, wanted, metav1.CreateOptions{FieldValidation: o.FieldValidation})
	}
	switch {
	case err != nil:
	case wanted.GetKind() == "CustomResourceDefinition":
		err = o.awaitServed(ctx, wanted)
	case hasContent(wanted.Object["status"]):
		// Without that subresource, the status is stored already.
		if withStatus, statusErr := o.replace(ctx, objects, wanted, "status"); !apierrors.IsNotFound(statusErr) {
			stored, err = withStatus, statusErr
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", wanted.GetKind(), wanted.GetName(), err)
	}
	return stored, nil
}

// replace writes over the present version of an object, whoever else is writing.
func (o *Objects) replace(ctx context.Context, objects dynamic.ResourceInterface, wanted *unstructured.Unstructured, subresources ...string) (stored *unstructured.Unstructured, err error) {
	err = retry.RetryOnConflict(wait.Backoff{Steps: 20, Duration: 5 * time.Millisecond, Jitter: 1}, func() error {
		present, err := objects.Get(ctx, wanted.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		wanted.SetResourceVersion(present.GetResourceVersion())
		stored, err = objects.Update(ctx, wanted, metav1.UpdateOptions{FieldValidation: o.FieldValidation}, subresources...)
		return err
	})
	return stored, err
}

// hasContent is false for what Go's types leave of an empty status.
func hasContent(value any) bool {
	fields, isObject := value.(map[string]any)
	for _, field := range fields {
		if hasContent(field) {
			return true
		}
	}
	return !isObject && value != nil && value != int64(0) && value != ""
}

func (o *Objects) awaitServed(ctx context.Context, definition *unstructured.Unstructured) error {
	group, _, _ := unstructured.NestedString(definition.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(definition.Object, "spec", "names", "kind")
	versions, _, _ := unstructured.NestedSlice(definition.Object, "spec", "versions")
	return poll(func() error {
		for _, version := range versions {
			if fields, _ := version.(map[string]any); fields["served"] == true {
				if _, err := o.mapping(fmt.Sprint(group, "/", fields["name"]), kind); err != nil {
					return err
				}
			}
		}
		return nil
	}, ctx.Done())
}

// Delete deletes an object.
func (o *Objects) Delete(ctx context.Context, apiVersion, kind, namespace, name string, options metav1.DeleteOptions) error {
	objects, err := o.Of(apiVersion, kind, namespace)
	if err != nil {
		return err
	}
	return objects.Delete(ctx, name, options)
}

// Watch tells of every object of a kind, in all namespaces, and returns. It then tells of each change, from another goroutine.
// Unlike an informer it skips no version: if it cannot go on, it calls failed, unless ctx has ended.
func (o *Objects) Watch(ctx context.Context, apiVersion, kind string, tell func(object *unstructured.Unstructured, deleted bool), failed func(error)) error {
	mapping, err := o.mapping(apiVersion, kind)
	if err != nil {
		return err
	}
	objects := o.client.Resource(mapping.Resource)
	list, err := objects.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for i := range list.Items {
		tell(&list.Items[i], false)
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), &cache.ListWatch{WatchFuncWithContext: objects.Watch})
	if err != nil {
		return err
	}
	go func() {
		var last runtime.Object
		for event := range watcher.ResultChan() {
			last = event.Object
			if event.Type != watch.Error {
				tell(event.Object.(*unstructured.Unstructured), event.Type == watch.Deleted)
			}
		}
		if ctx.Err() == nil {
			failed(fmt.Errorf("watch %s: %w", mapping.Resource.Resource, apierrors.FromObject(last)))
		}
	}()
	return nil
}
