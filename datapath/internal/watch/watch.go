// Package watch keeps what one node needs of the Kubernetes objects, and says which have changed.
package watch

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/throughline/throughline/controlplane/reconcile"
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

// Cache holds the objects in the compact forms of package intent. When the API fails, it keeps what it has.
type Cache struct {
	node     string
	dirty    map[Source]bool
	services *store[*corev1.Service, *intent.Service]
	slices   *store[*discoveryv1.EndpointSlice, *intent.Slice]
	pods     *store[*corev1.Pod, intent.Intent]
	nodes    *nodeStore
}

// New returns a cache that nothing feeds yet: see [Cache.Watches]. It follows all Nodes, or else only its own.
func New(node string, allNodes bool) *Cache {
	c := &Cache{node: node, dirty: map[Source]bool{}}
	c.services = newStore(c, func(s *corev1.Service) (string, *intent.Service) { return s.Name, intent.ReadService(s) })
	c.pods = newStore(c, func(p *corev1.Pod) (string, intent.Intent) { return p.Name, intent.OfPod(node, p) })
	c.slices = newStore(c, func(s *discoveryv1.EndpointSlice) (string, *intent.Slice) {
		return s.Labels[discoveryv1.LabelServiceName], intent.ReadSlice(node, s)
	})
	c.nodes = &nodeStore{cache: c, all: allNodes}
	c.pods.pods, c.slices.bySource = true, map[Source][]*kept[*intent.Slice]{}
	return c
}

// Watches returns what must feed the cache.
func (c *Cache) Watches() []reconcile.Watch {
	return []reconcile.Watch{
		{Resource: reconcile.Services, Typed: true, Store: c.services},
		{Resource: reconcile.EndpointSlices, Typed: true, Store: c.slices},
		{Resource: reconcile.Pods.Where("spec.nodeName", c.node), Typed: true, Store: c.pods},
		{Resource: c.nodes.resource(), Typed: true, Store: c.nodes},
	}
}

// Changes returns the sources that changed since the last call.
func (c *Cache) Changes() []Source {
	sources := slices.AppendSeq(make([]Source, 0, len(c.dirty)), maps.Keys(c.dirty))
	c.dirty = map[Source]bool{}
	return sources
}

// Intent returns what a source asks of the node now.
func (c *Cache) Intent(s Source) intent.Intent {
	if s.Pod {
		return c.pods.named(s)
	}
	return intent.OfService(c.services.named(s), c.slices.of(s), c.Node().Zone)
}
