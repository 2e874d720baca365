package manifests

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	// A group has several lasting backends, because with one a re-balanced flow looks intact.
	minReady, maxReady = 2, 4
	// Past usualGroups, a group is kept only for a port that no other serves.
	usualGroups = 4
	// Invented target ports start at firstFreePort. From nodesOwnPorts up, a node's
	// ports may be taken by the target's health and metrics servers or by node ports.
	firstFreePort, nodesOwnPorts = 8000, 10000
)

// testbedPorts are those below nodesOwnPorts on which a test node has its API, and answers bystanders.
var testbedPorts = []uint16{6443, 6444, 6543, 6544, 9009}

// group is a set of backends that serve the same ports of the Service on the same target ports.
type group struct {
	// ports are as a slice has them, in the Service's order.
	ports []timeline.Port
	// found is what the manifests list, and is empty for an invented group.
	found map[netip.Addr]timeline.State

	// lasting are the states of the backends that stay to the end.
	lasting     []timeline.State
	hostNetwork bool
}

// count returns how many endpoints are in a state. A dual-stack pod has one in each family.
func (g group) count(state timeline.State) int {
	in := map[timeline.Family]int{}
	for addr, st := range g.found {
		if st == state {
			in[familyOf(addr)]++
		}
	}
	return max(in[timeline.IPv4], in[timeline.IPv6])
}

// findGroups gives every port of the Service backends: like those in its slices, or else invented.
func (s *shape) findGroups() {
	served := map[string]bool{}
	dropped := 0
	for _, g := range s.listedGroups() {
		if len(s.groups) >= usualGroups && !slices.ContainsFunc(g.ports, func(p timeline.Port) bool { return !served[p.Name] }) {
			dropped++
			continue
		}
		for _, p := range g.ports {
			served[p.Name] = true
		}
		s.groups = append(s.groups, g)
	}
	var invented group
	named := map[string]uint16{}
	for _, p := range s.ports {
		if served[p.Name] {
			continue
		}
		if p.targetName != "" && named[p.targetName] == 0 {
			named[p.targetName] = s.freePort(slices.Collect(maps.Values(named)))
			s.note("Invented the number %d for the target port %q.", named[p.targetName], p.targetName)
		}
		invented.ports = append(invented.ports, timeline.Port{Name: p.Name, Protocol: p.Protocol, Port: cmp.Or(p.target, named[p.targetName])})
	}
	if len(invented.ports) > 0 {
		s.groups = append(s.groups, invented)
	}
	if len(s.groups) > maxGroups {
		return
	}
	for i := range s.groups {
		s.populate(&s.groups[i])
	}
	s.placeHostPorts()
	if dropped > 0 {
		s.note("Left out %s of endpoints, which serve the same ports on other target ports.", counted(dropped, "more set"))
	}
	s.note("Invented %d more endpoints for each set of backends, which come and go around each swap.", len(churnNodes))
}

// listedGroups sorts the slices' endpoints into groups, those with the most ready endpoints first.
func (s *shape) listedGroups() []group {
	byPorts := map[string]group{}
	unused := 0
	for _, slice := range s.slices {
		ports := s.servedBy(slice)
		if len(ports) == 0 || !slices.Contains(s.families, slice.family) {
			if len(slice.endpoints) > 0 || slice.family == fqdn {
				unused++
			}
			continue
		}
		key := fmt.Sprint(ports)
		for _, e := range slice.endpoints {
			if byPorts[key].found == nil {
				byPorts[key] = group{ports: ports, found: map[netip.Addr]timeline.State{}}
			}
			// An endpoint may be in two slices as it moves between them.
			if found := byPorts[key].found; found[e.address] != timeline.Ready {
				found[e.address] = e.state
			}
		}
	}
	if unused > 0 {
		s.note("Ignored %s with no port or no address family in common with the Service.", counted(unused, "EndpointSlice"))
	}
	ready := map[string]int{}
	for key, g := range byPorts {
		ready[key] = g.count(timeline.Ready)
	}
	var groups []group
	for _, key := range slices.SortedFunc(maps.Keys(byPorts), func(a, b string) int { return cmp.Or(ready[b]-ready[a], cmp.Compare(a, b)) }) {
		groups = append(groups, byPorts[key])
	}
	return groups
}

// servedBy returns the slice's ports that pair with one of the Service's.
func (s *shape) servedBy(slice endpointSlice) []timeline.Port {
	var ports []timeline.Port
	for _, p := range s.ports {
		if i := slices.IndexFunc(slice.ports, func(q timeline.Port) bool { return q.Name == p.Name && q.Protocol == p.Protocol }); i >= 0 {
			ports = append(ports, slice.ports[i])
		}
	}
	return ports
}

// populate chooses the group's lasting backends, and notes how they differ from the listed ones.
func (s *shape) populate(g *group) {
	var families []timeline.Family
	g.hostNetwork = len(g.found) > 0
	for addr := range g.found {
		families = withFamily(families, familyOf(addr))
		g.hostNetwork = g.hostNetwork && s.cluster.nodeAddresses[addr]
	}
	listedReady := g.count(timeline.Ready)
	ready := min(max(listedReady, minReady), maxReady)
	switch {
	case g.hostNetwork: // a node has each port once
		ready = 2
	case s.local() || s.distribution != "": // each node chooses among its own
		ready = 2 * minReady
	}
	g.lasting = slices.Repeat([]timeline.State{timeline.Ready}, ready)
	for _, state := range []timeline.State{timeline.Unready, timeline.Stopping} {
		if g.count(state) > 0 {
			g.lasting = append(g.lasting, state)
		}
	}

	ports := s.describe(g.ports)
	switch {
	case len(s.slices) == 0:
		s.note("Invented %d ready endpoints for %s: the manifests have no EndpointSlice of the Service.", ready, ports)
	case listedReady == 0:
		s.note("Invented %d ready endpoints for %s: its EndpointSlices list none.", ready, ports)
	case listedReady < ready:
		s.note("Invented %s for %s, beside the %d listed, so that a flow that moves is seen.", counted(ready-listedReady, "ready endpoint"), ports, listedReady)
	case listedReady > ready:
		s.note("Rebuilt %d of the %d ready endpoints for %s.", ready, listedReady, ports)
	}
	if len(families) == 1 && len(s.families) == 2 {
		s.note("Invented the other family's endpoints for %s: its EndpointSlices list only %s.", ports, families[0])
	}
}

// describe names the Service's ports that a group's ports pair with.
func (s *shape) describe(ports []timeline.Port) string {
	if len(ports) == len(s.ports) && len(ports) > 3 {
		return "all ports"
	}
	var names []string
	for _, p := range s.ports {
		if slices.ContainsFunc(ports, func(q timeline.Port) bool { return q.Name == p.Name }) {
			names = append(names, fmt.Sprintf("%d/%s", p.Port.Port, p.Protocol))
		}
	}
	return strings.Join(names, ", ")
}

// placeHostPorts moves the target ports of host-network groups that a test node may not have free.
func (s *shape) placeHostPorts() {
	taken := map[uint16]bool{}
	for _, g := range s.groups {
		if !g.hostNetwork {
			continue
		}
		moved := map[uint16]uint16{}
		for i, p := range g.ports {
			if moved[p.Port] == 0 && (p.Port >= nodesOwnPorts || slices.Contains(testbedPorts, p.Port) || taken[p.Port]) {
				moved[p.Port] = s.freePort(nil)
				s.note("Moved the host-network target port %d to %d, since a test node may use it.", p.Port, moved[p.Port])
			}
			g.ports[i].Port = cmp.Or(moved[p.Port], p.Port)
		}
		for _, p := range g.ports {
			taken[p.Port] = true
		}
	}
}

// freePort returns a port number that neither the Service nor its groups use, and that is not in also.
func (s *shape) freePort(also []uint16) uint16 {
	used := map[uint16]bool{}
	for _, port := range also {
		used[port] = true
	}
	for _, p := range s.ports {
		used[p.Port.Port], used[p.target] = true, true
	}
	for _, g := range s.groups {
		for _, p := range g.ports {
			used[p.Port] = true
		}
	}
	port := uint16(firstFreePort)
	for used[port] {
		port++
	}
	return port
}
