package scenarios

import (
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Backend is a route's reference to a port of some object, with a weight.
type Backend struct {
	group, kind, namespace, name string
	port                         uint16
	weight                       *int32
}

// BackendRef refers to any object, by "namespace/name" or by its name in the default namespace. It need not exist.
func BackendRef(group, kind, name string, port uint16) Backend {
	b := Backend{group: group, kind: kind, port: port}
	b.namespace, b.name = splitName(name)
	return b
}

// Backend refers to one of the Service's ports.
func (svc *Service) Backend(port uint16) Backend {
	return BackendRef("", "Service", svc.namespace()+"/"+svc.spec.Name, port)
}

// Weight sets the backend's part of its rule's traffic. The default is 1.
func (b Backend) Weight(weight int32) Backend {
	b.weight = &weight
	return b
}

// RouteOption is a [Rule], or a setting of a route.
type RouteOption interface {
	applyToRoute(*gatewayv1.HTTPRouteSpec)
}

type routeSetting func(*gatewayv1.HTTPRouteSpec)

func (o routeSetting) applyToRoute(spec *gatewayv1.HTTPRouteSpec) { o(spec) }

// Hostnames narrows an HTTPRoute or a TLSRoute to hostnames, which may start with "*.".
func Hostnames(hostnames ...string) RouteOption {
	return routeSetting(func(spec *gatewayv1.HTTPRouteSpec) {
		for _, hostname := range hostnames {
			spec.Hostnames = append(spec.Hostnames, gatewayv1.Hostname(hostname))
		}
	})
}

// OnListener attaches the route to one listener only. The default is all that take it.
func OnListener(name string) RouteOption {
	return routeSetting(func(spec *gatewayv1.HTTPRouteSpec) { spec.ParentRefs[0].SectionName = new(gatewayv1.SectionName(name)) })
}

// OnPort attaches the route to the listeners of one port only.
func OnPort(port uint16) RouteOption {
	return routeSetting(func(spec *gatewayv1.HTTPRouteSpec) { spec.ParentRefs[0].Port = new(int32(port)) })
}

// Rule divides traffic among backends. That of an HTTPRoute can be narrowed to the requests that meet all its conditions.
type Rule struct {
	backends []Backend
	match    *gatewayv1.HTTPRouteMatch
}

// Forward returns a rule for all traffic.
func Forward(backends ...Backend) Rule { return Rule{backends: backends} }

func (r Rule) narrow(change func(*gatewayv1.HTTPRouteMatch)) Rule {
	if r.match = r.match.DeepCopy(); r.match == nil {
		r.match = &gatewayv1.HTTPRouteMatch{}
	}
	change(r.match)
	return r
}

func (r Rule) path(kind gatewayv1.PathMatchType, value string) Rule {
	return r.narrow(func(m *gatewayv1.HTTPRouteMatch) { m.Path = &gatewayv1.HTTPPathMatch{Type: &kind, Value: &value} })
}

// Prefix requires the path to begin with whole elements.
func (r Rule) Prefix(path string) Rule { return r.path(gatewayv1.PathMatchPathPrefix, path) }

// Exact requires the whole path.
func (r Rule) Exact(path string) Rule { return r.path(gatewayv1.PathMatchExact, path) }

// Header requires a header.
func (r Rule) Header(name, value string) Rule {
	return r.narrow(func(m *gatewayv1.HTTPRouteMatch) {
		m.Headers = append(m.Headers, gatewayv1.HTTPHeaderMatch{Name: gatewayv1.HTTPHeaderName(name), Value: value})
	})
}

// Method requires the request's method. Every probe is a POST.
func (r Rule) Method(method string) Rule {
	return r.narrow(func(m *gatewayv1.HTTPRouteMatch) { m.Method = new(gatewayv1.HTTPMethod(method)) })
}

// Query requires a parameter of the query.
func (r Rule) Query(name, value string) Rule {
	return r.narrow(func(m *gatewayv1.HTTPRouteMatch) {
		m.QueryParams = append(m.QueryParams, gatewayv1.HTTPQueryParamMatch{Name: gatewayv1.HTTPHeaderName(name), Value: value})
	})
}

func (r Rule) applyToRoute(spec *gatewayv1.HTTPRouteSpec) {
	var rule gatewayv1.HTTPRouteRule
	if r.match != nil {
		rule.Matches = append(rule.Matches, *r.match)
	}
	for _, b := range r.backends {
		rule.BackendRefs = append(rule.BackendRefs, gatewayv1.HTTPBackendRef{BackendRef: gatewayv1.BackendRef{
			Weight: b.weight, BackendObjectReference: gatewayv1.BackendObjectReference{
				Group: optional[gatewayv1.Group](b.group), Kind: optional[gatewayv1.Kind](b.kind),
				Namespace: optional[gatewayv1.Namespace](b.namespace), Name: gatewayv1.ObjectName(b.name), Port: new(int32(b.port)),
			},
		}})
	}
	spec.Rules = append(spec.Rules, rule)
}

// Route is an HTTPRoute, a TLSRoute, a TCPRoute or a UDPRoute.
type Route struct {
	custom
	gateway *Gateway
}

// HTTPRoute declares a route to the Gateway, by "namespace/name" or by its name in the default namespace.
func (g *Gateway) HTTPRoute(name string, options ...RouteOption) *Route {
	return g.route("HTTPRoute", name, options)
}

// TCPRoute is [Gateway.HTTPRoute] for TCP. It has one rule, without conditions.
func (g *Gateway) TCPRoute(name string, options ...RouteOption) *Route {
	return g.route("TCPRoute", name, options)
}

// TLSRoute is [Gateway.TCPRoute] for TLS. It needs [Hostnames].
func (g *Gateway) TLSRoute(name string, options ...RouteOption) *Route {
	return g.route("TLSRoute", name, options)
}

// UDPRoute is [Gateway.TCPRoute] for UDP.
func (g *Gateway) UDPRoute(name string, options ...RouteOption) *Route {
	return g.route("UDPRoute", name, options)
}

func (g *Gateway) route(kind, name string, options []RouteOption) *Route {
	r := &Route{custom: g.s.custom(g.ref.APIVersion, kind, name), gateway: g}
	r.Set(options...)
	return r
}

// Set replaces the route's rules and settings.
func (r *Route) Set(options ...RouteOption) *Step {
	var spec gatewayv1.HTTPRouteSpec
	spec.ParentRefs = []gatewayv1.ParentReference{{Namespace: new(gatewayv1.Namespace(r.gateway.ref.Namespace)), Name: gatewayv1.ObjectName(r.gateway.ref.Name)}}
	for _, o := range options {
		o.applyToRoute(&spec)
	}
	switch {
	case len(spec.Rules) == 0:
		r.s.mistake("%s %s needs a rule, such as scenarios.Forward(service.Backend(80))", r.ref.Kind, r.ref.Name)
	case r.ref.Kind == "TLSRoute" && len(spec.Hostnames) == 0:
		r.s.mistake("TLSRoute %s needs scenarios.Hostnames", r.ref.Name)
	case r.ref.Kind != "HTTPRoute" && (len(spec.Hostnames) > 0 && r.ref.Kind != "TLSRoute" || len(spec.Rules) > 1 || spec.Rules[0].Matches != nil || spec.Rules[0].BackendRefs == nil):
		r.s.mistake("%s %s takes one rule, with a backend and without conditions or hostnames", r.ref.Kind, r.ref.Name)
	}
	for _, rule := range spec.Rules {
		if slices.ContainsFunc(rule.BackendRefs, func(b gatewayv1.HTTPBackendRef) bool { return b.Weight != nil && (*b.Weight < 0 || *b.Weight > 1e6) }) {
			r.s.mistake("%s %s: a weight is between 0 and 1,000,000", r.ref.Kind, r.ref.Name)
		}
	}
	return r.apply(spec, "edit")
}

// GrantOption is one end of what a grant permits: a [Route] or a [Gateway] for all of its kind in its namespace,
// a [Backend] or a [Secret] for its object, or any entry.
type GrantOption interface {
	applyToGrant(*gatewayv1.ReferenceGrantSpec)
}

type grantEntry func(*gatewayv1.ReferenceGrantSpec)

func (o grantEntry) applyToGrant(spec *gatewayv1.ReferenceGrantSpec) { o(spec) }

// GrantFrom is any entry of a grant's list "from".
func GrantFrom(group, kind, namespace string) GrantOption {
	return grantEntry(func(spec *gatewayv1.ReferenceGrantSpec) {
		spec.From = append(spec.From, gatewayv1.ReferenceGrantFrom{Group: gatewayv1.Group(group), Kind: gatewayv1.Kind(kind), Namespace: gatewayv1.Namespace(namespace)})
	})
}

// GrantTo is any entry of a grant's list "to". An empty name stands for every object of the kind.
func GrantTo(group, kind, name string) GrantOption {
	return grantEntry(func(spec *gatewayv1.ReferenceGrantSpec) {
		spec.To = append(spec.To, gatewayv1.ReferenceGrantTo{Group: gatewayv1.Group(group), Kind: gatewayv1.Kind(kind), Name: optional[gatewayv1.ObjectName](name)})
	})
}

func (r *Route) applyToGrant(spec *gatewayv1.ReferenceGrantSpec) {
	GrantFrom(gatewayv1.GroupName, r.ref.Kind, r.ref.Namespace).applyToGrant(spec)
}

func (b Backend) applyToGrant(spec *gatewayv1.ReferenceGrantSpec) {
	GrantTo(b.group, b.kind, b.name).applyToGrant(spec)
}

// Grant is a ReferenceGrant.
type Grant struct{ custom }

// Grant declares a ReferenceGrant by "namespace/name". It lets routes of other namespaces refer to backends in that one.
func (s *Script) Grant(name string, ends ...GrantOption) *Grant {
	g := &Grant{s.custom(gatewayv1.GroupVersion.String(), "ReferenceGrant", name)}
	g.Set(ends...)
	return g
}

// Set replaces what the grant permits.
func (g *Grant) Set(ends ...GrantOption) *Step {
	var spec gatewayv1.ReferenceGrantSpec
	for _, end := range ends {
		end.applyToGrant(&spec)
	}
	if len(spec.From) == 0 || len(spec.To) == 0 {
		g.s.mistake("ReferenceGrant %s needs both ends, such as a route and a backend", g.ref.Name)
	}
	return g.apply(spec, "edit")
}
