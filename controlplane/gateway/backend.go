package gateway

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/controlplane/internal/typed"
	"github.com/throughline/throughline/controlplane/members"
	"github.com/throughline/throughline/controlplane/reconcile"
)

// target is an object that a route names as a backend.
type target struct {
	group, kind string
	name        typed.Name
}

func targetOf(r reconcile.Resource, name typed.Name) target { return target{r.Group, r.Kind, name} }

func (t target) is(r reconcile.Resource) bool { return t == targetOf(r, t.name) }

func (t target) String() string {
	if t.group == "" {
		return t.kind + " " + t.name.String()
	}
	return t.kind + "." + t.group + " " + t.name.String()
}

func (rt *route) target(ref gatewayv1.HTTPBackendRef) target {
	namespace := string(ptr.Deref(ref.Namespace, gatewayv1.Namespace(rt.Namespace)))
	return target{string(ptr.Deref(ref.Group, "")), string(ptr.Deref(ref.Kind, "Service")), typed.Name{Namespace: namespace, Name: string(ref.Name)}}
}

// backend is a reference as it resolves now. An invalid one has a reason, and keeps its weight.
type backend struct {
	target
	port    gatewayv1.PortNumber
	weight  uint64
	reason  gatewayv1.RouteConditionReason
	message string

	// portName and protocol find the port in the target's slices.
	portName string
	protocol corev1.Protocol
}

func (b *backend) refuse(reason gatewayv1.RouteConditionReason, why string) {
	b.reason, b.message = reason, fmt.Sprintf("%s: %s.", b.target, why)
}

// resolve asks for a grant before it looks at the target, so that a denial tells nothing of what exists.
func (p *Planner) resolve(rt *route, refs []gatewayv1.HTTPBackendRef) []backend {
	const maxWeight = 1_000_000
	backends := make([]backend, len(refs))
	for i, ref := range refs {
		b := &backends[i]
		*b = backend{target: rt.target(ref), port: ptr.Deref(ref.Port, 0), weight: uint64(min(max(ptr.Deref(ref.Weight, 1), 0), maxWeight)), protocol: corev1.ProtocolTCP}
		if rt.resource == udpRoutes {
			b.protocol = corev1.ProtocolUDP
		}
		switch {
		case !b.is(reconcile.Services) && (!b.is(networkServices) || rt.resource != httpRoutes):
			b.refuse(gatewayv1.RouteReasonInvalidKind, "this kind cannot be a backend of a "+rt.resource.Kind)
		case ref.Port == nil:
			b.refuse(gatewayv1.RouteReasonUnsupportedValue, "the reference needs a port")
		case !p.permitted(rt.resource.Kind, rt.Namespace, b.target):
			b.refuse(gatewayv1.RouteReasonRefNotPermitted, "no ReferenceGrant permits the reference")
		default:
			p.findPort(rt, b)
		}
	}
	return backends
}

// permitted requires one single grant to name both the referrer and the target.
func (p *Planner) permitted(kind, namespace string, t target) bool {
	if t.name.Namespace == namespace {
		return true
	}
	from := gatewayv1.ReferenceGrantFrom{Group: gatewayv1.GroupName, Kind: gatewayv1.Kind(kind), Namespace: gatewayv1.Namespace(namespace)}
	to := func(to gatewayv1.ReferenceGrantTo) bool {
		return string(to.Group) == t.group && string(to.Kind) == t.kind && (to.Name == nil || string(*to.Name) == t.name.Name)
	}
	for _, grant := range p.grants[t.name.Namespace] {
		if slices.Contains(grant.Spec.From, from) && slices.ContainsFunc(grant.Spec.To, to) {
			return true
		}
	}
	return false
}

func (p *Planner) findPort(rt *route, b *backend) {
	name, appProtocol, found := p.portOf(b)
	b.portName = name
	switch {
	case !found:
		b.refuse(gatewayv1.RouteReasonBackendNotFound, fmt.Sprintf("it does not exist, or has no port %d/%s", b.port, b.protocol))
	case rt.resource != httpRoutes:
	case appProtocol == "https" || appProtocol == "kubernetes.io/wss" || p.hasTLSPolicy(b):
		b.refuse(gatewayv1.RouteReasonUnsupportedProtocol, "TLS to backends is not supported")
	case appProtocol == "kubernetes.io/h2c":
		b.refuse(gatewayv1.RouteReasonUnsupportedProtocol, "HTTP/2 to backends is not supported")
	}
}

func (p *Planner) portOf(b *backend) (name, appProtocol string, found bool) {
	if service := p.networkServices[b.name]; service != nil && b.is(networkServices) {
		if i := slices.IndexFunc(service.Spec.Ports, func(port members.Port) bool { return port.Port == b.port }); i >= 0 {
			return service.Spec.Ports[i].Name, service.Spec.Ports[i].AppProtocol, true
		}
	}
	if service := p.services[b.name]; service != nil && b.is(reconcile.Services) && service.Spec.Type != corev1.ServiceTypeExternalName {
		for _, port := range service.Spec.Ports {
			if port.Port == b.port && cmp.Or(port.Protocol, corev1.ProtocolTCP) == b.protocol {
				return port.Name, ptr.Deref(port.AppProtocol, ""), true
			}
		}
	}
	return "", "", false
}

func (p *Planner) hasTLSPolicy(b *backend) bool {
	for _, policy := range p.tlsPolicies[b.name.Namespace] {
		for _, ref := range policy.Spec.TargetRefs {
			if policyTarget(policy, ref) == b.target && (ref.SectionName == nil || string(*ref.SectionName) == b.portName) {
				return true
			}
		}
	}
	return false
}

// source is one of a backend's slices, with the number that it gives the backend's port.
type source struct {
	*discoveryv1.EndpointSlice
	port int32
}

// sources is empty for an invalid backend.
func (p *Planner) sources(b backend) (found []source) {
	if b.reason != "" {
		return nil
	}
	for _, name := range typed.Sorted(p.slicesOf[b.target]) {
		slice := p.slices[name]
		for _, port := range slice.Ports {
			if port.Port != nil && ptr.Deref(port.Name, "") == b.portName && ptr.Deref(port.Protocol, corev1.ProtocolTCP) == b.protocol {
				found = append(found, source{slice, *port.Port})
			}
		}
	}
	return found
}
