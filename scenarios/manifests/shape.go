package manifests

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
)

// The most that one case rebuilds. Each port costs time, and each group seven or more pods.
const maxPorts, maxGroups = 256, 16

// The test cluster's nodes. The idle one has no backends, and is there only if that matters.
const nodeA, nodeB, idleNode = "a", "b", "c"

// shape is a Service as the testbed rebuilds it.
type shape struct {
	service
	key     objectKey
	cluster *Cluster
	slices  []endpointSlice

	groups []group
	idle   bool
	notes  []string
}

func (s *shape) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// derive completes the shape, or says why the Service cannot be tested.
func (s *shape) derive(clusterFamilies []timeline.Family) (untestable string) {
	if s.untestable != "" {
		return s.untestable
	}
	if len(s.ports) > maxPorts {
		return fmt.Sprintf("it has %d ports, and a case covers at most %d", len(s.ports), maxPorts)
	}
	s.ignored = slices.Clone(s.ignored)
	s.settleFamilies(clusterFamilies)
	s.narrow()
	s.settleExposure()
	s.settleHints()
	s.findGroups()
	if len(s.groups) > maxGroups {
		return fmt.Sprintf("its ports need %d separate sets of backends, and a case has at most %d", len(s.groups), maxGroups)
	}
	s.idle = s.local() && s.hasIdleNode()
	if len(s.ignored) > 0 {
		s.note("Ignored fields: %s.", listed(sortedSet(s.ignored)))
	}
	if len(s.annotations) > 0 {
		s.note("Ignored annotations: %s.", listed(s.annotations))
	}
	return ""
}

func (s *shape) local() bool { return s.internalLocal || s.externalLocal }

// settleFamilies gives a Service that no cluster has seen yet the families that this one would.
func (s *shape) settleFamilies(cluster []timeline.Family) {
	if len(s.families) == 0 {
		for _, slice := range s.slices {
			if slice.family != fqdn && len(slice.endpoints) > 0 {
				s.families = withFamily(s.families, slice.family)
			}
		}
		// Slices in both families do not say which is the first.
		if len(s.families) != 1 {
			s.families = slices.Concat(cluster, []timeline.Family{timeline.IPv4})[:1]
		}
	}
	switch {
	case len(s.families) == 2 || s.stack == singleStack:
		return
	case s.stack == preferDual && (s.allocated || len(cluster) == 1):
		return
	case s.stack == preferDual && len(cluster) == 0:
		s.note("Tested in both families: it prefers dual stack, and no Node shows what the cluster has.")
	}
	s.families = withFamily(withFamily(s.families, timeline.IPv4), timeline.IPv6)
}

func (s *shape) lacking(f timeline.Feature) bool { return slices.Contains(s.cluster.lacks, f) }

// narrow leaves out the ports and the family that the target lacks, unless nothing would be left.
func (s *shape) narrow() {
	others := slices.DeleteFunc(slices.Clone(s.ports), func(p servicePort) bool { return p.Protocol == timeline.SCTP })
	if s.lacking(timeline.FeatureSCTP) && len(others) > 0 && len(others) < len(s.ports) {
		s.ports = others
		s.note("Its SCTP ports are not tested: the target does not declare sctp.")
	}
	if s.lacking(timeline.FeatureIPv6) && len(s.families) == 2 {
		s.families = []timeline.Family{timeline.IPv4}
		s.note("Its IPv6 addresses are not tested: the target does not declare ipv6.")
	}
}

// settleHints gives the Service the distribution that its endpoints' hints show, as far as the target follows hints.
func (s *shape) settleHints() {
	for _, slice := range s.slices {
		switch {
		case slice.nodeHints:
			s.distribution = timeline.SameNode
		case slice.zoneHints:
			s.distribution = cmp.Or(s.distribution, timeline.SameZone)
		}
	}
	if s.distribution == timeline.SameNode && s.lacking(timeline.FeatureTopologyNode) {
		s.distribution = timeline.SameZone
		s.note("Its preference for the client's node is not tested: the target does not declare topology-node.")
	}
	switch {
	case s.distribution == "":
	case s.lacking(timeline.FeatureTopologyZone):
		s.distribution = ""
		s.note("Its topology hints are not tested: the target does not declare topology-zone.")
	default:
		s.note("Each node has a zone of its own, and each endpoint a hint for where it runs.")
	}
}

// settleExposure drops the settings that have no way in to act on.
func (s *shape) settleExposure() {
	named := s.externalFamilies
	s.externalFamilies = slices.DeleteFunc(slices.Clone(s.families), func(f timeline.Family) bool { return !slices.Contains(named, f) })
	if len(s.externalFamilies) < len(named) {
		s.note("Ignored the external IPs in a family that the Service does not have.")
	}
	if s.externalLocal && s.exposure == timeline.ClusterIP && len(s.externalFamilies) == 0 {
		s.externalLocal = false
		s.ignore("spec.", "externalTrafficPolicy")
	}
	if s.settings&proxiedBalancer != 0 {
		s.note("Invented a load balancer address that reaches the nodes: the real one has only a host name, or ipMode Proxy.")
	}
	if s.ranges != "" {
		s.note("%s", s.ranges)
	}
}

// hasIdleNode reports whether the manifests show a node without a ready endpoint of the Service.
func (s *shape) hasIdleNode() bool {
	busy := map[string]bool{}
	for _, slice := range s.slices {
		for _, e := range slice.endpoints {
			if _, known := s.cluster.nodes[e.node]; known && e.state == timeline.Ready {
				busy[e.node] = true
			}
		}
	}
	return len(busy) > 0 && len(busy) < len(s.cluster.nodes)
}
