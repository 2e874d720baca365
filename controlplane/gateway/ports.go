package gateway

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/controlplane/internal/typed"
	"github.com/throughline/throughline/internal/shares"
)

// The proxy has one port for each port of each Gateway, since translation hides the address that a client asked for.
const firstProxyPort, proxyPorts = 20000, 1000

// route gives the proxy the Gateway's listeners for HTTP, HTTPS and TLS, and refuses those that it has no address or port for.
func (p *Planner) route(gateway typed.Name, d *draft) {
	byPort := map[gatewayv1.PortNumber][]*listener{}
	unreachable := len(p.options.ProxyAddresses) == 0 || slices.ContainsFunc(d.families, func(f corev1.IPFamily) bool { return !p.proxyAddress(f).IsValid() })
	for _, l := range d.served() {
		switch {
		case !l.proxied():
		case unreachable:
			l.refusal, l.why = gatewayv1.ListenerReasonUnsupportedProtocol, string(l.Protocol)+" needs a --proxy-address of the controller in each of the Gateway's families."
		default:
			byPort[l.Port] = append(byPort[l.Port], l)
		}
	}
	// A listener without its certificate keeps its hostname, lest a wider one take its clients.
	for _, l := range d.listeners {
		if l.refusal == "" && l.unresolved != "" && len(byPort[l.Port]) > 0 {
			byPort[l.Port] = append(byPort[l.Port], l)
		}
	}
	old, ports := p.ports[gateway], map[gatewayv1.PortNumber]uint16{}
	for _, number := range slices.Sorted(maps.Keys(byPort)) {
		t := p.newTable(d.Gateway, byPort[number])
		if port, open := old[number]; open {
			ports[number] = port
			p.tables.Store(port, t)
		} else if port, err := p.open(gateway, number, t); err == nil {
			ports[number] = port
		} else {
			for _, l := range byPort[number] {
				l.refusal, l.why = gatewayv1.ListenerReasonPortUnavailable, "The HTTP proxy cannot listen: "+err.Error()+"."
			}
		}
	}
	for _, number := range slices.Sorted(maps.Keys(old)) {
		if _, kept := ports[number]; !kept {
			p.tables.Delete(old[number])
			if p.options.Sockets != nil {
				p.options.Sockets.Close(old[number])
			}
		}
	}
	p.ports[gateway] = ports
	if len(ports) == 0 {
		delete(p.ports, gateway)
	}
}

// open takes the port that nodes already send the listener's traffic to, or else one to which they send no other listener's.
func (p *Planner) open(gateway typed.Name, number gatewayv1.PortNumber, t *table) (uint16, error) {
	var candidates []uint16
	taken, own := map[uint16]bool{}, frontend{corev1.ProtocolTCP, number}.String()
	for _, owner := range typed.Sorted(p.published) {
		for _, name := range typed.Sorted(p.published[owner]) {
			if port, name, ok := proxyPortOf(p.slices[name]); ok && owner == gateway && name == own {
				candidates = append(candidates, port)
			} else if ok {
				taken[port] = true
			}
		}
	}
	start := crc32.ChecksumIEEE(fmt.Append(nil, gateway, number)) % proxyPorts
	for i := range uint32(proxyPorts) {
		candidates = append(candidates, uint16(firstProxyPort+(start+i)%proxyPorts))
	}
	err := fmt.Errorf("all its %d ports are in use", proxyPorts)
	for _, port := range candidates {
		if _, served := p.tables.Load(port); served || taken[port] {
			continue
		}
		p.tables.Store(port, t)
		if p.options.Sockets == nil {
			return port, nil
		}
		if err = p.options.Sockets.Open(port); err == nil {
			return port, nil
		}
		p.tables.Delete(port)
	}
	return 0, err
}

func proxyPortOf(slice *discoveryv1.EndpointSlice) (port uint16, name string, found bool) {
	if slice.Annotations[shares.Name] != proxyShare || len(slice.Ports) != 1 {
		return 0, "", false
	}
	number := ptr.Deref(slice.Ports[0].Port, 0)
	return uint16(number), ptr.Deref(slice.Ports[0].Name, ""), number >= firstProxyPort && number < firstProxyPort+proxyPorts
}
