package neg

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/throughline/throughline/controlplane/cloudapi"
)

// What GKE reads on Services.
const (
	typeAnnotation       = "networking.gke.io/load-balancer-type"
	legacyTypeAnnotation = "cloud.google.com/load-balancer-type"
	networkSelector      = "networking.gke.io/network"
	internalClass        = "networking.gke.io/l4-regional-internal"
	externalClass        = "networking.gke.io/l4-regional-external"
)

// service is all that matters of a Service.
type service struct {
	namespace, name string
	network         string
	internal, local bool
	frontend        *cloudapi.Frontend
}

// readService returns false for a Service that has no balancer, or another controller's.
func readService(s *corev1.Service, o Options) (service, bool) {
	v := service{
		namespace: s.Namespace, name: s.Name,
		network:  cmp.Or(s.Spec.Selector[networkSelector], defaultNetwork),
		internal: strings.EqualFold(cmp.Or(s.Annotations[typeAnnotation], s.Annotations[legacyTypeAnnotation]), "internal"),
		local:    s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal,
	}
	class := s.Spec.LoadBalancerClass
	if s.Spec.Type != corev1.ServiceTypeLoadBalancer || class != nil && *class != internalClass && *class != externalClass {
		return service{}, false
	}
	if class != nil {
		v.internal = *class == internalClass
	}

	f := &cloudapi.Frontend{Service: s.Namespace + "/" + s.Name, Health: o.NodeHealth, TCPDrain: o.TCPDrain, UDPDrain: o.UDPDrain}
	if v.local {
		f.Health = cloudapi.HealthCheck{Port: uint16(s.Spec.HealthCheckNodePort), Path: "/healthz"}
	}
	for _, ingress := range s.Status.LoadBalancer.Ingress {
		if addr, err := netip.ParseAddr(ingress.IP); err == nil {
			f.Addresses = append(f.Addresses, addr)
		}
	}
	for _, p := range s.Spec.Ports {
		switch p.Protocol {
		case corev1.ProtocolTCP, "":
			f.TCP = append(f.TCP, uint16(p.Port))
		case corev1.ProtocolUDP:
			f.UDP = append(f.UDP, uint16(p.Port))
		default: // the balancer carries no SCTP
		}
	}
	slices.SortFunc(f.Addresses, netip.Addr.Compare)
	slices.Sort(f.TCP)
	slices.Sort(f.UDP)
	v.frontend = f
	return v, true
}

// backend is an endpoint of a slice. Its node is empty unless a pod backs it.
type backend struct{ id, node string }

// readSlice returns the endpoints that count: unready ones do, terminating ones do not.
func readSlice(s *discoveryv1.EndpointSlice) []backend {
	var backends []backend
	for _, e := range s.Endpoints {
		if len(e.Addresses) == 0 || e.Conditions.Terminating != nil && *e.Conditions.Terminating {
			continue
		}
		b := backend{id: e.Addresses[0]}
		if e.TargetRef != nil && e.NodeName != nil {
			b = backend{id: e.TargetRef.Name, node: *e.NodeName} // a pod counts once, in however many slices
		}
		backends = append(backends, b)
	}
	return backends
}

// size is what a Service's limit depends on.
type size struct {
	internal, local bool
	// zones and places count those that have candidates.
	zones, places int
	endpoints     int
}

// limit returns the most members that a Service may have, given how many it has.
func (s size) limit(present int) int {
	switch {
	case s.internal && s.local:
		return 250
	case s.local:
		return 3000
	case !s.internal:
		return max(present, min(250, max(s.endpoints, 3*s.places)))
	case s.zones > 0 && 24%s.zones == 0:
		return 24
	default:
		return 25
	}
}
