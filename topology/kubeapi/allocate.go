package kubeapi

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var errAllocated = errors.New("already allocated")

// allocator owns the cluster IPs and node ports of Services.
type allocator struct {
	families  []corev1.IPFamily // the primary family first
	addresses map[corev1.IPFamily]*pool[netip.Addr]
	nodePorts *pool[int32]
}

func newAllocator(prefixes []netip.Prefix) (*allocator, error) {
	a := &allocator{addresses: map[corev1.IPFamily]*pool[netip.Addr]{}, nodePorts: newNodePortPool()}
	for _, prefix := range prefixes {
		family := familyOf(prefix.Addr())
		switch {
		case !prefix.IsValid() || prefix != prefix.Masked() || prefix.Addr().Is4In6():
			return nil, fmt.Errorf("service CIDR %s is not a network prefix", prefix)
		case prefix.Addr().BitLen()-prefix.Bits() < 2:
			return nil, fmt.Errorf("service CIDR %s is too small: it needs at least 4 addresses", prefix)
		case a.addresses[family] != nil:
			return nil, fmt.Errorf("service CIDR %s is a second range for %s", prefix, family)
		}
		a.families = append(a.families, family)
		a.addresses[family] = newAddressPool(prefix)
	}
	return a, nil
}

func familyOf(addr netip.Addr) corev1.IPFamily {
	if addr.Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}

// admit defaults and validates a Service, and gives it addresses and node
// ports; old is nil for a new one. The returned function makes them its own.
func (a *allocator) admit(svc, old *corev1.Service) (func(), field.ErrorList) {
	defaultService(svc)
	if old != nil {
		keepAllocated(svc, old)
		dropUnneeded(svc, old)
	}
	if errs := validateAddressing(svc); len(errs) > 0 {
		return nil, errs
	}
	errs := a.chooseFamilies(svc, old)
	errs = append(errs, validateService(svc)...)
	if old != nil {
		errs = append(errs, validateServiceUpdate(svc, old)...)
	}
	if len(errs) > 0 {
		return nil, errs
	}
	c := a.claimsOf(old)
	return c.commit, append(c.assignAddresses(svc), c.assignNodePorts(svc, old == nil)...)
}

// release frees what a deleted Service held.
func (a *allocator) release(svc *corev1.Service) { a.claimsOf(svc).commit() }

// claims is what one write of a Service takes from all pools.
type claims struct {
	addresses map[corev1.IPFamily]*claim[netip.Addr]
	nodePorts *claim[int32]
}

func (a *allocator) claimsOf(old *corev1.Service) claims {
	addresses := map[corev1.IPFamily][]netip.Addr{}
	var ports []int32
	if old != nil {
		for _, text := range old.Spec.ClusterIPs {
			if addr, err := netip.ParseAddr(text); err == nil {
				addresses[familyOf(addr)] = []netip.Addr{addr}
			}
		}
		ports = slices.DeleteFunc(append(nodePortsOf(old), old.Spec.HealthCheckNodePort), func(port int32) bool { return port == 0 })
	}
	c := claims{addresses: map[corev1.IPFamily]*claim[netip.Addr]{}, nodePorts: a.nodePorts.claim(ports)}
	for family, p := range a.addresses {
		c.addresses[family] = p.claim(addresses[family])
	}
	return c
}

func (c claims) commit() {
	c.nodePorts.commit()
	for _, addresses := range c.addresses {
		addresses.commit()
	}
}

func (c claims) assignAddresses(svc *corev1.Service) field.ErrorList {
	spec := &svc.Spec
	if !needsClusterIP(svc) || isHeadless(svc) {
		return nil
	}
	for i, family := range spec.IPFamilies {
		path := specPath.Child("clusterIPs").Index(i)
		if i < len(spec.ClusterIPs) {
			if err := c.addresses[family].take(netip.MustParseAddr(spec.ClusterIPs[i])); err != nil {
				return field.ErrorList{field.Invalid(path, spec.ClusterIPs[i], err.Error())}
			}
			continue
		}
		addr, err := c.addresses[family].next()
		if err != nil {
			return field.ErrorList{field.InternalError(path, err)}
		}
		spec.ClusterIPs = append(spec.ClusterIPs, addr.String())
	}
	spec.ClusterIP = spec.ClusterIPs[0]
	return nil
}

func (c claims) assignNodePorts(svc *corev1.Service, isNew bool) (errs field.ErrorList) {
	spec := &svc.Spec
	portPath := func(i int) *field.Path { return specPath.Child("ports").Index(i).Child("nodePort") }
	healthPath := specPath.Child("healthCheckNodePort")
	take := func(path *field.Path, nodePort int32, clash bool) {
		err := errAllocated
		if !clash {
			err = c.nodePorts.take(nodePort)
		}
		if err != nil {
			errs = append(errs, field.Invalid(path, nodePort, err.Error()))
		}
	}
	next := func(path *field.Path) int32 {
		nodePort, err := c.nodePorts.next()
		if err != nil {
			errs = append(errs, field.InternalError(path, err))
		}
		return nodePort
	}

	// Requested values go first, so that allocation cannot take one of them.
	for i, port := range spec.Ports {
		if port.NodePort != 0 {
			take(portPath(i), port.NodePort, isNew && slices.ContainsFunc(spec.Ports[:i], func(other corev1.ServicePort) bool {
				return other.NodePort == port.NodePort && other.Port != port.Port
			}))
		}
	}
	if spec.HealthCheckNodePort != 0 {
		take(healthPath, spec.HealthCheckNodePort, slices.Contains(nodePortsOf(svc), spec.HealthCheckNodePort))
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		if port.NodePort != 0 || !allocatesNodePorts(svc) {
			continue
		}
		for _, other := range spec.Ports {
			if other.Port == port.Port {
				adoptNodePort(svc, port, other.NodePort)
			}
		}
		if port.NodePort == 0 {
			port.NodePort = next(portPath(i))
		}
	}
	if spec.HealthCheckNodePort == 0 && needsHealthCheck(svc) {
		spec.HealthCheckNodePort = next(healthPath)
	}
	return errs
}

// chooseFamilies completes ipFamilyPolicy and ipFamilies from what the Service
// asks for and what the cluster has.
func (a *allocator) chooseFamilies(svc, old *corev1.Service) field.ErrorList {
	if !needsClusterIP(svc) {
		return nil
	}
	spec := &svc.Spec
	policyPath := specPath.Child("ipFamilyPolicy")
	// Such a Service is only a DNS name, so the cluster's families do not limit it.
	unbound := isHeadless(svc) && len(spec.Selector) == 0
	switch {
	case spec.IPFamilyPolicy != nil:
	case old != nil && old.Spec.IPFamilyPolicy != nil:
		spec.IPFamilyPolicy = old.Spec.IPFamilyPolicy
	case unbound:
		spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
	default:
		spec.IPFamilyPolicy = new(corev1.IPFamilyPolicySingleStack)
	}
	single := *spec.IPFamilyPolicy == corev1.IPFamilyPolicySingleStack
	if old != nil && single {
		if slices.Equal(spec.ClusterIPs, old.Spec.ClusterIPs) {
			spec.ClusterIPs = spec.ClusterIPs[:min(1, len(spec.ClusterIPs))]
		}
		if slices.Equal(spec.IPFamilies, old.Spec.IPFamilies) {
			spec.IPFamilies = spec.IPFamilies[:min(1, len(spec.IPFamilies))]
		}
	} else if old != nil && (len(spec.ClusterIPs) < len(old.Spec.ClusterIPs) && !isHeadless(svc) || len(spec.IPFamilies) < len(old.Spec.IPFamilies)) {
		return field.ErrorList{field.Invalid(policyPath, *spec.IPFamilyPolicy, "must be SingleStack to release the secondary family")}
	}
	if single && (len(spec.ClusterIPs) > 1 || len(spec.IPFamilies) > 1) {
		return field.ErrorList{field.Invalid(policyPath, *spec.IPFamilyPolicy, "must be PreferDualStack or RequireDualStack with two families or cluster IPs")}
	}

	for i, text := range spec.ClusterIPs {
		if addr, err := netip.ParseAddr(text); err == nil && i == len(spec.IPFamilies) {
			spec.IPFamilies = append(spec.IPFamilies, familyOf(addr))
		}
	}
	if len(spec.IPFamilies) == 0 {
		if len(a.families) == 0 {
			return field.ErrorList{field.Forbidden(specPath.Child("clusterIPs"), "this cluster has no service CIDR")}
		}
		spec.IPFamilies = []corev1.IPFamily{a.families[0]}
	}
	if !single && len(spec.IPFamilies) == 1 && (unbound || len(a.families) == 2) {
		other := corev1.IPv4Protocol
		if spec.IPFamilies[0] == other {
			other = corev1.IPv6Protocol
		}
		spec.IPFamilies = append(spec.IPFamilies, other)
	}
	if unbound {
		return nil
	}
	if *spec.IPFamilyPolicy == corev1.IPFamilyPolicyRequireDualStack && len(a.families) < 2 {
		return field.ErrorList{field.Invalid(policyPath, *spec.IPFamilyPolicy, "this cluster is not configured for dual-stack services")}
	}
	for i, family := range spec.IPFamilies {
		if a.addresses[family] == nil {
			return field.ErrorList{field.Invalid(specPath.Child("ipFamilies").Index(i), family, "not configured on this cluster")}
		}
	}
	return nil
}
