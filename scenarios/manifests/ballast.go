package manifests

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	// mostNodePorts leaves some of Kubernetes' range to the Services that are probed.
	mostNodePorts = 2400
	// mostEndpoints is what Kubernetes' controller puts into one slice.
	mostEndpoints = 100
	// Every pod listens on each target port of a timeline, so the ballast has only a few.
	ballastTargetPort = 8000
)

// Ballast returns the testable Services, up to a number, as objects that only take up room in a proxy. They keep
// their ports, policies and number of endpoints, and get addresses that no host has. Without dualStack they have only IPv4.
func (s *Survey) Ballast(most int, dualStack bool) (objects []json.RawMessage, services int) {
	var b ballast
	services = min(len(s.testable), most)
	for i := range services {
		shape := s.testable[i*len(s.testable)/services]
		families := shape.families
		if !dualStack {
			families = []timeline.Family{timeline.IPv4}
		}
		b.add(shape, metav1.ObjectMeta{Namespace: "loaded", Name: fmt.Sprint("service-", i)}, families)
	}
	return b.objects, services
}

type ballast struct {
	objects              []json.RawMessage
	addresses, nodePorts int
}

func (b *ballast) put(object any) {
	text, _ := json.Marshal(object) // the API's own types
	b.objects = append(b.objects, text)
}

// address is the next of 10.0.0.0/8 or fd00::/8, which the testbed does not use.
func (b *ballast) address(family timeline.Family) netip.Addr {
	b.addresses++
	raw := [16]byte{0xfd}
	binary.BigEndian.PutUint32(raw[12:], 10<<24+uint32(b.addresses))
	if family == timeline.IPv4 {
		return netip.AddrFrom4([4]byte(raw[12:]))
	}
	return netip.AddrFrom16(raw)
}

func (b *ballast) add(s *shape, meta metav1.ObjectMeta, families []timeline.Family) {
	service := corev1.Service{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: meta}
	spec := &service.Spec
	if spec.Type = corev1.ServiceTypeClusterIP; s.exposure != timeline.ClusterIP && b.nodePorts+len(s.ports) < mostNodePorts {
		spec.Type, b.nodePorts = corev1.ServiceType(s.exposure), b.nodePorts+len(s.ports)
	}
	balanced := spec.Type == corev1.ServiceTypeLoadBalancer
	if s.externalLocal && (spec.Type != corev1.ServiceTypeClusterIP || len(s.externalFamilies) > 0) {
		spec.ExternalTrafficPolicy, b.nodePorts = corev1.ServiceExternalTrafficPolicyLocal, b.nodePorts+1
	}
	if s.internalLocal {
		spec.InternalTrafficPolicy = new(corev1.ServiceInternalTrafficPolicyLocal)
	}
	if s.affinity > 0 {
		spec.SessionAffinity = corev1.ServiceAffinityClientIP
	}
	if len(families) > 1 {
		spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
	}
	var ports []discoveryv1.EndpointPort
	for _, p := range s.ports {
		spec.Ports = append(spec.Ports, corev1.ServicePort{Name: p.Name, Protocol: corev1.Protocol(p.Protocol), Port: int32(p.Port.Port)})
		ports = append(ports, discoveryv1.EndpointPort{Name: &p.Name, Protocol: new(corev1.Protocol(p.Protocol)), Port: new(int32(ballastTargetPort))})
	}
	for _, family := range families {
		spec.IPFamilies = append(spec.IPFamilies, corev1.IPFamily(family))
		if slices.Contains(s.externalFamilies, family) || len(s.externalFamilies) > 0 && len(families) == 1 {
			spec.ExternalIPs = append(spec.ExternalIPs, b.address(family).String())
		}
		if balanced {
			service.Status.LoadBalancer.Ingress = append(service.Status.LoadBalancer.Ingress, corev1.LoadBalancerIngress{IP: b.address(family).String()})
		}
		if addr := b.address(family); balanced && s.restricted {
			spec.LoadBalancerSourceRanges = append(spec.LoadBalancerSourceRanges, netip.PrefixFrom(addr, addr.BitLen()).String())
		}
	}
	b.put(service)
	for _, family := range families {
		b.addSlice(meta, family, ports, s.readyEndpoints())
	}
}

func (b *ballast) addSlice(service metav1.ObjectMeta, family timeline.Family, ports []discoveryv1.EndpointPort, endpoints int) {
	slice := discoveryv1.EndpointSlice{
		TypeMeta: metav1.TypeMeta{APIVersion: discoveryGroup + "/v1", Kind: "EndpointSlice"}, AddressType: discoveryv1.AddressType(family), Ports: ports,
		ObjectMeta: metav1.ObjectMeta{
			Namespace: service.Namespace, Name: service.Name + "-" + strings.ToLower(string(family)), Labels: map[string]string{serviceNameLabel: service.Name},
		},
	}
	for range min(endpoints, mostEndpoints) {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{b.address(family).String()}, NodeName: new("elsewhere")})
	}
	b.put(slice)
}

// readyEndpoints counts those that the manifests list, or else is the usual few.
func (s *shape) readyEndpoints() (count int) {
	for _, g := range s.groups {
		count = max(count, g.count(timeline.Ready))
	}
	return cmp.Or(count, minReady)
}
