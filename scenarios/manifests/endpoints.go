package manifests

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	discoveryGroup   = "discovery.k8s.io"
	serviceNameLabel = "kubernetes.io/service-name"
	// fqdn is the address type of slices that list host names, which proxies pass over.
	fqdn timeline.Family = "FQDN"
)

type endpointSlice struct {
	service   string
	family    timeline.Family
	ports     []timeline.Port
	endpoints []endpoint
	// zoneHints and nodeHints mean that some endpoint has one.
	zoneHints, nodeHints bool
}

type endpoint struct {
	address netip.Addr
	node    string
	state   timeline.State
}

func readSlice(v value) endpointSlice {
	s := endpointSlice{
		service: v.field("metadata").field("labels").field(serviceNameLabel).text(),
		family:  choice(v.field("addressType"), timeline.IPv4, timeline.IPv6, fqdn),
	}
	if s.family == fqdn {
		return s
	}
	for _, item := range v.field("ports").items() {
		p := timeline.Port{Name: item.field("name").text(), Protocol: protocolOf(item), Port: item.field("port").optionalPort()}
		if p.Port != 0 {
			s.ports = append(s.ports, p)
		}
	}
	for _, item := range v.field("endpoints").items() {
		addresses := item.field("addresses").items()
		if len(addresses) == 0 {
			item.field("addresses").fail("must list an address")
			break
		}
		// Proxies use an endpoint's first address only. Before Kubernetes 1.21, its node was part of its topology.
		e := endpoint{
			address: addresses[0].addressOr(s.family), state: stateOf(item.field("conditions")),
			node: cmp.Or(item.field("nodeName").text(), item.field("topology").field("kubernetes.io/hostname").text()),
		}
		if familyOf(e.address) != s.family {
			addresses[0].want("an " + string(s.family) + " address, as addressType says")
		}
		s.endpoints = append(s.endpoints, e)
		s.zoneHints = s.zoneHints || !item.field("hints").field("forZones").empty()
		s.nodeHints = s.nodeHints || !item.field("hints").field("forNodes").empty()
	}
	return s
}

// readEndpoints makes a slice of each subset and family, as Kubernetes' mirroring controller does.
func readEndpoints(v value) (all []endpointSlice) {
	for _, subset := range v.field("subsets").items() {
		var ports []timeline.Port
		for _, item := range subset.field("ports").items() {
			ports = append(ports, timeline.Port{Name: item.field("name").text(), Protocol: protocolOf(item), Port: item.field("port").port()})
		}
		byFamily := map[timeline.Family][]endpoint{}
		for _, list := range []struct {
			field string
			state timeline.State
		}{{"addresses", timeline.Ready}, {"notReadyAddresses", timeline.Unready}} {
			for _, item := range subset.field(list.field).items() {
				e := endpoint{address: item.field("ip").addressOr(timeline.IPv4), node: item.field("nodeName").text(), state: list.state}
				byFamily[familyOf(e.address)] = append(byFamily[familyOf(e.address)], e)
			}
		}
		for _, family := range slices.Sorted(maps.Keys(byFamily)) {
			all = append(all, endpointSlice{family: family, ports: ports, endpoints: byFamily[family]})
		}
	}
	return all
}

// stateOf reads an endpoint's conditions. One that terminates counts as no
// longer serving: beside ready endpoints it gets no traffic either way, and a
// passing state should not make the Service need a feature of the target.
func stateOf(conditions value) timeline.State {
	switch terminating := conditions.field("terminating").flag(false); {
	case conditions.field("ready").flag(true):
		return timeline.Ready
	case terminating:
		return timeline.Stopping
	}
	return timeline.Unready
}

// node is what a Node tells about the cluster: the families of its pods, the first one first.
type node struct{ families []timeline.Family }

func (l *loader) addNode(v value) {
	v.subject = "Node"
	name := v.field("metadata").field("name")
	if name.text() == "" {
		name.want("the node's name")
	}
	v.subject += " " + printable(name.text())
	var own, pods []timeline.Family
	for _, item := range v.field("status").field("addresses").items() {
		if kind := item.field("type").text(); kind == "InternalIP" || kind == "ExternalIP" {
			addr := item.field("address").address()
			l.nodeAddresses[addr] = true
			if kind == "InternalIP" {
				own = withFamily(own, familyOf(addr))
			}
		}
	}
	for _, item := range v.field("spec").field("podCIDRs").items() {
		pods = withFamily(pods, familyOf(item.prefix().Addr()))
	}
	if len(pods) == 0 {
		pods = own
	}
	l.nodes[name.text()] = node{families: pods}
}
