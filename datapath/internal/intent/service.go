package intent

import (
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// proxyNameLabel hands a Service to some other proxy.
const proxyNameLabel = "service.kubernetes.io/service-proxy-name"

// OfService reads a Service, which may be nil, and its slices.
func OfService(node string, service *corev1.Service, slices []*discoveryv1.EndpointSlice) Intent {
	if service == nil || !proxied(service) {
		return Intent{}
	}
	r := serviceReader{service: service}
	spec := &service.Spec
	clusterIPs := spec.ClusterIPs
	if len(clusterIPs) == 0 {
		clusterIPs = []string{spec.ClusterIP}
	}
	r.externalIPs = r.addrs("external IP", spec.ExternalIPs...)
	if spec.Type == corev1.ServiceTypeLoadBalancer {
		r.readLoadBalancer()
	}
	for _, clusterIP := range r.addrs("cluster IP", clusterIPs...) {
		groups := r.readSlices(node, clusterIP.Is4(), slices)
		for _, port := range spec.Ports {
			r.readPort(clusterIP, port, groups)
		}
		if clusterIP.Is4() {
			r.HealthCheck.IPv4 = readyHere(groups)
		} else {
			r.HealthCheck.IPv6 = readyHere(groups)
		}
	}
	if spec.HealthCheckNodePort != 0 {
		r.HealthCheck.Namespace, r.HealthCheck.Name = service.Namespace, service.Name
		r.HealthCheck.Port, _ = r.port("health-check node port", spec.HealthCheckNodePort)
	}
	return r.Intent
}

func proxied(s *corev1.Service) bool {
	_, foreign := s.Labels[proxyNameLabel]
	return !foreign && s.Spec.Type != corev1.ServiceTypeExternalName && s.Spec.ClusterIP != corev1.ClusterIPNone && s.Spec.ClusterIP != ""
}

type serviceReader struct {
	Intent
	service              *corev1.Service
	externalIPs, ingress []netip.Addr
	sourceRanges         []netip.Prefix
}

func (r *serviceReader) readLoadBalancer() {
	for _, ingress := range r.service.Status.LoadBalancer.Ingress {
		// A balancer in Proxy mode must see the traffic itself.
		if ingress.IP != "" && ptr.Deref(ingress.IPMode, corev1.LoadBalancerIPModeVIP) == corev1.LoadBalancerIPModeVIP {
			r.ingress = append(r.ingress, r.addrs("ingress IP", ingress.IP)...)
		}
	}
	for _, text := range r.service.Spec.LoadBalancerSourceRanges {
		if prefix, err := netip.ParsePrefix(strings.TrimSpace(text)); err != nil || prefix.Addr().Is4In6() {
			r.ignore("source range %q is not a CIDR", text)
		} else {
			r.sourceRanges = append(r.sourceRanges, prefix)
		}
	}
}

// sources stay restricted even if no range is of the family, or none is valid.
func (r *serviceReader) sources(ipv4 bool) plan.Sources {
	if len(r.service.Spec.LoadBalancerSourceRanges) == 0 {
		return plan.Sources{}
	}
	var ranges []netip.Prefix
	for _, prefix := range r.sourceRanges {
		if prefix.Addr().Is4() == ipv4 {
			ranges = append(ranges, prefix)
		}
	}
	return plan.Only(ranges...)
}

func (r *serviceReader) affinity(port uint16) plan.Affinity {
	spec := &r.service.Spec
	if spec.SessionAffinity != corev1.ServiceAffinityClientIP {
		return plan.Affinity{}
	}
	seconds := corev1.DefaultClientIPServiceAffinitySeconds
	if c := spec.SessionAffinityConfig; c != nil && c.ClientIP != nil && ptr.Deref(c.ClientIP.TimeoutSeconds, 0) > 0 {
		seconds = *c.ClientIP.TimeoutSeconds
	}
	return plan.Affinity{Group: digest(r.service.Namespace, r.service.Name, r.service.UID, port), Timeout: time.Duration(seconds) * time.Second}
}

func (r *serviceReader) readPort(clusterIP netip.Addr, port corev1.ServicePort, groups []group) {
	number, validPort := r.port("port", port.Port)
	protocol, validProtocol := r.protocol(port.Protocol)
	if !validPort || !validProtocol {
		return
	}
	resting := idle(groups, portKey{port.Name, protocol})
	publish := func(kind plan.Kind, addr netip.Addr, number uint16, entry plan.Entry) {
		if addr.Is4() == clusterIP.Is4() {
			r.claim(&r.service.ObjectMeta, kind, plan.Frontend{Addr: netip.AddrPortFrom(addr, number), Protocol: protocol}, entry)
			r.Claims[len(r.Claims)-1].Idle = resting
		}
	}
	cluster, local := pools(groups, portKey{port.Name, protocol})
	internal := plan.Entry{Inside: cluster, Outside: cluster, Affinity: r.affinity(number)}
	external := internal
	if ptr.Deref(r.service.Spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal {
		internal.Inside, internal.Outside = local, local
	}
	if r.service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		external.Outside = local
	}
	publish(plan.ClusterIP, clusterIP, number, internal)
	if port.NodePort != 0 {
		if nodePort, ok := r.port("node port", port.NodePort); ok {
			publish(plan.NodePort, everywhere(clusterIP), nodePort, external)
		}
	}
	for _, addr := range r.externalIPs {
		publish(plan.ExternalIP, addr, number, external)
	}
	external.Sources = r.sources(clusterIP.Is4())
	for _, addr := range r.ingress {
		publish(plan.LoadBalancer, addr, number, external)
	}
}
