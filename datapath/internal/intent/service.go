package intent

import (
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// proxyNameLabel hands a Service to some other proxy.
const proxyNameLabel = "service.kubernetes.io/service-proxy-name"

// Service is what a node needs of one, at a fraction of the object's size. It never changes.
type Service struct {
	origin
	faults
	clusterIPs, externalIPs, ingress []netip.Addr
	sourceRanges                     []netip.Prefix
	ports                            []servicePort
	affinity                         time.Duration
	healthPort                       uint16

	misreadRange, internalLocal, externalLocal bool
}

type servicePort struct {
	portKey
	// nodePort is zero if there is none.
	number, nodePort uint16
	affinityGroup    uint64
}

// ReadService returns nil for a Service that is not this proxy's to serve.
func ReadService(service *corev1.Service) *Service {
	if !proxied(service) {
		return nil
	}
	spec := &service.Spec
	s := &Service{
		origin: originOf(&service.ObjectMeta), affinity: affinityOf(spec),
		internalLocal: ptr.Deref(spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal,
		externalLocal: spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal,
	}
	s.externalIPs = s.addrs("external IP", spec.ExternalIPs...)
	if spec.Type == corev1.ServiceTypeLoadBalancer {
		s.readLoadBalancer(service)
	}
	if len(spec.ClusterIPs) > 0 {
		s.clusterIPs = s.addrs("cluster IP", spec.ClusterIPs...)
	} else {
		s.clusterIPs = s.addrs("cluster IP", spec.ClusterIP)
	}
	for _, port := range spec.Ports {
		s.readPort(service, port)
	}
	if spec.HealthCheckNodePort != 0 {
		s.healthPort, _ = s.port("health-check node port", spec.HealthCheckNodePort)
	}
	return s
}

func proxied(s *corev1.Service) bool {
	_, foreign := s.Labels[proxyNameLabel]
	return !foreign && s.Spec.Type != corev1.ServiceTypeExternalName && s.Spec.ClusterIP != corev1.ClusterIPNone && s.Spec.ClusterIP != ""
}

func affinityOf(spec *corev1.ServiceSpec) time.Duration {
	if spec.SessionAffinity != corev1.ServiceAffinityClientIP {
		return 0
	}
	seconds := corev1.DefaultClientIPServiceAffinitySeconds
	if c := spec.SessionAffinityConfig; c != nil && c.ClientIP != nil && ptr.Deref(c.ClientIP.TimeoutSeconds, 0) > 0 {
		seconds = *c.ClientIP.TimeoutSeconds
	}
	return time.Duration(seconds) * time.Second
}

func (s *Service) readLoadBalancer(service *corev1.Service) {
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		// A balancer in Proxy mode must see the traffic itself.
		if ingress.IP != "" && ptr.Deref(ingress.IPMode, corev1.LoadBalancerIPModeVIP) == corev1.LoadBalancerIPModeVIP {
			s.ingress = append(s.ingress, s.addrs("ingress IP", ingress.IP)...)
		}
	}
	for _, text := range service.Spec.LoadBalancerSourceRanges {
		if prefix, err := netip.ParsePrefix(strings.TrimSpace(text)); err != nil || prefix.Addr().Is4In6() {
			s.misreadRange = true
			s.ignore("source range %q is not a CIDR", text)
		} else {
			s.sourceRanges = append(s.sourceRanges, prefix)
		}
	}
}

func (s *Service) readPort(service *corev1.Service, port corev1.ServicePort) {
	number, validPort := s.port("port", port.Port)
	protocol, validProtocol := s.protocol(port.Protocol)
	if !validPort || !validProtocol {
		return
	}
	p := servicePort{portKey: portKey{port.Name, protocol}, number: number}
	if port.NodePort != 0 {
		p.nodePort, _ = s.port("node port", port.NodePort)
	}
	if s.affinity > 0 {
		p.affinityGroup = digest(service.Namespace, service.Name, service.UID, number)
	}
	s.ports = append(s.ports, p)
}

// OfService joins a Service, which may be nil, with its slices, for a node in the zone.
func OfService(s *Service, slices []*Slice, zone string) Intent {
	if s == nil {
		return Intent{}
	}
	in := Intent{faults: s.faults}
	if s.healthPort != 0 {
		in.HealthCheck.Port = s.healthPort
		in.HealthCheck.Namespace, in.HealthCheck.Name, _ = strings.Cut(s.owner.Name, "/")
	}
	for _, clusterIP := range s.clusterIPs {
		groups := in.groupsOf(clusterIP.Is4(), slices)
		for _, port := range s.ports {
			s.publish(&in, clusterIP, port, groups, zone)
		}
		switch {
		case s.healthPort == 0:
		case clusterIP.Is4():
			in.HealthCheck.IPv4 = readyHere(groups)
		default:
			in.HealthCheck.IPv6 = readyHere(groups)
		}
	}
	return in
}

// sources leaves a family open for which there is no range, as kube-proxy does. A range that cannot be read may have been of either.
func (s *Service) sources(ipv4 bool) plan.Sources {
	var ranges []netip.Prefix
	for _, prefix := range s.sourceRanges {
		if prefix.Addr().Is4() == ipv4 {
			ranges = append(ranges, prefix)
		}
	}
	if len(ranges) == 0 && !s.misreadRange {
		return plan.Sources{}
	}
	return plan.Only(ranges...)
}

// publish claims all frontends that a port has in the family of clusterIP.
func (s *Service) publish(in *Intent, clusterIP netip.Addr, port servicePort, groups []group, zone string) {
	resting := idle(groups, port.portKey)
	claim := func(kind plan.Kind, addr netip.Addr, number uint16, entry plan.Entry) {
		if addr.Is4() == clusterIP.Is4() {
			in.claim(s.origin, kind, plan.Frontend{Addr: netip.AddrPortFrom(addr, number), Protocol: port.protocol}, entry)
			in.Claims[len(in.Claims)-1].Idle = resting
		}
	}
	cluster, local := pools(groups, port.portKey, zone)
	internal := plan.Entry{Inside: cluster, Outside: cluster, Affinity: plan.Affinity{Group: port.affinityGroup, Timeout: s.affinity}}
	external := internal
	if s.internalLocal {
		internal.Inside, internal.Outside = local, local
	}
	if s.externalLocal {
		external.Outside = local
	}
	claim(plan.ClusterIP, clusterIP, port.number, internal)
	if port.nodePort != 0 {
		claim(plan.NodePort, everywhere(clusterIP), port.nodePort, external)
	}
	for _, addr := range s.externalIPs {
		claim(plan.ExternalIP, addr, port.number, external)
	}
	external.Sources = s.sources(clusterIP.Is4())
	for _, addr := range s.ingress {
		claim(plan.LoadBalancer, addr, port.number, external)
	}
}
