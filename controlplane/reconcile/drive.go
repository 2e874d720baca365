package reconcile

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

const (
	writeTimeout = 10 * time.Second
	// eventBacklog is how many events may wait during a round before the watches do.
	eventBacklog = 1024
)

// Drive runs the planner against a Kubernetes API until ctx ends. It calls
// synced each time that the first full sync is done and no key is due at once.
func Drive(ctx context.Context, config *rest.Config, planner Planner, log *slog.Logger, synced func()) error {
	config = rest.CopyConfig(config)
	config.QPS = -1 // writes go one at a time, and the server has its own fairness
	api, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	loop, events := NewLoop(planner), make(chan func(*Loop), eventBacklog)
	for _, r := range planner.Resources() {
		go follow(ctx, api, inbox{ctx, r, events})
	}
	if watcher, ok := planner.(Watcher); ok {
		go watcher.Watch(ctx, func(change func() []Key) {
			select {
			case events <- func(l *Loop) { l.Wake(change()) }:
			case <-ctx.Done():
			}
		})
	}
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case event := <-events:
			event(loop)
		case <-retry:
		}
		for range len(events) {
			(<-events)(loop)
		}
		for _, err := range loop.Round(ctx, Dynamic{api}, time.Now()) {
			// A conflict only means that an event is on its way.
			if !apierrors.IsConflict(err) && ctx.Err() == nil {
				log.Warn("will try again", "error", err)
			}
		}
		at, needed := loop.Next()
		if retry = nil; needed {
			retry = time.After(time.Until(at))
		}
		if loop.Listed() && (!needed || !at.IsZero()) {
			synced()
		}
	}
}

func follow(ctx context.Context, api dynamic.Interface, in inbox) {
	client := api.Resource(in.resource.GroupVersionResource)
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = in.resource.Fields
			list, err := client.List(ctx, options)
			if in.resource.Optional && apierrors.IsNotFound(err) {
				// The reflector goes on asking, and so finds the resource once it is defined.
				_ = in.Replace(nil, "")
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = in.resource.Fields
			return client.Watch(ctx, options)
		},
	}
	kind := &unstructured.Unstructured{}
	kind.SetGroupVersionKind(in.resource.GroupVersion().WithKind(in.resource.Kind))
	backoff := &wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: maxRetry}
	cache.NewReflectorWithOptions(source, kind, in, cache.ReflectorOptions{Name: in.resource.Resource, Backoff: backoff}).RunWithContext(ctx)
}

// inbox is a reflector's store, which hands everything to the loop's goroutine.
type inbox struct {
	ctx      context.Context
	resource Resource
	events   chan<- func(*Loop)
}

func (in inbox) send(items []any, event func(*Loop, []Object)) error {
	objects := make([]Object, len(items))
	for i, item := range items {
		var ok bool
		if objects[i], ok = item.(Object); !ok {
			return fmt.Errorf("the API sent %T in place of an object", item)
		}
	}
	select {
	case in.events <- func(l *Loop) { event(l, objects) }:
	case <-in.ctx.Done():
	}
	return nil
}

func (in inbox) Add(item any) error { return in.Update(item) }
func (in inbox) Resync() error      { return nil }

func (in inbox) Update(item any) error {
	return in.send([]any{item}, func(l *Loop, objects []Object) { l.Put(in.resource, objects[0]) })
}

func (in inbox) Delete(item any) error {
	return in.send([]any{item}, func(l *Loop, objects []Object) { l.Remove(in.resource, objects[0]) })
}

func (in inbox) Replace(items []any, version string) error {
	return in.send(items, func(l *Loop, objects []Object) { l.Replace(in.resource, objects, version) })
}

// Dynamic is the Client of a Kubernetes API.
type Dynamic struct{ API dynamic.Interface }

// Write implements Client.
func (d Dynamic) Write(ctx context.Context, w Write) (Object, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	client := d.API.Resource(w.Resource.GroupVersionResource).Namespace(w.Object.GetNamespace())
	switch w.Verb {
	case Create:
		return client.Create(ctx, w.Object, metav1.CreateOptions{})
	case Update:
		return client.Update(ctx, w.Object, metav1.UpdateOptions{})
	case UpdateStatus:
		return client.UpdateStatus(ctx, w.Object, metav1.UpdateOptions{})
	case Delete:
		var options metav1.DeleteOptions
		if version := w.Object.GetResourceVersion(); version != "" {
			options.Preconditions = &metav1.Preconditions{ResourceVersion: &version}
		}
		return nil, client.Delete(ctx, w.Object.GetName(), options)
	}
	return nil, fmt.Errorf("unknown verb %q", w.Verb)
}
