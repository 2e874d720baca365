package subset

import (
	"maps"
	"slices"
)

// Candidates is an index of the nodes that may become members. Keep one and
// apply each node event to it: a selection then need not visit every node. The
// zero value is empty. It is not safe to change it while it is being read.
type Candidates struct {
	zones map[string]zone
}

// zone holds names in bytewise order, with the hash of each at the same index.
type zone struct {
	names  []string
	hashes []uint64
}

// NewCandidates indexes the nodes. It keeps zones that have none, and ignores repeats.
func NewCandidates(nodes Zones) *Candidates {
	c := &Candidates{zones: make(map[string]zone, len(nodes))}
	for name, names := range nodes {
		z := zone{names: sortedSet(names)}
		z.hashes = make([]uint64, len(z.names))
		for i, node := range z.names {
			z.hashes[i] = hashName(node)
		}
		c.zones[name] = z
	}
	return c
}

// Add makes the node a candidate in the zone.
func (c *Candidates) Add(zoneName, node string) {
	z := c.zones[zoneName]
	i, found := slices.BinarySearch(z.names, node)
	if found {
		return
	}
	if c.zones == nil {
		c.zones = map[string]zone{}
	}
	c.zones[zoneName] = zone{slices.Insert(z.names, i, node), slices.Insert(z.hashes, i, hashName(node))}
}

// Remove takes the node out of the zone. A zone goes with its last node.
func (c *Candidates) Remove(zoneName, node string) {
	z := c.zones[zoneName]
	i, found := slices.BinarySearch(z.names, node)
	switch {
	case !found:
	case len(z.names) == 1:
		delete(c.zones, zoneName)
	default:
		c.zones[zoneName] = zone{slices.Delete(z.names, i, i+1), slices.Delete(z.hashes, i, i+1)}
	}
}

// Zones returns the names of the zones, sorted.
func (c *Candidates) Zones() []string {
	if c == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(c.zones))
}

func (c *Candidates) size() (nodes int) {
	for _, z := range c.zones {
		nodes += len(z.names)
	}
	return nodes
}

// In returns the zone's nodes, sorted. The list is the index's own: do not
// change it, or keep it beyond the next Add or Remove.
func (c *Candidates) In(zoneName string) []string {
	if c == nil {
		return nil
	}
	return c.zones[zoneName].names
}

// Has reports whether the node is a candidate in the zone.
func (c *Candidates) Has(zoneName, node string) bool {
	return contains(c.In(zoneName), node)
}

// survivors returns the zone's present members that are still candidates there, sorted, with repeats.
func (r Request) survivors(zoneName string) []string {
	kept := make([]string, 0, len(r.Current[zoneName]))
	for _, node := range r.Current[zoneName] {
		if r.Nodes.Has(zoneName, node) {
			kept = append(kept, node)
		}
	}
	slices.Sort(kept)
	return kept
}

func contains(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

func sortedSet(names []string) []string {
	set := slices.Clone(names)
	slices.Sort(set)
	return slices.Compact(set)
}
