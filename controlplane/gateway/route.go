package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/controlplane/internal/typed"
	"github.com/throughline/throughline/controlplane/reconcile"
)

// route is an HTTPRoute, a TLSRoute, a TCPRoute or a UDPRoute. The rules of the last three have only backends.
type route struct {
	metav1.ObjectMeta
	resource  reconcile.Resource
	object    reconcile.Object
	parents   []gatewayv1.ParentReference
	hostnames []gatewayv1.Hostname
	rules     []gatewayv1.HTTPRouteRule
	status    gatewayv1.RouteStatus
}

// readRoute is nil for no object.
func readRoute(r reconcile.Resource, o reconcile.Object) *route {
	rt := &route{resource: r, object: o}
	forward := func(refs []gatewayv1.BackendRef) {
		var rule gatewayv1.HTTPRouteRule
		for _, ref := range refs {
			rule.BackendRefs = append(rule.BackendRefs, gatewayv1.HTTPBackendRef{BackendRef: ref})
		}
		rt.rules = append(rt.rules, rule)
	}
	switch r {
	case httpRoutes:
		if http := typed.Read[gatewayv1.HTTPRoute](o); http != nil {
			rt.ObjectMeta, rt.parents, rt.status = http.ObjectMeta, http.Spec.ParentRefs, http.Status.RouteStatus
			if rt.hostnames, rt.rules = http.Spec.Hostnames, http.Spec.Rules; len(rt.rules) == 0 {
				forward(nil)
			}
			return rt
		}
	case tlsRoutes:
		if tls := typed.Read[gatewayv1.TLSRoute](o); tls != nil {
			rt.ObjectMeta, rt.parents, rt.status, rt.hostnames = tls.ObjectMeta, tls.Spec.ParentRefs, tls.Status.RouteStatus, tls.Spec.Hostnames
			for _, rule := range tls.Spec.Rules {
				forward(rule.BackendRefs)
			}
			return rt
		}
	case tcpRoutes:
		if tcp := typed.Read[gatewayv1.TCPRoute](o); tcp != nil {
			rt.ObjectMeta, rt.parents, rt.status = tcp.ObjectMeta, tcp.Spec.ParentRefs, tcp.Status.RouteStatus
			for _, rule := range tcp.Spec.Rules {
				forward(rule.BackendRefs)
			}
			return rt
		}
	case udpRoutes:
		if udp := typed.Read[gatewayv1.UDPRoute](o); udp != nil {
			rt.ObjectMeta, rt.parents, rt.status = udp.ObjectMeta, udp.Spec.ParentRefs, udp.Status.RouteStatus
			for _, rule := range udp.Spec.Rules {
				forward(rule.BackendRefs)
			}
			return rt
		}
	}
	return nil
}

// byAge is the specification's order of precedence among objects that tie otherwise.
func byAge(a, b metav1.Object) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(typed.NameOf(a).String(), typed.NameOf(b).String()))
}

func (rt *route) parent(ref gatewayv1.ParentReference) (name typed.Name, isGateway bool) {
	name = typed.Name{Namespace: string(ptr.Deref(ref.Namespace, gatewayv1.Namespace(rt.Namespace))), Name: string(ref.Name)}
	return name, ptr.Deref(ref.Group, gatewayv1.GroupName) == gatewayv1.GroupName && ptr.Deref(ref.Kind, "Gateway") == "Gateway"
}

func (rt *route) withParents() []reconcile.Key {
	keys := []reconcile.Key{typed.NameOf(rt).Key(rt.resource)}
	for _, ref := range rt.parents {
		if name, isGateway := rt.parent(ref); isGateway {
			keys = append(keys, name.Key(gateways))
		}
	}
	return keys
}

// dropped says which rules ask for what the proxy cannot do, and whether that is all of them.
func (rt *route) dropped() (message string, all bool) {
	var parts []string
	for i, rule := range rt.rules {
		if why := cmp.Or(unsupportedMatch(rule), unsupportedAction(rule)); why != "" {
			parts = append(parts, fmt.Sprintf("Dropped Rule %d: %s.", i, why))
		}
	}
	return strings.Join(parts, " "), len(parts) > 0 && len(parts) == len(rt.rules)
}

func (p *Planner) planRoute(key reconcile.Key, now time.Time) []reconcile.Write {
	rt := p.routes[key]
	if rt == nil {
		return nil
	}
	// Entries keep their places, so that two controllers of one route do not reorder it in turns.
	parents, current := slices.Clone(rt.status.Parents), map[int]bool{}
	for _, ref := range rt.parents {
		name, isGateway := rt.parent(ref)
		g := p.own(name)
		if !isGateway || g == nil {
			continue
		}
		i := slices.IndexFunc(parents, func(s gatewayv1.RouteParentStatus) bool {
			return s.ControllerName == ControllerName && equality.Semantic.DeepEqual(s.ParentRef, ref)
		})
		if i < 0 {
			i, parents = len(parents), append(parents, gatewayv1.RouteParentStatus{ParentRef: ref, ControllerName: ControllerName})
		}
		parents[i].Conditions, current[i] = typed.Stamp(parents[i].Conditions, rt.Generation, now, p.routeConditions(rt, ref, g)...), true
	}
	status := gatewayv1.RouteStatus{Parents: []gatewayv1.RouteParentStatus{}}
	for i, s := range parents {
		if current[i] || s.ControllerName != ControllerName {
			status.Parents = append(status.Parents, s)
		}
	}
	if equality.Semantic.DeepEqual(status, rt.status) {
		return nil
	}
	return []reconcile.Write{typed.WriteStatus(rt.resource, rt.object, &status)}
}

func (p *Planner) routeConditions(rt *route, ref gatewayv1.ParentReference, g *gatewayv1.Gateway) []metav1.Condition {
	listeners, accepted := p.attach(rt, ref, g)
	conditions := []metav1.Condition{accepted, p.resolvedRefs(rt)}
	if message, _ := rt.dropped(); message != "" && len(listeners) > 0 {
		conditions = append(conditions, typed.Condition(gatewayv1.RouteConditionPartiallyInvalid, true, gatewayv1.RouteReasonUnsupportedValue, message))
	}
	return conditions
}

// resolvedRefs has the reason of the first bad reference, and names every one.
func (p *Planner) resolvedRefs(rt *route) metav1.Condition {
	var reason gatewayv1.RouteConditionReason
	var messages []string
	for _, rule := range rt.rules {
		for _, b := range p.resolve(rt, rule.BackendRefs) {
			if b.reason != "" && !slices.Contains(messages, b.message) {
				reason, messages = cmp.Or(reason, b.reason), append(messages, b.message)
			}
		}
	}
	if reason == "" {
		return typed.Condition(gatewayv1.RouteConditionResolvedRefs, true, gatewayv1.RouteReasonResolvedRefs, "Every reference is valid.")
	}
	const mostMessages = 16 // a condition's message has a limit
	return typed.Condition(gatewayv1.RouteConditionResolvedRefs, false, reason, strings.Join(messages[:min(len(messages), mostMessages)], " "))
}
