package expect

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// proxyNameLabel hands a Service to another proxy than the cluster's own.
const proxyNameLabel = "service.kubernetes.io/service-proxy-name"

// servicePorts reads every version of every Service that publishes the flow's address.
func (d *derivation) servicePorts() []reading {
	var readings []reading
	for _, all := range versions(d, d.services, func(s *corev1.Service) bool { return d.portOf(s) != nil }) {
		for _, s := range all {
			if s == nil {
				readings = append(readings, unpublished())
			} else {
				readings = append(readings, d.readService(s)...)
			}
		}
	}
	return readings
}

// portOf returns the port by which the Service publishes the flow's address, or nil.
func (d *derivation) portOf(s *corev1.Service) *corev1.ServicePort {
	_, foreign := s.Labels[proxyNameLabel]
	if foreign || !d.inFamilyOf(s) && d.to.Via != timeline.HealthCheck || s.Spec.ClusterIP == corev1.ClusterIPNone {
		return nil
	}
	number := int32(d.addr.Port())
	for i, p := range s.Spec.Ports {
		var published bool
		switch d.to.Via {
		case timeline.ClusterIP:
			published = p.Port == number && slices.ContainsFunc(s.Spec.ClusterIPs, d.isAddr)
		case timeline.ExternalIP:
			published = p.Port == number && slices.ContainsFunc(s.Spec.ExternalIPs, d.isAddr)
		case timeline.LoadBalancer:
			published = p.Port == number && slices.ContainsFunc(s.Status.LoadBalancer.Ingress, func(in corev1.LoadBalancerIngress) bool { return d.isAddr(in.IP) })
		case timeline.NodePort:
			published = p.NodePort == number
		default:
			if s.Spec.HealthCheckNodePort == number {
				return &s.Spec.Ports[i]
			}
		}
		if published && string(p.Protocol) == string(d.to.Protocol) {
			return &s.Spec.Ports[i]
		}
	}
	return nil
}

func (d *derivation) inFamilyOf(s *corev1.Service) bool {
	return slices.Contains(s.Spec.IPFamilies, corev1.IPFamily(d.to.Family))
}

// readOtherFamily reads a health check in a family that the Service lacks. Kubernetes gives that port no
// family, so it may be closed, say 503, or speak for the Service's own, as kube-proxy's wildcard socket does.
func (d *derivation) readOtherFamily(s *corev1.Service) []reading {
	readings := []reading{unpublished()}
	for _, family := range s.Spec.IPFamilies {
		readings = append(readings, reading{declared: true, backends: d.backendsIn(family, s, d.portOf(s), true)})
	}
	return readings
}

func (d *derivation) readService(s *corev1.Service) []reading {
	if !d.inFamilyOf(s) {
		return d.readOtherFamily(s)
	}
	inCluster := d.host.Kind != history.Outside
	externalLocal := s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
	base := reading{declared: true, affinity: affinityOf(s)}
	scopes := []bool{false}
	switch via := d.to.Via; {
	case via == timeline.ClusterIP:
		policy := s.Spec.InternalTrafficPolicy
		scopes[0] = policy != nil && *policy == corev1.ServiceInternalTrafficPolicyLocal
		base.keepsSource = d.host.Kind == history.Pod && d.has(timeline.FeaturePodSource)
	case via == timeline.HealthCheck:
		scopes[0] = true
	case externalLocal && !inCluster:
		scopes[0], base.keepsSource = true, true
	case externalLocal && via == timeline.NodePort:
		// Kubernetes gives the cluster's own clients Cluster semantics on load balancer
		// addresses and external IPs, but on a node port they "may" meet the policy.
		scopes = append(scopes, true)
	}
	var readings []reading
	for _, local := range scopes {
		r := base
		r.local, r.backends = local, d.backendsOf(s, d.portOf(s), local)
		if d.to.Via == timeline.LoadBalancer && d.outsideRanges(s) {
			if inCluster { // source ranges are promised against outside clients only
				readings = append(readings, r)
			}
			r.forbidden = true
		}
		readings = append(readings, r)
	}
	return readings
}

func (d *derivation) outsideRanges(s *corev1.Service) bool {
	ranges := s.Spec.LoadBalancerSourceRanges
	return len(ranges) > 0 && !slices.ContainsFunc(ranges, func(text string) bool {
		prefix, err := netip.ParsePrefix(text)
		return err == nil && prefix.Contains(d.client)
	})
}

func affinityOf(s *corev1.Service) timeline.Duration {
	if s.Spec.SessionAffinity != corev1.ServiceAffinityClientIP {
		return 0
	}
	seconds := corev1.DefaultClientIPServiceAffinitySeconds
	if c := s.Spec.SessionAffinityConfig; c != nil && c.ClientIP != nil && c.ClientIP.TimeoutSeconds != nil {
		seconds = *c.ClientIP.TimeoutSeconds
	}
	return timeline.Duration(time.Duration(seconds) * time.Second)
}

// hostPorts reads every version of every pod that publishes the flow's address on its node.
func (d *derivation) hostPorts() []reading {
	var readings []reading
	for _, all := range versions(d, d.pods, func(p *corev1.Pod) bool { return d.hostPortOf(p).IsValid() }) {
		for _, pod := range all {
			r := unpublished()
			if pod != nil {
				only := Set{d.hostPortOf(pod): true}
				r = reading{declared: true, backends: backends{candidates: only, eligible: only, serving: only, listed: only, alwaysUsable: true}}
			}
			readings = append(readings, r)
		}
	}
	return readings
}

// hostPortOf returns where the pod listens for the flow's address, if it publishes that.
func (d *derivation) hostPortOf(pod *corev1.Pod) netip.AddrPort {
	if pod.Spec.NodeName != d.to.Node {
		return netip.AddrPort{}
	}
	for _, container := range pod.Spec.Containers {
		for _, p := range container.Ports {
			if p.HostPort != int32(d.addr.Port()) || string(cmp.Or(p.Protocol, corev1.ProtocolTCP)) != string(d.to.Protocol) ||
				p.HostIP != "" && !d.isAddr(p.HostIP) {
				continue
			}
			for _, ip := range pod.Status.PodIPs {
				if addr, err := netip.ParseAddr(ip.IP); err == nil && addr.Is4() == d.addr.Addr().Is4() {
					return netip.AddrPortFrom(addr, uint16(p.ContainerPort))
				}
			}
		}
	}
	return netip.AddrPort{}
}
