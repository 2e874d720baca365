package objects

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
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

// proxyHealthPort is where kube-proxy, and what replaces it, reports its own health.
const proxyHealthPort = 10256

// allocation is what a Service's name stands for, also while the Service does not exist.
type allocation struct {
	number int
	// applied is a Service as the API stored it, with what that allocated.
	applied *corev1.Service
	// shares is the allocation whose addresses it has beside its own cluster IPs, or nil.
	shares *allocation
	// nodePorts is by the Service's port. Protocols share one, so that they can be confused.
	nodePorts map[uint16]uint16
	labels    map[string]string
	namespace string
}

func (a *allocation) addr(via timeline.Exposure, family timeline.Family) netip.Addr {
	switch via {
	case timeline.LoadBalancer:
		return network.LoadBalancers.Addr(FamilyIndex(family), cmp.Or(a.shares, a).number)
	case timeline.ExternalIP:
		return network.ExternalIPs.Addr(FamilyIndex(family), cmp.Or(a.shares, a).number)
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
	for _, p := range spec.Ports {
		if p.NodePort != 0 {
			a.nodePorts[p.Port] = p.NodePort
		}
	}
	a.shares = b.services[spec.SharesWith]
	a.labels, a.namespace, b.services[spec.Name] = spec.Labels, cmp.Or(spec.Namespace, timeline.Namespace), a
	return a
}

// Applied records a Service that was applied as a plain object.
func (b *Book) Applied(s *corev1.Service) {
	a := &allocation{applied: s, labels: s.Labels, namespace: s.Namespace}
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
	if spec.Type == timeline.ExternalName {
		s.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "elsewhere.test"}
		return s
	}
	if spec.NoNodePorts {
		s.Spec.AllocateLoadBalancerNodePorts = new(false)
	}
	s.Spec.PublishNotReadyAddresses = spec.PublishNotReady
	for _, family := range spec.Families {
		b.addFamily(s, spec, a, family)
	}
	s.Spec.ClusterIP = s.Spec.ClusterIPs[0]
	for _, p := range spec.Ports {
		port := corev1.ServicePort{Name: p.Name, Protocol: corev1.Protocol(p.Protocol), Port: int32(p.Port)}
		if spec.Type != timeline.ClusterIP && !spec.NoNodePorts {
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
		mode := corev1.LoadBalancerIPModeVIP
		if spec.ProxyMode {
			mode = corev1.LoadBalancerIPModeProxy
		}
		s.Status.LoadBalancer.Ingress = append(s.Status.LoadBalancer.Ingress,
			corev1.LoadBalancerIngress{IP: a.addr(timeline.LoadBalancer, family).String(), IPMode: &mode})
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
	case d.Via == timeline.HealthCheck && d.Service == "":
		return netip.AddrPortFrom(b.NodeAddr(d.Node, d.Address, d.Family), proxyHealthPort), nil
	case a == nil:
		return netip.AddrPort{}, fmt.Errorf("there is no Service named %q in the namespace %s", d.Service, timeline.Namespace)
	case a.applied != nil:
		return b.resolveApplied(a.applied, d)
	case d.Via == timeline.NodePort:
		return netip.AddrPortFrom(b.NodeAddr(d.Node, d.Address, d.Family), b.nodePort(a, d.Port)), nil
	case d.Via == timeline.HealthCheck:
		return netip.AddrPortFrom(b.NodeAddr(d.Node, d.Address, d.Family), b.nodePort(a, healthPort)), nil
	}
	return netip.AddrPortFrom(a.addr(d.Via, d.Family), d.Port), nil
}

func (b *Book) resolveApplied(s *corev1.Service, d timeline.Destination) (netip.AddrPort, error) {
	var addrs []string
	port := int32(d.Port)
	switch d.Via {
	case timeline.ClusterIP:
		addrs = s.Spec.ClusterIPs
	case timeline.ExternalIP:
		addrs = s.Spec.ExternalIPs
	case timeline.LoadBalancer:
		for _, ingress := range s.Status.LoadBalancer.Ingress {
			addrs = append(addrs, ingress.IP)
		}
	default:
		addrs, port = []string{b.NodeAddr(d.Node, d.Address, d.Family).String()}, 0
		if d.Via == timeline.HealthCheck {
			port = s.Spec.HealthCheckNodePort
		} else if i := slices.IndexFunc(s.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == int32(d.Port) }); i >= 0 {
			port = s.Spec.Ports[i].NodePort
		}
	}
	for _, text := range addrs {
		if addr, err := netip.ParseAddr(text); err == nil && port != 0 && addr.Is6() == (d.Family == timeline.IPv6) {
			return netip.AddrPortFrom(addr, uint16(port)), nil
		}
	}
	return netip.AddrPort{}, fmt.Errorf("the applied Service %s has no %s in %s for port %d", d.Service, d.Via, d.Family, d.Port)
}

var serviceVariable = regexp.MustCompile(`\$\((([a-z0-9-]+)\.(ClusterIP|LoadBalancer|ExternalIP)\.(IPv4|IPv6))\)`)

// nameAddresses adds each $(SERVICE.ClusterIP.IPv4), and its like for the other addresses, that the object refers to.
func (b *Book) nameAddresses(object string, variables map[string]string) error {
	for _, match := range serviceVariable.FindAllStringSubmatch(object, -1) {
		addr, err := b.Resolve(timeline.Destination{Service: match[2], Via: timeline.Exposure(match[3]), Family: timeline.Family(match[4]), Port: 1})
		if err != nil {
			return err
		}
		variables[match[1]] = addr.Addr().String()
	}
	return nil
}
