package intent

import (
	"errors"
	"net/netip"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// portKey is what joins a Service's port to a slice's.
type portKey struct {
	name     string
	protocol plan.Protocol
}

// endpoint is one that is ready, or else terminating and still serving.
type endpoint struct {
	addr         netip.Addr
	ready, local bool
	// hints is nil if it has none.
	hints *hints
}

type slicePort struct {
	portKey
	number uint16
}

// group is one slice's usable endpoints.
type group struct {
	ports     []slicePort
	endpoints []endpoint
	// idle are the slice's others.
	idle  []endpoint
	share share
}

// port finds a port's number. Of two with one key, the last counts.
func (g group) port(key portKey) (uint16, bool) {
	for _, p := range slices.Backward(g.ports) {
		if p.portKey == key {
			return p.number, true
		}
	}
	return 0, false
}

// Slice is what a node needs of an EndpointSlice. It never changes.
type Slice struct {
	faults
	group group
	ipv4  bool
}

// ReadSlice returns nil for a slice that has no IP addresses.
func ReadSlice(node string, slice *discoveryv1.EndpointSlice) *Slice {
	s := &Slice{ipv4: slice.AddressType == discoveryv1.AddressTypeIPv4}
	if !s.ipv4 && slice.AddressType != discoveryv1.AddressTypeIPv6 {
		return nil
	}
	s.group = group{ports: s.readPorts(slice.Ports), share: s.readShare(slice), endpoints: make([]endpoint, 0, len(slice.Endpoints))}
	for _, e := range slice.Endpoints {
		c := e.Conditions
		ready, draining := ptr.Deref(c.Ready, true), ptr.Deref(c.Serving, true) && ptr.Deref(c.Terminating, false)
		if len(e.Addresses) == 0 {
			continue
		}
		list := &s.group.endpoints
		if !ready && !draining {
			list = &s.group.idle
		}
		// Kubernetes gives a meaning to the first address only.
		for _, addr := range s.addrs("endpoint", e.Addresses[0]) {
			if addr.Is4() == s.ipv4 {
				*list = append(*list, endpoint{addr, ready, ptr.Deref(e.NodeName, "") == node, readHints(node, e.Hints)})
			} else {
				s.ignore("endpoint %s is in the %s slice %s", addr, slice.AddressType, slice.Name)
			}
		}
	}
	return s
}

func (s *Slice) readPorts(ports []discoveryv1.EndpointPort) (read []slicePort) {
	for _, p := range ports {
		if p.Port == nil {
			continue
		}
		number, validPort := s.port("endpoint port", *p.Port)
		if protocol, ok := s.protocol(ptr.Deref(p.Protocol, "")); ok && validPort {
			read = append(read, slicePort{portKey{ptr.Deref(p.Name, ""), protocol}, number})
		}
	}
	return read
}

// groupsOf picks the slices of one family, and takes over their faults.
func (in *Intent) groupsOf(ipv4 bool, all []*Slice) (groups []group) {
	for _, s := range all {
		if s == nil || s.ipv4 != ipv4 {
			continue
		}
		if s.Ignored != nil {
			in.Ignored = errors.Join(in.Ignored, s.Ignored)
		}
		groups = append(groups, s.group)
	}
	return groups
}

// pools returns a port's backends under the Cluster policy and under the Local one.
func pools(groups []group, key portKey, zone string) (cluster, local plan.Pool) {
	preferred := preference(groups, key, zone)
	for _, g := range groups {
		number, ok := g.port(key)
		if !ok {
			continue
		}
		for _, e := range g.endpoints {
			if e.local {
				e.join(&local, number)
			}
			// One that is hinted for others keeps the flows that it has.
			e.ready = e.ready && preferred(e.hints)
			e.join(&cluster, number)
		}
	}
	cluster, local = withFallback(cluster), withFallback(local)
	if pool, uneven := weighted(groups, key); uneven {
		cluster = pool
	}
	local.Local, local.Silent = true, len(local.Active) == 0 && len(cluster.Active) > 0
	return cluster, local
}

// idle returns a port's backends that do not serve.
func idle(groups []group, key portKey) (backends []plan.Backend) {
	for _, g := range groups {
		if number, ok := g.port(key); ok {
			for _, e := range g.idle {
				backends = append(backends, plan.Backend{Addr: netip.AddrPortFrom(e.addr, number), Local: e.local})
			}
		}
	}
	return backends
}

func (e endpoint) join(pool *plan.Pool, port uint16) {
	backend := plan.Backend{Addr: netip.AddrPortFrom(e.addr, port), Local: e.local}
	if e.ready {
		pool.Active = append(pool.Active, backend)
	} else {
		pool.Draining = append(pool.Draining, backend)
	}
}

// withFallback lets terminating endpoints take new flows when none is ready.
func withFallback(pool plan.Pool) plan.Pool {
	if len(pool.Active) == 0 {
		pool.Active, pool.Draining = pool.Draining, nil
	}
	return pool.Normalized()
}

func readyHere(groups []group) int {
	ready := map[netip.Addr]bool{}
	for _, g := range groups {
		for _, e := range g.endpoints {
			if e.ready && e.local {
				ready[e.addr] = true
			}
		}
	}
	return len(ready)
}
