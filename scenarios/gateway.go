package scenarios

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	membersGroup = "networking.throughline.test"
	gatewayClass = "throughline"
)

// Listener is a port of a Gateway. By default it takes routes from every namespace.
type Listener struct {
	protocol       gatewayv1.ProtocolType
	port           uint16
	name, hostname string
	from           gatewayv1.FromNamespaces
	selector       map[string]string
	// secret has its certificate. A TLS listener without one passes TLS through.
	secret *Secret
}

// HTTPListener returns a listener for HTTPRoutes.
func HTTPListener(port uint16) Listener {
	return Listener{protocol: gatewayv1.HTTPProtocolType, port: port}
}

// HTTPSListener returns a listener for HTTPRoutes, for the hostname of the Secret's certificate.
func HTTPSListener(port uint16, secret *Secret) Listener {
	return Listener{protocol: gatewayv1.HTTPSProtocolType, port: port, hostname: secret.hostname, secret: secret}
}

// TLSListener returns a listener for TLSRoutes, which passes TLS through to their backends.
func TLSListener(port uint16) Listener {
	return Listener{protocol: gatewayv1.TLSProtocolType, port: port}
}

// Terminating makes a TLS listener end TLS itself, for the hostname of the Secret's certificate.
func (l Listener) Terminating(secret *Secret) Listener {
	l.hostname, l.secret = secret.hostname, secret
	return l
}

// TCPListener returns a listener for a TCPRoute.
func TCPListener(port uint16) Listener {
	return Listener{protocol: gatewayv1.TCPProtocolType, port: port}
}

// UDPListener returns a listener for a UDPRoute.
func UDPListener(port uint16) Listener {
	return Listener{protocol: gatewayv1.UDPProtocolType, port: port}
}

// Named sets the listener's name. The default is like "http-80".
func (l Listener) Named(name string) Listener {
	l.name = name
	return l
}

// Host narrows a listener for HTTP, HTTPS or TLS to a hostname, which may start with "*.".
func (l Listener) Host(hostname string) Listener {
	l.hostname = hostname
	return l
}

// OwnNamespace takes routes from the Gateway's namespace only.
func (l Listener) OwnNamespace() Listener {
	l.from, l.selector = gatewayv1.NamespacesFromSame, nil
	return l
}

// Selecting takes routes from the namespaces that have the label.
func (l Listener) Selecting(key, value string) Listener {
	l.from, l.selector = gatewayv1.NamespacesFromSelector, map[string]string{key: value}
	return l
}

func (l Listener) spec() gatewayv1.Listener {
	namespaces := &gatewayv1.RouteNamespaces{From: new(cmp.Or(l.from, gatewayv1.NamespacesFromAll))}
	if l.selector != nil {
		namespaces.Selector = &metav1.LabelSelector{MatchLabels: l.selector}
	}
	return gatewayv1.Listener{
		Name:     gatewayv1.SectionName(cmp.Or(l.name, fmt.Sprintf("%s-%d", strings.ToLower(string(l.protocol)), l.port))),
		Protocol: l.protocol, Port: int32(l.port), Hostname: optional[gatewayv1.Hostname](l.hostname),
		AllowedRoutes: &gatewayv1.AllowedRoutes{Namespaces: namespaces}, TLS: l.tls(),
	}
}

func (l Listener) tls() *gatewayv1.ListenerTLSConfig {
	switch {
	case l.secret != nil:
		ref := gatewayv1.SecretObjectReference{Namespace: new(gatewayv1.Namespace(l.secret.ref.Namespace)), Name: gatewayv1.ObjectName(l.secret.ref.Name)}
		return &gatewayv1.ListenerTLSConfig{Mode: new(gatewayv1.TLSModeTerminate), CertificateRefs: []gatewayv1.SecretObjectReference{ref}}
	case l.protocol == gatewayv1.TLSProtocolType:
		return &gatewayv1.ListenerTLSConfig{Mode: new(gatewayv1.TLSModePassthrough)}
	}
	return nil
}

func optional[T ~string](text string) *T {
	if text == "" {
		return nil
	}
	return new(T(text))
}

// Gateway is a Gateway in the default namespace. As a [Destination] it stands
// for each of its listeners, with requests for "/" to those of HTTP.
type Gateway struct {
	custom
	families  []timeline.Family
	listeners []Listener
}

// Gateway declares a Gateway with an address in each of the script's families, and runs the gateway controller.
func (s *Script) Gateway(name string, listeners ...Listener) *Gateway {
	s.Controller(timeline.GatewayController)
	if s.counts["gateways"]++; s.counts["gateways"] == 1 {
		class := custom{s: s, ref: timeline.ObjectRef{APIVersion: gatewayv1.GroupVersion.String(), Kind: "GatewayClass", Name: gatewayClass}}
		s.queued = append(s.queued, class.action(gatewayv1.GatewayClassSpec{ControllerName: membersGroup + "/gateway"}))
	}
	if strings.Contains(name, "/") {
		s.mistake("Gateway %s must be in the default namespace", name)
	}
	g := &Gateway{custom: s.custom(gatewayv1.GroupVersion.String(), "Gateway", name), families: s.families}
	s.needFamilies(g.families)
	g.Set(listeners...)
	return g
}

func (s *Script) needFamilies(families []timeline.Family) {
	if slices.Contains(families, timeline.IPv6) && !slices.Contains(s.t.Requires, timeline.FeatureIPv6) {
		s.Requires(timeline.FeatureIPv6)
	}
}

// Set replaces the Gateway's listeners.
func (g *Gateway) Set(listeners ...Listener) *Step {
	g.listeners = listeners
	if len(listeners) == 0 {
		g.s.mistake("Gateway %s needs a listener, such as scenarios.HTTPListener(80)", g.ref.Name)
	}
	return g.publish("set the listeners of")
}

// Locate says where the Gateway is, such as "eu.de.fra". Requests to a [NetworkService] go to its nearest members.
func (g *Gateway) Locate(location string) *Step {
	g.labels = map[string]string{membersGroup + "/location": location}
	return g.publish("move to " + location + " the")
}

func (g *Gateway) publish(change string) *Step {
	spec := gatewayv1.GatewaySpec{GatewayClassName: gatewayClass}
	for _, family := range g.families {
		spec.Addresses = append(spec.Addresses, gatewayv1.GatewaySpecAddress{Value: fmt.Sprintf("$(address.%s.%s)", g.ref.Name, family)})
	}
	for _, l := range g.listeners {
		if slices.ContainsFunc(spec.Listeners, func(other gatewayv1.Listener) bool { return other.Name == l.spec().Name }) {
			g.s.mistake("two listeners of %s are named %s: use Named", g.ref.Name, l.spec().Name)
		}
		spec.Listeners = append(spec.Listeners, l.spec())
	}
	return g.apply(spec, change)
}

func (g *Gateway) frontend() Frontend {
	var ports []Port
	for _, l := range g.listeners {
		switch host := strings.Replace(l.hostname, "*", "any", 1); l.protocol {
		case gatewayv1.HTTPProtocolType, gatewayv1.HTTPSProtocolType:
			ports = append(ports, g.requestTo(l.port, host+"/"))
		case gatewayv1.TLSProtocolType:
			ports = append(ports, TLS(l.port, cmp.Or(host, "any.test")))
		case gatewayv1.UDPProtocolType:
			ports = append(ports, UDP(l.port))
		default:
			ports = append(ports, TCP(l.port))
		}
	}
	return g.Ports(ports...)
}

// Ports returns the Gateway's address with ports for TCP and UDP traffic. They need not have listeners.
func (g *Gateway) Ports(ports ...Port) Frontend {
	return Frontend{base: timeline.Destination{Via: timeline.Gateway, Service: g.ref.Name}, ports: ports, families: g.families}
}

// Requests returns the Gateway's address for HTTP requests to a port. Each is written as
// a path with an optional host before it and headers after it: "shop.test/cart?item=1 version:2".
// Those to the port of an HTTPS listener go over TLS, and need a host.
func (g *Gateway) Requests(port uint16, requests ...string) Frontend {
	ports := make([]Port, len(requests))
	for i, text := range requests {
		ports[i] = g.requestTo(port, text)
	}
	return g.Ports(ports...)
}

// TLS returns a port of a Gateway's TLS listener, for connections that ask for the server name.
func TLS(port uint16, serverName string) Port {
	return Port{protocol: timeline.TCP, number: port, serverName: serverName}
}

func (g *Gateway) requestTo(port uint16, text string) Port {
	target, headers, _ := strings.Cut(text, " ")
	host, path, _ := strings.Cut(target, "/")
	p := TCP(port)
	if slices.ContainsFunc(g.listeners, func(l Listener) bool { return l.port == port && l.protocol == gatewayv1.HTTPSProtocolType }) {
		if p.serverName = host; host == "" {
			g.s.mistake("the request %q goes over TLS, and so needs a host", text)
		}
	}
	p.request = &timeline.Request{Host: host, Path: "/" + path}
	for header := range strings.FieldsSeq(headers) {
		if p.request.Headers == nil {
			p.request.Headers = map[string]string{}
		}
		name, value, _ := strings.Cut(header, ":")
		p.request.Headers[name] = value
	}
	return p
}
