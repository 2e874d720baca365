package gateway

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/controlplane/internal/typed"
	"github.com/throughline/throughline/controlplane/members"
	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/internal/shares"
)

const (
	managerName  = "gateway." + members.Group
	serviceInfix = "-gateway-"
	// proxyShare is the share of the slices that list the HTTP proxy.
	proxyShare = "HTTP proxy"
)

var unfitForService = regexp.MustCompile(`^[^a-z]+|[^a-z0-9-]`)

func digest(parts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, parts...)))[:10]
}

// serviceName fits a Service whatever the Gateway's name is.
func serviceName(gateway typed.Name) typed.Name {
	const room = 63 - len(serviceInfix) - 10
	stem := unfitForService.ReplaceAllString(gateway.Name, "")
	name := stem[:min(len(stem), room)] + serviceInfix + digest(gateway.Name)
	return typed.Name{Namespace: gateway.Namespace, Name: strings.TrimPrefix(name, "-")}
}

func isDerived(service string) bool { return strings.Contains("-"+service, serviceInfix) }

// serviceOf returns the Service that publishes the Gateway, or nil.
func (p *Planner) serviceOf(gateway typed.Name) *corev1.Service {
	if service := p.services[serviceName(gateway)]; service != nil {
		if owner, ours := typed.OwnerOf(service, gateways); ours && owner == gateway {
			return service
		}
	}
	return nil
}

// frontend is a port of the Gateway's Service. HTTP listeners may share one.
type frontend struct {
	protocol corev1.Protocol
	port     gatewayv1.PortNumber
}

func (l *listener) frontend() frontend {
	if l.Protocol == gatewayv1.UDPProtocolType {
		return frontend{corev1.ProtocolUDP, l.Port}
	}
	return frontend{corev1.ProtocolTCP, l.Port}
}

func (f frontend) String() string {
	return fmt.Sprintf("%s-%d", strings.ToLower(string(f.protocol)), f.port)
}

func (p *Planner) withdraw(gateway typed.Name) (writes []reconcile.Write) {
	if service := p.serviceOf(gateway); service != nil {
		writes = append(writes, typed.Write(reconcile.Delete, reconcile.Services, service))
	}
	return append(writes, p.prune(gateway, nil)...)
}

func (p *Planner) prune(gateway typed.Name, wanted map[typed.Name]*discoveryv1.EndpointSlice) (writes []reconcile.Write) {
	for _, name := range byUse(typed.Sorted(p.published[gateway]), p.slices) {
		if wanted[name] == nil {
			writes = append(writes, typed.Write(reconcile.Delete, reconcile.EndpointSlices, p.slices[name]))
		}
	}
	return writes
}

// byUse sorts slices by their best endpoints, the worst first. A share must not be left with only its useless slices.
func byUse(names []typed.Name, all map[typed.Name]*discoveryv1.EndpointSlice) []typed.Name {
	best := map[typed.Name]int{}
	for _, name := range names {
		for _, e := range all[name].Endpoints {
			_, rank := usable(e)
			best[name] = max(best[name], rank)
		}
	}
	slices.SortStableFunc(names, func(a, b typed.Name) int { return best[a] - best[b] })
	return names
}

// publish adds slices before it deletes any, so that no backend in use goes missing between two writes. The Service
// comes last, so that one which the API refuses cannot keep a revoked backend in use.
func (p *Planner) publish(d *draft) (writes []reconcile.Write) {
	gateway := typed.NameOf(d)
	frontends, wanted := map[frontend]bool{}, map[typed.Name]*discoveryv1.EndpointSlice{}
	for _, l := range d.served() {
		frontends[l.frontend()] = true
		for _, family := range d.families {
			for _, slice := range p.slicesFor(d, l, discoveryv1.AddressType(family)) {
				wanted[typed.NameOf(slice)] = slice
			}
		}
	}
	for _, name := range slices.Backward(byUse(typed.Sorted(wanted), wanted)) {
		writes = append(writes, typed.WriteSlice(p.slices[name], wanted[name])...)
	}
	writes = append(writes, p.prune(gateway, wanted)...)
	return append(writes, writeService(d, p.serviceOf(gateway), typed.Sorted(frontends))...)
}

func writeService(d *draft, have *corev1.Service, frontends []frontend) (writes []reconcile.Write) {
	// A Service cannot give up its first family.
	if have != nil && len(have.Spec.IPFamilies) > 0 && !slices.Contains(d.families, have.Spec.IPFamilies[0]) {
		have, writes = nil, append(writes, typed.Write(reconcile.Delete, reconcile.Services, have))
	}
	want, verb := have.DeepCopy(), reconcile.Update
	if have == nil {
		want, verb = &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: serviceName(typed.NameOf(d)).Name}}, reconcile.Create
	}
	want.Labels = typed.Overlay(want.Labels, map[string]string{"app.kubernetes.io/managed-by": managerName})
	want.OwnerReferences = typed.Owner(gateways, d)
	spec := &want.Spec
	spec.Selector, spec.Ports = nil, nil
	ingress := expose(want, d.addresses)
	for _, f := range frontends {
		spec.Ports = append(spec.Ports, corev1.ServicePort{Name: f.String(), Protocol: f.protocol, Port: f.port, TargetPort: intstr.FromInt32(f.port)})
	}
	if len(d.families) != len(spec.IPFamilies) {
		spec.IPFamilyPolicy, spec.ClusterIPs = new(corev1.IPFamilyPolicySingleStack), spec.ClusterIPs[:min(len(spec.ClusterIPs), 1)]
		spec.IPFamilies = spec.IPFamilies[:min(len(spec.IPFamilies), 1)]
		for _, family := range d.families {
			if !slices.Contains(spec.IPFamilies, family) {
				spec.IPFamilies = append(spec.IPFamilies, family)
			}
		}
		if len(spec.IPFamilies) > 1 {
			*spec.IPFamilyPolicy = corev1.IPFamilyPolicyRequireDualStack
		}
	}
	switch {
	case !equality.Semantic.DeepEqual(want, have):
		return append(writes, typed.Write(verb, reconcile.Services, want))
	case !equality.Semantic.DeepEqual(ingress, have.Status.LoadBalancer.Ingress):
		want.Status.LoadBalancer.Ingress = ingress
		return append(writes, typed.Write(reconcile.UpdateStatus, reconcile.Services, want))
	}
	return nil
}

// expose makes the Service a LoadBalancer of the controller's own class if the Gateway asks for addresses, and returns the status that it is to have.
func expose(s *corev1.Service, addresses []netip.Addr) (ingress []corev1.LoadBalancerIngress) {
	spec, wanted := &s.Spec, texts(addresses)
	// An address that is published as an external IP stays one until the status has it, so that it never goes unserved.
	spec.ExternalIPs = slices.DeleteFunc(spec.ExternalIPs, func(ip string) bool {
		return !slices.Contains(wanted, ip) || slices.ContainsFunc(s.Status.LoadBalancer.Ingress, func(in corev1.LoadBalancerIngress) bool { return in.IP == ip })
	})
	if len(wanted) == 0 {
		spec.Type, spec.LoadBalancerClass, spec.AllocateLoadBalancerNodePorts, spec.ExternalTrafficPolicy = corev1.ServiceTypeClusterIP, nil, nil, ""
		return nil
	}
	spec.Type, spec.LoadBalancerClass, spec.AllocateLoadBalancerNodePorts = corev1.ServiceTypeLoadBalancer, new(ControllerName), new(false)
	for _, ip := range wanted {
		ingress = append(ingress, corev1.LoadBalancerIngress{IP: ip, IPMode: new(corev1.LoadBalancerIPModeVIP)})
	}
	return ingress
}

// slicesFor returns a listener's slices. Each of a backend's own is copied into one, so that it changes as atomically.
// A backend that has none, or is invalid, gets an empty one, by which the nodes refuse its share.
func (p *Planner) slicesFor(d *draft, l *listener, family discoveryv1.AddressType) (out []*discoveryv1.EndpointSlice) {
	if l.proxied() {
		slice := newSlice(d, l.frontend(), family, proxyShare, 1, "", int32(p.ports[typed.NameOf(d)][l.Port]))
		slice.Endpoints = []discoveryv1.Endpoint{{Addresses: []string{p.proxyAddress(corev1.IPFamily(family)).String()}}}
		return append(out, slice)
	}
	if len(l.routes) == 0 {
		return nil
	}
	oldest := l.routes[0]
	var refs []gatewayv1.HTTPBackendRef
	for _, rule := range oldest.rules {
		refs = append(refs, rule.BackendRefs...)
	}
	weights := map[string]uint64{}
	for _, b := range p.resolve(oldest, refs) {
		share := fmt.Sprintf("%s:%d", b.target, b.port)
		weights[share] = min(weights[share]+b.weight, shares.MaxWeight)
		if b.weight == 0 {
			continue
		}
		// The slices of a later reference to the same backend replace these, with the sum of the weights.
		sources := slices.DeleteFunc(p.sources(b), func(s source) bool { return s.AddressType != family })
		if len(sources) == 0 {
			out = append(out, newSlice(d, l.frontend(), family, share, weights[share], "", l.Port))
		}
		for _, s := range sources {
			slice := newSlice(d, l.frontend(), family, share, weights[share], s.Name, s.port)
			for _, e := range s.Endpoints {
				slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: e.Addresses, Conditions: e.Conditions, NodeName: e.NodeName, Zone: e.Zone})
			}
			out = append(out, slice)
		}
	}
	return out
}

func sliceName(gateway typed.Name, f frontend, family discoveryv1.AddressType, share, source string) typed.Name {
	name := serviceName(gateway)
	name.Name = fmt.Sprintf("%s.%s.%s", name.Name, f, digest(family, share, source))
	return name
}

func newSlice(d *draft, f frontend, family discoveryv1.AddressType, share string, weight uint64, source string, port int32) *discoveryv1.EndpointSlice {
	gateway := typed.NameOf(d)
	return &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: sliceName(gateway, f, family, share, source).Name, OwnerReferences: typed.Owner(gateways, d),
			Labels:      map[string]string{discoveryv1.LabelServiceName: serviceName(gateway).Name, discoveryv1.LabelManagedBy: managerName},
			Annotations: map[string]string{shares.Name: share, shares.Weight: strconv.FormatUint(weight, 10)},
		},
		AddressType: family, Endpoints: []discoveryv1.Endpoint{},
		Ports: []discoveryv1.EndpointPort{{Name: new(f.String()), Protocol: &f.protocol, Port: &port}},
	}
}

// proxyAddress is invalid if the proxy has none in the family.
func (p *Planner) proxyAddress(family corev1.IPFamily) netip.Addr {
	for _, addr := range p.options.ProxyAddresses {
		if familyOf(addr) == family {
			return addr
		}
	}
	return netip.Addr{}
}
