package watch

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/datapath/internal/intent"
)

// nodeStore holds the Nodes for a watch.
type nodeStore struct {
	cache  *Cache
	all    bool
	byName map[string]intent.Node
	// ranges is nil until it is asked for, and after each change to it.
	ranges []netip.Prefix
}

// Node returns what the node's own object says.
func (c *Cache) Node() intent.Node { return c.nodes.byName[c.node] }

// PodRanges returns those of all Nodes, sorted. It is nil unless they are all known.
func (c *Cache) PodRanges() []netip.Prefix {
	s := c.nodes
	if s.all && s.byName != nil && s.ranges == nil {
		s.ranges = []netip.Prefix{}
		for node := range maps.Values(s.byName) {
			s.ranges = append(s.ranges, node.PodRanges...)
		}
		slices.SortFunc(s.ranges, netip.Prefix.Compare)
	}
	return s.ranges
}

func (s *nodeStore) resource() reconcile.Resource {
	if s.all {
		return reconcile.Nodes
	}
	return reconcile.Nodes.Where("metadata.name", s.cache.node)
}

// change calls apply for each item, and has every Service read again if the node's zone is then another.
func (s *nodeStore) change(zone string, items []any, apply func(name string, node intent.Node)) error {
	for _, item := range items {
		node, ok := item.(*corev1.Node)
		if !ok {
			return fmt.Errorf("the API sent %T in place of a Node", item)
		}
		before := s.byName[node.Name].PodRanges
		apply(node.Name, intent.ReadNode(node))
		if !slices.Equal(before, s.byName[node.Name].PodRanges) {
			s.ranges = nil
		}
	}
	if s.cache.Node().Zone != zone {
		for _, service := range s.cache.services.objects {
			s.cache.dirty[s.cache.services.sourceOf(service)] = true
		}
	}
	return nil
}

func (s *nodeStore) put(name string, node intent.Node) { s.byName[name] = node }

func (s *nodeStore) Add(item any) error    { return s.Update(item) }
func (s *nodeStore) Update(item any) error { return s.change(s.cache.Node().Zone, []any{item}, s.put) }

func (s *nodeStore) Delete(item any) error {
	return s.change(s.cache.Node().Zone, []any{item}, func(name string, node intent.Node) {
		delete(s.byName, name)
		if name == s.cache.node {
			s.put(name, intent.Node{Zone: node.Zone, Leaving: true})
		}
	})
}

func (s *nodeStore) Replace(items []any, _ string) error {
	zone := s.cache.Node().Zone
	s.byName, s.ranges = make(map[string]intent.Node, len(items)), nil
	return s.change(zone, items, s.put)
}

func (s *nodeStore) Resync() error { return nil }
