package gateway

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules/members"
	"github.com/throughline/throughline/conformance/internal/rules/service"
)

// reference is what one backendRef comes to, over all mixes of the versions in a span.
type reference struct {
	weight int
	// faults are the reasons for which it may be invalid.
	faults []gatewayv1.RouteConditionReason
	// valid has its backends in each way in which it may be valid.
	valid []service.Backends
	// ungranted are the backends that it would have, if it is denied throughout.
	ungranted oracle.Set
}

// referent is the object that a backendRef names.
type referent struct{ group, kind, namespace, name string }

func (d *derivation) resolveRef(route *gatewayv1.HTTPRoute, ref gatewayv1.HTTPBackendRef, location string) reference {
	r := reference{weight: int(oracle.ValueOr(ref.Weight, 1)), ungranted: oracle.Set{}}
	to := referent{
		string(oracle.ValueOr(ref.Group, "")), string(oracle.ValueOr(ref.Kind, "Service")),
		string(oracle.ValueOr(ref.Namespace, gatewayv1.Namespace(route.Namespace))), string(ref.Name),
	}
	isService := to.group == "" && to.kind == "Service"
	switch {
	case !isService && (to.group != members.Group || to.kind != members.Kind || route.Kind != "HTTPRoute"):
		r.faults = append(r.faults, gatewayv1.RouteReasonInvalidKind)
		return r
	case ref.Port == nil:
		r.faults = append(r.faults, gatewayv1.RouteReasonUnsupportedValue)
		return r
	case isService:
		d.resolveService(&r, route.Kind, to, *ref.Port)
	default:
		d.resolveMembers(&r, to, *ref.Port, location)
	}
	switch granted := d.granted(route.Kind, route.Namespace, to); {
	case !granted.May:
		for _, b := range r.valid {
			r.ungranted.Add(b.Serving)
		}
		r.faults, r.valid = []gatewayv1.RouteConditionReason{gatewayv1.RouteReasonRefNotPermitted}, nil
	case !granted.Must:
		r.faults = append(r.faults, gatewayv1.RouteReasonRefNotPermitted)
	}
	return r
}

// granted needs one grant, in the referent's namespace, that lists both ends of the reference.
func (d *derivation) granted(kind, namespace string, to referent) oracle.Certainty {
	if to.namespace == namespace {
		return oracle.Certain()
	}
	return oracle.AnyObject(oracle.Specs(&d.Window, d.model.grants, func(grant *gatewayv1.ReferenceGrant) bool {
		return grant.Namespace == to.namespace && slices.ContainsFunc(grant.Spec.From, func(from gatewayv1.ReferenceGrantFrom) bool {
			return from.Group == gatewayv1.GroupName && string(from.Kind) == kind && string(from.Namespace) == namespace
		}) && slices.ContainsFunc(grant.Spec.To, func(t gatewayv1.ReferenceGrantTo) bool {
			return string(t.Group) == to.group && string(t.Kind) == to.kind && string(oracle.ValueOr(t.Name, gatewayv1.ObjectName(to.name))) == to.name
		})
	}))
}

// needsTLS is about a port of an HTTP backend, which must then get no plain request.
func (d *derivation) needsTLS(to referent, port, appProtocol string) oracle.Certainty {
	if slices.Contains([]string{"https", "kubernetes.io/wss", "kubernetes.io/h2c"}, appProtocol) {
		return oracle.Certain()
	}
	return oracle.AnyObject(oracle.Specs(&d.Window, d.model.tlsPolicies, func(policy *gatewayv1.BackendTLSPolicy) bool {
		return slices.ContainsFunc(policy.Spec.TargetRefs, func(t gatewayv1.LocalPolicyTargetReferenceWithSectionName) bool {
			return referent{string(t.Group), string(t.Kind), policy.Namespace, string(t.Name)} == to && (t.SectionName == nil || string(*t.SectionName) == port)
		})
	}))
}

// plain notes a port that may need TLS, and reports whether it may do without.
func (r *reference) plain(tls oracle.Certainty) bool {
	if tls.May {
		r.faults = append(r.faults, gatewayv1.RouteReasonUnsupportedProtocol)
	}
	return !tls.Must
}

func (d *derivation) resolveService(r *reference, kind string, to referent, number int32) {
	protocol := corev1.ProtocolTCP
	if kind == "UDPRoute" {
		protocol = corev1.ProtocolUDP
	}
	all := []*corev1.Service{nil}
	if found := oracle.Versions(&d.Window, d.Services, func(s *corev1.Service) bool { return s.Namespace == to.namespace && s.Name == to.name }); len(found) > 0 {
		all = found[0]
	}
	for _, s := range all {
		i := -1
		if s != nil && s.Spec.Type != corev1.ServiceTypeExternalName {
			i = slices.IndexFunc(s.Spec.Ports, func(p corev1.ServicePort) bool {
				return p.Port == number && cmp.Or(p.Protocol, corev1.ProtocolTCP) == protocol
			})
		}
		if i < 0 {
			r.faults = append(r.faults, gatewayv1.RouteReasonBackendNotFound)
			continue
		}
		switch port := &s.Spec.Ports[i]; {
		case kind == "TCPRoute" || kind == "UDPRoute":
			r.valid = append(r.valid, d.BackendsIn(corev1.IPFamily(d.To.Family), s, port, false))
		case kind == "TLSRoute" || r.plain(d.needsTLS(to, port.Name, oracle.ValueOr(port.AppProtocol, ""))):
			// A proxy may reach a Service in any of its families, whichever the client uses.
			for _, family := range s.Spec.IPFamilies {
				r.valid = append(r.valid, d.BackendsIn(family, s, port, false))
			}
		}
	}
}

func (d *derivation) resolveMembers(r *reference, to referent, number int32, location string) {
	backends, missing := d.model.members.Resolve(&d.Window, to.namespace, to.name, number, location, func(port, appProtocol string) bool {
		return r.plain(d.needsTLS(to, port, appProtocol))
	})
	if missing {
		r.faults = append(r.faults, gatewayv1.RouteReasonBackendNotFound)
	}
	if backends != nil {
		r.valid = append(r.valid, *backends)
	}
}
