package gateway

import (
	"crypto/tls"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/controlplane/internal/typed"
)

// routeKinds has the kind of route for each protocol that is supported.
var routeKinds = map[gatewayv1.ProtocolType]gatewayv1.Kind{
	gatewayv1.HTTPProtocolType: "HTTPRoute", gatewayv1.TCPProtocolType: "TCPRoute", gatewayv1.UDPProtocolType: "UDPRoute",
	gatewayv1.HTTPSProtocolType: "HTTPRoute", gatewayv1.TLSProtocolType: "TLSRoute",
}

// listener is one of a Gateway's, with the routes that are attached to it, oldest first.
type listener struct {
	gatewayv1.Listener
	routes []*route
	// conflict and refusal are empty for a listener that can be served.
	conflict, refusal gatewayv1.ListenerConditionReason
	why               string
	// certificates are those with which it ends TLS. Unresolved says why it has none, though it needs some.
	certificates  []tls.Certificate
	unresolved    gatewayv1.ListenerConditionReason
	whyUnresolved string
}

// proxied reports whether its traffic passes the controller's own process.
func (l *listener) proxied() bool {
	return l.Protocol != gatewayv1.TCPProtocolType && l.Protocol != gatewayv1.UDPProtocolType
}

func (p *Planner) listeners(g *gatewayv1.Gateway) []*listener {
	all := make([]*listener, len(g.Spec.Listeners))
	for i, spec := range g.Spec.Listeners {
		all[i] = &listener{Listener: spec, conflict: conflictOf(i, g.Spec.Listeners)}
		p.resolveCertificates(g, all[i])
		switch l := all[i]; {
		case routeKinds[l.Protocol] == "":
			l.refusal, l.why = gatewayv1.ListenerReasonUnsupportedProtocol, "The protocols are HTTP, HTTPS, TLS, TCP and UDP."
		case l.conflict != "":
			l.refusal, l.why = gatewayv1.ListenerReasonPortUnavailable, "Another listener could take the same traffic."
		case l.Port < 1 || l.Port > 65535:
			l.refusal, l.why = gatewayv1.ListenerReasonPortUnavailable, "The port is not between 1 and 65535."
		}
	}
	name := typed.NameOf(g)
	for _, key := range typed.Sorted(p.children[name]) {
		rt := p.routes[key]
		for _, ref := range rt.parents {
			if parent, isGateway := rt.parent(ref); !isGateway || parent != name {
				continue
			}
			attached, _ := p.attach(rt, ref, g)
			for _, i := range attached {
				if !slices.Contains(all[i].routes, rt) {
					all[i].routes = append(all[i].routes, rt)
				}
			}
		}
	}
	for _, l := range all {
		slices.SortFunc(l.routes, func(a, b *route) int { return byAge(a, b) })
	}
	return all
}

// conflictOf says why traffic could not tell a listener from some other. None of such listeners wins.
func conflictOf(index int, all []gatewayv1.Listener) (reason gatewayv1.ListenerConditionReason) {
	l := all[index]
	for i, other := range all {
		switch {
		case i == index || other.Port != l.Port || (l.Protocol == gatewayv1.UDPProtocolType) != (other.Protocol == gatewayv1.UDPProtocolType):
		case l.Protocol == gatewayv1.UDPProtocolType || l.Protocol == gatewayv1.TCPProtocolType || other.Protocol == gatewayv1.TCPProtocolType:
			return gatewayv1.ListenerReasonProtocolConflict
		case routeKinds[l.Protocol] == "" || routeKinds[other.Protocol] == "":
		case secure(l) != secure(other):
			return gatewayv1.ListenerReasonProtocolConflict
		case ptr.Deref(l.Hostname, "") == ptr.Deref(other.Hostname, ""):
			reason = gatewayv1.ListenerReasonHostnameConflict
		}
	}
	return reason
}

// kindsOf returns the kind of route that the listener takes, if any, and whether it also lists kinds that it cannot.
func kindsOf(l gatewayv1.Listener) (kind gatewayv1.Kind, invalid bool) {
	if l.AllowedRoutes == nil || len(l.AllowedRoutes.Kinds) == 0 {
		return routeKinds[l.Protocol], false
	}
	for _, k := range l.AllowedRoutes.Kinds {
		if k.Kind == routeKinds[l.Protocol] && ptr.Deref(k.Group, gatewayv1.GroupName) == gatewayv1.GroupName {
			kind = k.Kind
		} else {
			invalid = true
		}
	}
	return kind, invalid
}

// attach returns the indexes of the listeners to which one reference attaches a route, and the condition Accepted.
func (p *Planner) attach(rt *route, ref gatewayv1.ParentReference, g *gatewayv1.Gateway) (attached []int, accepted metav1.Condition) {
	var named, allowed bool
	for i, l := range g.Spec.Listeners {
		if ptr.Deref(ref.SectionName, l.Name) != l.Name || ptr.Deref(ref.Port, l.Port) != l.Port {
			continue
		}
		named = true
		if kind, _ := kindsOf(l); string(kind) != rt.resource.Kind || !p.admits(g, l, rt.Namespace) {
			continue
		}
		allowed = true
		own := string(ptr.Deref(l.Hostname, ""))
		if len(rt.hostnames) == 0 || slices.ContainsFunc(rt.hostnames, func(h gatewayv1.Hostname) bool { return covers(own, string(h)) || covers(string(h), own) }) {
			attached = append(attached, i)
		}
	}
	refuse := func(reason gatewayv1.RouteConditionReason, message string) ([]int, metav1.Condition) {
		return nil, typed.Condition(gatewayv1.RouteConditionAccepted, false, reason, message)
	}
	switch dropped, all := rt.dropped(); {
	case !named:
		return refuse(gatewayv1.RouteReasonNoMatchingParent, "The Gateway has no listener of that name and port.")
	case !allowed:
		return refuse(gatewayv1.RouteReasonNotAllowedByListeners, "No listener allows routes of this kind and namespace.")
	case len(attached) == 0:
		return refuse(gatewayv1.RouteReasonNoMatchingListenerHostname, "No listener has any of the route's hostnames.")
	case all:
		return refuse(gatewayv1.RouteReasonUnsupportedValue, dropped)
	}
	return attached, typed.Condition(gatewayv1.RouteConditionAccepted, true, gatewayv1.RouteReasonAccepted, "The route is attached.")
}

func (p *Planner) admits(g *gatewayv1.Gateway, l gatewayv1.Listener, namespace string) bool {
	var allowed gatewayv1.RouteNamespaces
	if l.AllowedRoutes != nil {
		allowed = ptr.Deref(l.AllowedRoutes.Namespaces, allowed)
	}
	switch ptr.Deref(allowed.From, gatewayv1.NamespacesFromSame) {
	case gatewayv1.NamespacesFromAll:
		return true
	case gatewayv1.NamespacesFromSame:
		return namespace == g.Namespace
	case gatewayv1.NamespacesFromSelector:
		has := labels.Set{corev1.LabelMetadataName: namespace}
		if ns := p.namespaces[typed.Name{Name: namespace}]; ns != nil {
			has = labels.Merge(ns.Labels, has)
		}
		selector, err := metav1.LabelSelectorAsSelector(allowed.Selector)
		return err == nil && selector.Matches(has)
	default:
		return false
	}
}

// covers reports whether a hostname, which may be a wildcard or empty for all, includes another.
func covers(pattern, host string) bool {
	if suffix, wild := strings.CutPrefix(pattern, "*"); wild {
		return len(host) > len(suffix) && strings.HasSuffix(host, suffix)
	}
	return pattern == "" || pattern == host
}
