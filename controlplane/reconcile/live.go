package reconcile

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

const writeTimeout = 10 * time.Second

// Connect reads a kubeconfig, or with none the pod's service account. It never looks in a home folder.
func Connect(kubeconfig string) (*rest.Config, error) {
	if kubeconfig == "" {
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, fmt.Errorf("--kubeconfig is required outside a pod: %w", err)
		}
		return config, nil
	}
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}).Load()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("use the kubeconfig %s: %w", kubeconfig, err)
	}
	return config, nil
}

// Start returns a loop on the real clock, which reflectors feed from now on. They and the loop's Run end with ctx.
func Start(ctx context.Context, config *rest.Config, c Controller) (*Loop, error) {
	l := NewLoop(c, realClock{ctx, make(chan struct{}, 1)})
	for _, w := range l.Watches() {
		source := dynamicSource
		if w.Typed {
			source = typedSource
		}
		lister, example, err := source(config, w)
		if err != nil {
			return nil, fmt.Errorf("watch %s: %w", w.Resource.Resource, err)
		}
		// A controller that is behind misroutes traffic, so it returns sooner than client-go's 30 seconds.
		backoff := &wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: maxRetry}
		go cache.NewReflectorWithOptions(lister, example, w.Store, cache.ReflectorOptions{Name: w.Resource.Resource, Backoff: backoff}).RunWithContext(ctx)
	}
	return l, nil
}

type realClock struct {
	ctx   context.Context
	woken chan struct{}
}

func (realClock) Now() time.Time { return time.Now() }

func (c realClock) Wait(atMost time.Duration) bool {
	select {
	case <-c.ctx.Done():
	case <-c.woken:
	case <-time.After(atMost):
	}
	return c.ctx.Err() == nil
}

func (c realClock) Wake() {
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

// typedKinds are those that a [Watch] can have as Go types. Client-go's own clients would link every group.
var typedKinds = sync.OnceValues(func() (*runtime.Scheme, error) {
	kinds := runtime.NewScheme()
	return kinds, errors.Join(corev1.AddToScheme(kinds), discoveryv1.AddToScheme(kinds))
})

func typedSource(config *rest.Config, w Watch) (*cache.ListWatch, runtime.Object, error) {
	kinds, err := typedKinds()
	if err != nil {
		return nil, nil, err
	}
	config = rest.CopyConfig(config)
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.GroupVersion, config.APIPath = new(w.GroupVersion()), dynamic.LegacyAPIPathResolverFunc(w.GroupVersion().WithKind(w.Kind))
	config.NegotiatedSerializer = serializer.NewCodecFactory(kinds).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, nil, err
	}
	example, err := kinds.New(w.GroupVersion().WithKind(w.Kind))
	selectFields := func(options *metav1.ListOptions) { options.FieldSelector = w.Fields }
	return cache.NewFilteredListWatchFromClient(client, w.Resource.Resource, metav1.NamespaceAll, selectFields), example, err
}

func dynamicSource(config *rest.Config, w Watch) (*cache.ListWatch, runtime.Object, error) {
	api, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, nil, err
	}
	client, example := api.Resource(w.GroupVersionResource), &unstructured.Unstructured{}
	example.SetGroupVersionKind(w.GroupVersion().WithKind(w.Kind))
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = w.Fields
			list, err := client.List(ctx, options)
			if w.Optional && apierrors.IsNotFound(err) {
				// The reflector goes on asking, and so finds the resource once it is defined.
				_ = w.Store.Replace(nil, "")
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = w.Fields
			return client.Watch(ctx, options)
		},
	}, example, nil
}

// NewClient returns the Client of a Kubernetes API.
func NewClient(config *rest.Config) (Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // writes go one at a time, and the server has its own fairness
	api, err := dynamic.NewForConfig(config)
	return dynamicClient{api}, err
}

type dynamicClient struct{ api dynamic.Interface }

// Write implements Client.
func (d dynamicClient) Write(ctx context.Context, w Write) (Object, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	client := d.api.Resource(w.Resource.GroupVersionResource).Namespace(w.Object.GetNamespace())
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
