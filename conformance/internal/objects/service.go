package objects

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/network"
)

// The book allocates from the top, and leaves the bottom to the API, for Services that a scenario applies.
const (
	lastClusterIP = 16000
	lastNodePort  = 32700
	healthPort    = 0
)

// allocation is what a Service's name stands for, also while the Service does not exist.
type allocation struct {
	number int
	// applied has the cluster IPs of a Service that the API allocated.
	applied []netip.Addr
	// nodePorts is by the Service's port. Protocols share one, so that they can be confused.
	nodePorts map[uint16]uint16
	labels    map[string]string
	namespace string
}

func (a *allocation) addr(via timeline.Exposure, family timeline.Family) netip.Addr {
	switch via {
	case timeline.LoadBalancer:
		return network.LoadBalancers.Addr(FamilyIndex(family), a.number)
	case timeline.ExternalIP:
		return network.ExternalIPs.Addr(FamilyIndex(family), a.number)
	default:
		return network.ClusterIPs.Addr(FamilyIndex(family), lastClusterIP-a.number)
	}
}

func (b *Book) nodePort(a *allocation, port uint16) uint16 {
	if a.nodePorts[port] == 0 {
		a.nodePorts[port] = uint16(lastNodePort - b.nodePorts)
		b.nodePorts++
	}
	return a.nodePorts[port]
}

func (b *Book) allocate(spec timeline.Service) *allocation {
	a := b.services[spec.Name]
	if a == nil || a.applied != nil {
		a = b.services[spec.AddressOf]
	}
	if a == nil || a.applied != nil {
		b.allocated++
		a = &allocation{number: b.allocated, nodePorts: map[uint16]uint16{}}
	}
	a.labels, a.namespace, b.services[spec.Name] = spec.Labels, cmp.Or(spec.Namespace, timeline.Namespace), a
	return a
}

// Applied records the cluster IPs of a Service that was applied as a plain object.
func (b *Book) Applied(s *corev1.Service) {
	a := &allocation{applied: []netip.Addr{}, labels: s.Labels, namespace: s.Namespace}
	for _, text := range s.Spec.ClusterIPs {
		if addr, err := netip.ParseAddr(text); err == nil {
			a.applied = append(a.applied, addr)
		}
	}
	if old := b.services[s.Name]; s.Namespace == timeline.Namespace && (old == nil || old.applied != nil) {
		b.services[s.Name] = a
	}
}

// Service returns a Service, with the status that a load balancer's controller would give it.
func (b *Book) Service(spec timeline.Service) *corev1.Service {
	a := b.allocate(spec)
	s := &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Name: spec.Name, Namespace: a.namespace, Labels: spec.Labels, Annotations: annotations(spec)},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceType(spec.Type), SessionAffinity: corev1.ServiceAffinityNone,
			IPFamilyPolicy:        new(corev1.IPFamilyPolicySingleStack),
			InternalTrafficPolicy: new(corev1.ServiceInternalTrafficPolicyCluster),
		},
	}
	for _, family := range spec.Families {
		b.addFamily(s, spec, a, family)
	}
	s.Spec.ClusterIP = s.Spec.ClusterIPs[0]
	for _, p := range spec.Ports {
		port := corev1.ServicePort{Name: p.Name, Protocol: corev1.Protocol(p.Protocol), Port: int32(p.Port)}
		if spec.Type != timeline.ClusterIP {
			port.NodePort = int32(b.nodePort(a, p.Port))
		}
		s.Spec.Ports = append(s.Spec.Ports, port)
	}
	if spec.Distribution != "" {
		s.Spec.TrafficDistribution = new(string(spec.Distribution))
	}
	if spec.InternalLocal {
		*s.Spec.InternalTrafficPolicy = corev1.ServiceInternalTrafficPolicyLocal
	}
	if spec.ExternalLocal {
		s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	}
	if spec.ExternalLocal && spec.Type == timeline.LoadBalancer {
		s.Spec.HealthCheckNodePort = int32(b.nodePort(a, healthPort))
	}
	if spec.Affinity > 0 {
		s.Spec.SessionAffinity = corev1.ServiceAffinityClientIP
		seconds := int32(time.Duration(spec.Affinity) / time.Second)
		s.Spec.SessionAffinityConfig = &corev1.SessionAffinityConfig{ClientIP: &corev1.ClientIPConfig{TimeoutSeconds: &seconds}}
	}
	return s
}

func (b *Book) addFamily(s *corev1.Service, spec timeline.Service, a *allocation, family timeline.Family) {
	if s.Spec.IPFamilies = append(s.Spec.IPFamilies, corev1.IPFamily(family)); len(s.Spec.IPFamilies) > 1 {
		*s.Spec.IPFamilyPolicy = corev1.IPFamilyPolicyRequireDualStack
	}
	s.Spec.ClusterIPs = append(s.Spec.ClusterIPs, a.addr(timeline.ClusterIP, family).String())
	if spec.ExternalIP {
		s.Spec.ExternalIPs = append(s.Spec.ExternalIPs, a.addr(timeline.ExternalIP, family).String())
	}
	if spec.Type == timeline.LoadBalancer {
		s.Status.LoadBalancer.Ingress = append(s.Status.LoadBalancer.Ingress,
			corev1.LoadBalancerIngress{IP: a.addr(timeline.LoadBalancer, family).String(), IPMode: new(corev1.LoadBalancerIPModeVIP)})
	}
	if cmp.Or(spec.RangeFamily, family) != family {
		return
	}
	for _, name := range spec.SourceRanges {
		addr := b.hosts[name].Addrs[FamilyIndex(family)]
		s.Spec.LoadBalancerSourceRanges = append(s.Spec.LoadBalancerSourceRanges, netip.PrefixFrom(addr, addr.BitLen()).String())
	}
}

// Resolve returns the address and port that a destination names.
func (b *Book) Resolve(d timeline.Destination) (netip.AddrPort, error) {
	a := b.services[d.Service]
	switch {
	case d.Via == timeline.OnHost:
		return netip.AddrPortFrom(b.NodeAddr(d.Node, d.Address, d.Family), d.Port), nil
	case d.Via == timeline.Direct:
		return netip.AddrPortFrom(b.hosts[d.Pod].Addrs[FamilyIndex(d.Family)], d.Port), nil
	case d.Via == timeline.Gateway:
		addr, err := b.address(d.Service, d.Family)
		return netip.AddrPortFrom(addr, d.Port), err
	case a == nil:
		return netip.AddrPort{}, fmt.Errorf("there is no Service named %q in the namespace %s", d.Service, timeline.Namespace)
	case a.applied != nil:
		for _, addr := range a.applied {
			if d.Via == timeline.ClusterIP && addr.Is6() == (d.Family == timeline.IPv6) {
				return netip.AddrPortFrom(addr, d.Port), nil
			}
		}
		return netip.AddrPort{}, fmt.Errorf("the applied Service %s is reached by its cluster IPs only, which are %v", d.Service, a.applied)
	case d.Via == timeline.NodePort:
		return netip.AddrPortFrom(b.NodeAddr(d.Node, d.Address, d.Family), b.nodePort(a, d.Port)), nil
	case d.Via == timeline.HealthCheck:
		return netip.AddrPortFrom(b.NodeAddr(d.Node, d.Address, d.Family), b.nodePort(a, healthPort)), nil
	}
	return netip.AddrPortFrom(a.addr(d.Via, d.Family), d.Port), nil
}
