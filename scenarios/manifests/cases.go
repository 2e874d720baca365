package manifests

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Case is the test of one Service.
type Case struct {
	// Name is service/NAMESPACE.NAME.
	Name string
	// Timeline is nil if the Service cannot be tested, and Untestable then says why.
	Timeline   *timeline.Timeline
	Untestable string
	// Notes say, a sentence each, where the test differs from the manifests.
	Notes []string
}

// Narrow tells the cluster which features the target has. Each Service is then tested with what it has of those.
func (c *Cluster) Narrow(features []timeline.Feature) {
	c.lacks = slices.DeleteFunc(timeline.Features(), func(f timeline.Feature) bool { return slices.Contains(features, f) })
}

// Cases returns one case for each Service, sorted by namespace and name.
func (c *Cluster) Cases() []Case {
	cases := make([]Case, 0, len(c.services))
	families := c.families()
	for _, s := range c.shapes() {
		one := Case{Name: s.caseName()}
		if one.Untestable = s.derive(families); one.Untestable == "" {
			one.Timeline = s.timeline()
			one.Notes = s.notes
		}
		cases = append(cases, one)
	}
	return cases
}

// shapes returns one for each Service, sorted, and not yet derived. A Service without slices has those of its Endpoints.
func (c *Cluster) shapes() (all []shape) {
	slicesOf := map[objectKey][]endpointSlice{}
	for _, key := range slices.SortedFunc(maps.Keys(c.slices), objectKey.compare) {
		slice := c.slices[key].object
		owner := objectKey{key.namespace, slice.service}
		slicesOf[owner] = append(slicesOf[owner], slice)
	}
	for _, key := range slices.SortedFunc(maps.Keys(c.services), objectKey.compare) {
		if slicesOf[key] == nil {
			slicesOf[key] = c.legacy[key].object
		}
		all = append(all, shape{service: c.services[key].object, key: key, cluster: c, slices: slicesOf[key]})
	}
	return all
}

// families lists those of the Nodes' pods.
func (c *Cluster) families() (families []timeline.Family) {
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		for _, family := range c.nodes[name].families {
			families = withFamily(families, family)
		}
	}
	return families
}

// Notes say, a sentence each, what was read and what belongs to no case.
func (c *Cluster) Notes() []string {
	notes := []string{fmt.Sprintf("Read %s, %s and %s.",
		counted(len(c.services), "Service"), counted(len(c.slices), "EndpointSlice"), counted(len(c.nodes), "Node"))}
	if len(c.legacy) > 0 {
		notes = append(notes, fmt.Sprintf("Read %s, for the Services that have no EndpointSlice.", counted(len(c.legacy), "Endpoints object")))
	}
	var orphans, others []string
	for key, slice := range c.slices {
		if _, found := c.services[objectKey{key.namespace, slice.object.service}]; !found {
			orphans = append(orphans, printable(key.String()))
		}
	}
	if len(orphans) > 0 {
		notes = append(notes, "EndpointSlices that belong to none of the Services: "+listed(sortedSet(orphans))+".")
	}
	for what, n := range c.passedOver {
		others = append(others, fmt.Sprintf("%s (%d)", what, n))
	}
	if len(others) > 0 {
		notes = append(notes, "Passed over: "+listed(sortedSet(others))+".")
	}
	for _, what := range slices.Sorted(maps.Keys(c.skipped)) {
		notes = append(notes, what+", passed over: "+listed(sortedSet(c.skipped[what]))+".")
	}
	return notes
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// listed joins names, and counts those that would make a note too long to read.
func listed(names []string) string {
	const most = 30
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
