// Package watch keeps what one node needs of the Kubernetes objects, and says which have changed.
package watch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/throughline/throughline/datapath/internal/intent"
)

// Source is a Service with its slices, or a pod.
type Source struct {
	Pod             bool
	Namespace, Name string
}

// String returns "Service namespace/name" or "Pod namespace/name".
func (s Source) String() string {
	if s.Pod {
		return "Pod " + s.Namespace + "/" + s.Name
	}
	return "Service " + s.Namespace + "/" + s.Name
}

// Compare orders sources: pods first, and then by namespace and name.
func (s Source) Compare(other Source) int {
	switch {
	case s.Pod == other.Pod:
		return cmp.Or(cmp.Compare(s.Namespace, other.Namespace), cmp.Compare(s.Name, other.Name))
	case s.Pod:
		return -1
	}
	return 1
}

// Cache holds the objects in the compact forms of package intent. When the API fails, it keeps what it has. It is safe for concurrent use.
type Cache struct {
	changed func()

	mu       sync.Mutex
	dirty    map[Source]bool
	services *store[*corev1.Service, *intent.Service]
	slices   *store[*discoveryv1.EndpointSlice, *intent.Slice]
	pods     *store[*corev1.Pod, intent.Intent]
}

// Start watches the API until ctx ends. It calls changed, which must not block, when Changes has news.
func Start(ctx context.Context, config *rest.Config, node string, changed func()) (*Cache, error) {
	core, err := clientFor(config, corev1.SchemeGroupVersion)
	if err != nil {
		return nil, err
	}
	discovery, err := clientFor(config, discoveryv1.SchemeGroupVersion)
	if err != nil {
		return nil, err
	}
	c := New(node, changed)
	follow(ctx, core, "services", fields.Everything(), &corev1.Service{}, c.services)
	follow(ctx, discovery, "endpointslices", fields.Everything(), &discoveryv1.EndpointSlice{}, c.slices)
	follow(ctx, core, "pods", fields.OneTermEqualSelector("spec.nodeName", node), &corev1.Pod{}, c.pods)
	return c, nil
}

// New returns a cache that nothing feeds yet: see [Cache.Stores].
func New(node string, changed func()) *Cache {
	c := &Cache{changed: changed, dirty: map[Source]bool{}}
	c.services = newStore(c, func(s *corev1.Service) (string, *intent.Service) { return s.Name, intent.ReadService(s) })
	c.pods = newStore(c, func(p *corev1.Pod) (string, intent.Intent) { return p.Name, intent.OfPod(node, p) })
	c.slices = newStore(c, func(s *discoveryv1.EndpointSlice) (string, *intent.Slice) {
		return s.Labels[discoveryv1.LabelServiceName], intent.ReadSlice(node, s)
	})
	c.pods.pods, c.slices.bySource = true, map[Source][]*kept[*intent.Slice]{}
	return c
}

// Stores returns, by resource, where a reflector or a simulation puts what the API says. Only the node's own pods belong there.
func (c *Cache) Stores() map[string]cache.ReflectorStore {
	return map[string]cache.ReflectorStore{"services": c.services, "endpointslices": c.slices, "pods": c.pods}
}

func follow(ctx context.Context, client cache.Getter, resource string, selector fields.Selector, kind runtime.Object, into cache.ReflectorStore) {
	// A proxy that is behind misroutes traffic, so it returns sooner than client-go's 30 seconds.
	backoff := &wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: 2 * time.Second}
	source := cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, selector)
	go cache.NewReflectorWithOptions(source, kind, into, cache.ReflectorOptions{Name: resource, Backoff: backoff}).RunWithContext(ctx)
}

// Changes returns the sources that changed since the last call. Until every
// resource has been listed in full, it keeps them back and returns false.
func (c *Cache) Changes() (sources []Source, complete bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.services.listed || !c.slices.listed || !c.pods.listed {
		return nil, false
	}
	sources = slices.AppendSeq(make([]Source, 0, len(c.dirty)), maps.Keys(c.dirty))
	c.dirty = map[Source]bool{}
	return sources, true
}

// Intent returns what a source asks of the node now.
func (c *Cache) Intent(s Source) intent.Intent {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.Pod {
		return c.pods.named(s)
	}
	return intent.OfService(c.services.named(s), c.slices.of(s))
}
