package service

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/scenarios/timeline"
)

// proxyNameLabel hands a Service to another proxy than the cluster's own.
const proxyNameLabel = "service.kubernetes.io/service-proxy-name"

// servicePorts reads every version of every Service that publishes the flow's address.
func (q *Query) servicePorts() []reading {
	var readings []reading
	for _, all := range oracle.Versions(&q.Window, q.Services, func(s *corev1.Service) bool { return q.portOf(s) != nil }) {
		for _, s := range all {
			if s == nil {
				readings = append(readings, unpublished())
			} else {
				readings = append(readings, q.readService(s)...)
			}
		}
	}
	return readings
}

// portOf returns the port by which the Service publishes the flow's address, or nil.
func (q *Query) portOf(s *corev1.Service) *corev1.ServicePort {
	_, foreign := s.Labels[proxyNameLabel]
	if foreign || !q.inFamilyOf(s) && q.To.Via != timeline.HealthCheck || s.Spec.ClusterIP == corev1.ClusterIPNone {
		return nil
	}
	number := int32(q.Addr.Port())
	for i, p := range s.Spec.Ports {
		var published bool
		switch q.To.Via {
		case timeline.ClusterIP:
			published = p.Port == number && slices.ContainsFunc(s.Spec.ClusterIPs, q.IsAddr)
		case timeline.ExternalIP:
			published = p.Port == number && slices.ContainsFunc(s.Spec.ExternalIPs, q.IsAddr)
		case timeline.LoadBalancer:
			published = p.Port == number && slices.ContainsFunc(s.Status.LoadBalancer.Ingress, q.isVIP)
		case timeline.NodePort:
			published = p.NodePort == number
		default:
			if s.Spec.HealthCheckNodePort == number {
				return &s.Spec.Ports[i]
			}
		}
		if published && string(p.Protocol) == string(q.To.Protocol) {
			return &s.Spec.Ports[i]
		}
	}
	return nil
}

// isVIP reports whether the ingress is the flow's address, and one that nodes serve.
func (q *Query) isVIP(in corev1.LoadBalancerIngress) bool {
	proxied := q.IsAddr(in.IP) && oracle.ValueOr(in.IPMode, corev1.LoadBalancerIPModeVIP) == corev1.LoadBalancerIPModeProxy
	q.proxied = q.proxied || proxied
	return q.IsAddr(in.IP) && !proxied
}

func (q *Query) inFamilyOf(s *corev1.Service) bool {
	return slices.Contains(s.Spec.IPFamilies, corev1.IPFamily(q.To.Family))
}

// readOtherFamily reads a health check in a family that the Service lacks. Kubernetes gives that port no
// family, so it may be closed, say 503, or speak for the Service's own, as kube-proxy's wildcard socket does.
func (q *Query) readOtherFamily(s *corev1.Service) []reading {
	readings := []reading{unpublished()}
	for _, family := range s.Spec.IPFamilies {
		readings = append(readings, reading{declared: true, Backends: q.BackendsIn(family, s, q.portOf(s), true)})
	}
	return readings
}

func (q *Query) readService(s *corev1.Service) []reading {
	if !q.inFamilyOf(s) {
		return q.readOtherFamily(s)
	}
	inCluster := q.Host.Kind != history.Outside
	externalLocal := s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
	base := reading{declared: true, affinity: affinityOf(s)}
	scopes := []bool{false}
	switch via := q.To.Via; {
	case via == timeline.ClusterIP:
		policy := s.Spec.InternalTrafficPolicy
		scopes[0] = policy != nil && *policy == corev1.ServiceInternalTrafficPolicyLocal
		base.keepsSource = q.Host.Kind == history.Pod && q.Has(timeline.FeaturePodSource)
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
	// Kubernetes gives this label to what belongs to headless Services, so that a proxy need not even watch it.
	if _, marked := s.Labels[corev1.IsHeadlessService]; marked {
		readings = append(readings, unpublished())
	}
	for _, local := range scopes {
		r := base
		r.local, r.Backends = local, q.backendsOf(s, q.portOf(s), local)
		if outside := q.outsideRanges(s); q.To.Via == timeline.LoadBalancer && outside.May {
			if inCluster || !outside.Must { // source ranges are promised against outside clients only
				readings = append(readings, r)
			}
			r.forbidden = true
		}
		readings = append(readings, r)
	}
	return readings
}

// outsideRanges reports whether source ranges may shut the client out, and whether they must. Where all are
// of the other family, Kubernetes does not say; kube-proxy leaves the family open.
func (q *Query) outsideRanges(s *corev1.Service) (outside oracle.Certainty) {
	for _, text := range s.Spec.LoadBalancerSourceRanges {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err == nil && prefix.Contains(q.Client) {
			return oracle.Certainty{}
		}
		if err != nil || prefix.Addr().Is4() == q.Client.Is4() {
			outside = oracle.Certain()
		}
		outside.May = outside.May || !q.Has(timeline.FeatureRangesByFamily)
	}
	return outside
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
func (q *Query) hostPorts() []reading {
	var readings []reading
	for _, all := range oracle.Versions(&q.Window, q.Pods, func(p *corev1.Pod) bool { return q.hostPortOf(p).IsValid() }) {
		for _, pod := range all {
			r := unpublished()
			if pod != nil {
				only := oracle.Set{q.hostPortOf(pod): true}
				r = reading{declared: true, Backends: Backends{Candidates: only, Eligible: only, Serving: only, Listed: only, AlwaysUsable: true}}
			}
			readings = append(readings, r)
		}
	}
	return readings
}

// hostPortOf returns where the pod listens for the flow's address, if it publishes that.
func (q *Query) hostPortOf(pod *corev1.Pod) netip.AddrPort {
	if pod.Spec.NodeName != q.To.Node {
		return netip.AddrPort{}
	}
	for _, container := range pod.Spec.Containers {
		for _, p := range container.Ports {
			if p.HostPort != int32(q.Addr.Port()) || string(cmp.Or(p.Protocol, corev1.ProtocolTCP)) != string(q.To.Protocol) ||
				p.HostIP != "" && !q.IsAddr(p.HostIP) {
				continue
			}
			for _, ip := range pod.Status.PodIPs {
				if addr, err := netip.ParseAddr(ip.IP); err == nil && addr.Is4() == q.Addr.Addr().Is4() {
					return netip.AddrPortFrom(addr, uint16(p.ContainerPort))
				}
			}
		}
	}
	return netip.AddrPort{}
}

// direct reads a pod's own address.
func (q *Query) direct() reading {
	only := oracle.Set{q.Addr: true}
	return reading{
		declared: true, keepsSource: q.Host.Kind == history.Pod,
		Backends: Backends{Candidates: only, Eligible: only, Serving: only, Listed: only, AlwaysUsable: true},
	}
}
