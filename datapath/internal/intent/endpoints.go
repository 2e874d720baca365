package intent

import (
	"net/netip"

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
}

// group is one slice's usable endpoints.
type group struct {
	ports     map[portKey]uint16
	endpoints []endpoint
	// idle are the slice's others.
	idle  []endpoint
	share share
}

func (in *Intent) readSlices(node string, ipv4 bool, slices []*discoveryv1.EndpointSlice) (groups []group) {
	family := discoveryv1.AddressTypeIPv6
	if ipv4 {
		family = discoveryv1.AddressTypeIPv4
	}
	for _, slice := range slices {
		if slice.AddressType != family {
			continue
		}
		g := group{ports: in.readPorts(slice.Ports), share: in.readShare(slice)}
		for _, e := range slice.Endpoints {
			c := e.Conditions
			ready, draining := ptr.Deref(c.Ready, true), ptr.Deref(c.Serving, true) && ptr.Deref(c.Terminating, false)
			if len(e.Addresses) == 0 {
				continue
			}
			list := &g.endpoints
			if !ready && !draining {
				list = &g.idle
			}
			// Kubernetes gives a meaning to the first address only.
			for _, addr := range in.addrs("endpoint", e.Addresses[0]) {
				if addr.Is4() == ipv4 {
					*list = append(*list, endpoint{addr, ready, ptr.Deref(e.NodeName, "") == node})
				} else {
					in.ignore("endpoint %s is in the %s slice %s", addr, family, slice.Name)
				}
			}
		}
		groups = append(groups, g)
	}
	return groups
}

func (in *Intent) readPorts(ports []discoveryv1.EndpointPort) map[portKey]uint16 {
	numbers := map[portKey]uint16{}
	for _, p := range ports {
		if p.Port == nil {
			continue
		}
		number, validPort := in.port("endpoint port", *p.Port)
		if protocol, ok := in.protocol(ptr.Deref(p.Protocol, "")); ok && validPort {
			numbers[portKey{ptr.Deref(p.Name, ""), protocol}] = number
		}
	}
	return numbers
}

// pools returns a port's backends under the Cluster policy and under the Local one.
func pools(groups []group, key portKey) (cluster, local plan.Pool) {
	for _, g := range groups {
		number, ok := g.ports[key]
		if !ok {
			continue
		}
		for _, e := range g.endpoints {
			e.join(&cluster, number)
			if e.local {
				e.join(&local, number)
			}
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
		if number, ok := g.ports[key]; ok {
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
