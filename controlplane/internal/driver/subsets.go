// Package driver runs the planners against a live Kubernetes API.
package driver

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/controlplane/neg"
)

// Subsets runs a neg.Syncer from informers and a work queue.
type Subsets struct {
	Cluster *rest.Config
	Cloud   cloudapi.API
	// Options may leave ClusterID empty, to have it read from the cluster.
	Options neg.Options
	neg.Schedule
	Log *slog.Logger
}

// Run works until the context ends.
func (d Subsets) Run(ctx context.Context) error {
	core, err := newClient(d.Cluster, "/api", corev1.SchemeGroupVersion.Group, corev1.AddToScheme)
	if err != nil {
		return err
	}
	discovery, err := newClient(d.Cluster, "/apis", discoveryv1.GroupName, discoveryv1.AddToScheme)
	if err != nil {
		return err
	}
	if d.Options.ClusterID == "" {
		var ns corev1.Namespace
		if err := core.Get().Resource("namespaces").Name(metav1.NamespaceSystem).Timeout(30 * time.Second).Do(ctx).Into(&ns); err != nil {
			return fmt.Errorf("read the cluster's ID from namespace kube-system: %w", err)
		}
		d.Options.ClusterID = string(ns.UID)
	}

	queue := workqueue.NewTypedDelayingQueue[string]()
	l := &loop{worker: neg.Worker{Syncer: neg.New(logged{d.Cloud, d.Log}, d.Options), Schedule: d.Schedule, Queue: queue}}
	defer context.AfterFunc(ctx, queue.ShutDown)()
	var informers sync.WaitGroup
	defer informers.Wait()
	var synced []cache.DoneChecker
	for _, source := range []struct {
		client   rest.Interface
		resource string
		example  runtime.Object
	}{{core, "nodes", &corev1.Node{}}, {core, "services", &corev1.Service{}}, {discovery, "endpointslices", &discoveryv1.EndpointSlice{}}} {
		informer := cache.NewSharedInformer(cache.NewListWatchFromClient(source.client, source.resource, "", fields.Everything()), source.example, 0)
		handler, _ := informer.AddEventHandler(l) // it fails only once the informer has stopped
		synced = append(synced, handler.HasSyncedChecker())
		informers.Go(func() { informer.RunWithContext(ctx) })
	}
	// Until all three are complete, what is missing would look deleted.
	if !cache.WaitFor(ctx, "", synced...) {
		return nil
	}
	d.Log.Info("read the cluster")
	l.worker.Begin()
	for key, over := queue.Get(); !over; key, over = queue.Get() {
		if err := l.work(ctx, key); err != nil && ctx.Err() == nil {
			d.Log.Warn("sync failed", "error", err)
		}
		queue.Done(key)
	}
	return nil
}

// newClient makes a client of one group's v1. The generated clientset would
// register every group of Kubernetes at each start of the executable.
func newClient(config *rest.Config, path, group string, register func(*runtime.Scheme) error) (rest.Interface, error) {
	scheme := runtime.NewScheme()
	if err := register(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = path, &scheme.PrioritizedVersionsForGroup(group)[0]
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	return rest.RESTClientFor(config)
}

type loop struct {
	mu     sync.Mutex
	worker neg.Worker
}

func (l *loop) OnAdd(object any, _ bool) { l.observe(object, false) }
func (l *loop) OnUpdate(_, object any)   { l.observe(object, false) }

func (l *loop) OnDelete(object any) {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	l.observe(object, true)
}

func (l *loop) observe(object any, deleted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.worker.Observe(object, deleted)
}

func (l *loop) work(ctx context.Context, key string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return l.worker.Work(ctx, key)
}

// logged logs each operation that it starts.
type logged struct {
	cloudapi.API
	log *slog.Logger
}

func (l logged) Submit(ctx context.Context, w cloudapi.Write) (cloudapi.Operation, error) {
	op, err := l.API.Submit(ctx, w)
	if err == nil {
		l.log.Info(string(w.Verb), "operation", op.ID, "balancer", w.Balancer, "zone", w.Group.Zone, "endpoints", len(w.Endpoints), "rebalance", w.Rebalance)
	}
	return op, err
}
