package gateway

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/conformance/internal/oracle"
)

// indistinct reports whether another of the Gateway's listeners could be meant by the same traffic.
func indistinct(g *gatewayv1.Gateway, l gatewayv1.Listener) bool {
	return slices.ContainsFunc(g.Spec.Listeners, func(other gatewayv1.Listener) bool {
		if other.Name == l.Name || other.Port != l.Port {
			return false
		}
		if other.Protocol == l.Protocol || speaksTLS(l) && speaksTLS(other) {
			return oracle.ValueOr(other.Hostname, "") == oracle.ValueOr(l.Hostname, "")
		}
		pair := []gatewayv1.ProtocolType{l.Protocol, other.Protocol}
		return (slices.Contains(pair, gatewayv1.TCPProtocolType) || supportedListener(l) && supportedListener(other)) && !slices.Contains(pair, gatewayv1.UDPProtocolType)
	})
}

// routeKinds has the kind of route that each protocol's listeners take.
var routeKinds = map[gatewayv1.ProtocolType]string{
	gatewayv1.HTTPProtocolType: "HTTPRoute", gatewayv1.HTTPSProtocolType: "HTTPRoute", gatewayv1.TLSProtocolType: "TLSRoute",
	gatewayv1.TCPProtocolType: "TCPRoute", gatewayv1.UDPProtocolType: "UDPRoute",
}

func supportedListener(l gatewayv1.Listener) bool { return routeKinds[l.Protocol] != "" }

func validListener(g *gatewayv1.Gateway, l gatewayv1.Listener) bool {
	return supportedListener(l) && !indistinct(g, l)
}

func namesGateway(route *gatewayv1.HTTPRoute, ref gatewayv1.ParentReference, g *gatewayv1.Gateway) bool {
	return oracle.ValueOr(ref.Group, gatewayv1.GroupName) == gatewayv1.GroupName && oracle.ValueOr(ref.Kind, "Gateway") == "Gateway" &&
		string(oracle.ValueOr(ref.Namespace, gatewayv1.Namespace(route.Namespace))) == g.Namespace && string(ref.Name) == g.Name
}

// attachment is how far a route gets with a listener.
type attachment int

const (
	unnamed attachment = iota
	notAllowed
	otherHostname
	attached
)

func (a attachment) reason() gatewayv1.RouteConditionReason {
	return [...]gatewayv1.RouteConditionReason{
		gatewayv1.RouteReasonNoMatchingParent, gatewayv1.RouteReasonNotAllowedByListeners,
		gatewayv1.RouteReasonNoMatchingListenerHostname, gatewayv1.RouteReasonAccepted,
	}[a]
}

// attachmentOf takes the route's Namespace, which is nil if that has no object.
func attachmentOf(route *gatewayv1.HTTPRoute, ns *corev1.Namespace, ref gatewayv1.ParentReference, g *gatewayv1.Gateway, l gatewayv1.Listener) attachment {
	allowed, hostname := oracle.ValueOr(l.AllowedRoutes, gatewayv1.AllowedRoutes{}), string(oracle.ValueOr(l.Hostname, ""))
	listed := len(allowed.Kinds) == 0 || slices.ContainsFunc(allowed.Kinds, func(k gatewayv1.RouteGroupKind) bool {
		return string(k.Kind) == route.Kind && oracle.ValueOr(k.Group, gatewayv1.GroupName) == gatewayv1.GroupName
	})
	overlaps := func(h gatewayv1.Hostname) bool {
		return hostWithin(string(h), hostname) || hostWithin(hostname, string(h))
	}
	switch {
	case !namesGateway(route, ref, g) || ref.SectionName != nil && *ref.SectionName != l.Name || ref.Port != nil && *ref.Port != l.Port:
		return unnamed
	case route.Kind != routeKinds[l.Protocol] || !listed || !namespaceAllowed(oracle.ValueOr(allowed.Namespaces, gatewayv1.RouteNamespaces{}), g, route, ns):
		return notAllowed
	case len(route.Spec.Hostnames) > 0 && !slices.ContainsFunc(route.Spec.Hostnames, overlaps):
		return otherHostname
	}
	return attached
}

func attachedTo(route *gatewayv1.HTTPRoute, ns *corev1.Namespace, g *gatewayv1.Gateway, l gatewayv1.Listener) bool {
	return slices.ContainsFunc(route.Spec.ParentRefs, func(ref gatewayv1.ParentReference) bool { return attachmentOf(route, ns, ref, g, l) == attached })
}

func namespaceAllowed(allowed gatewayv1.RouteNamespaces, g *gatewayv1.Gateway, route *gatewayv1.HTTPRoute, ns *corev1.Namespace) bool {
	from := oracle.ValueOr(allowed.From, gatewayv1.NamespacesFromSame)
	if from != gatewayv1.NamespacesFromSelector {
		return from == gatewayv1.NamespacesFromAll || from == gatewayv1.NamespacesFromSame && route.Namespace == g.Namespace
	}
	selector, err := metav1.LabelSelectorAsSelector(allowed.Selector)
	return err == nil && selector.Matches(labels.Merge(oracle.ValueOr(ns, corev1.Namespace{}).Labels, labels.Set{corev1.LabelMetadataName: route.Namespace}))
}

// hostWithin reports whether every name that host stands for is one of pattern's. An empty pattern stands for all.
func hostWithin(host, pattern string) bool {
	return pattern == "" || host == pattern || strings.HasPrefix(pattern, "*.") && strings.HasSuffix(host, pattern[1:])
}
