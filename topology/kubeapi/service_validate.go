package kubeapi

import (
	"fmt"
	"net/netip"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	maxAffinitySeconds = 86400
	onlyLoadBalancer   = "may only be used when type is LoadBalancer"
)

// validateAddressing completes clusterIPs from clusterIP, and checks the fields
// that the choice of families rests on.
func validateAddressing(svc *corev1.Service) field.ErrorList {
	var p problems
	spec := &svc.Spec
	ipsPath, familiesPath := specPath.Child("clusterIPs"), specPath.Child("ipFamilies")
	if len(spec.ClusterIPs) == 0 && spec.ClusterIP != "" {
		spec.ClusterIPs = []string{spec.ClusterIP}
	}
	if !needsClusterIP(svc) {
		const why = "may not be set for ExternalName services"
		p.forbidIf(len(spec.ClusterIPs) > 0, ipsPath, why)
		p.forbidIf(len(spec.IPFamilies) > 0, familiesPath, why)
		p.forbidIf(spec.IPFamilyPolicy != nil, specPath.Child("ipFamilyPolicy"), why)
		return field.ErrorList(p)
	}

	if spec.IPFamilyPolicy != nil {
		p.add(oneOf(specPath.Child("ipFamilyPolicy"), *spec.IPFamilyPolicy,
			corev1.IPFamilyPolicySingleStack, corev1.IPFamilyPolicyPreferDualStack, corev1.IPFamilyPolicyRequireDualStack)...)
	}
	families := sets.New[corev1.IPFamily]()
	for i, family := range spec.IPFamilies {
		p.add(oneOf(familiesPath.Index(i), family, corev1.IPv4Protocol, corev1.IPv6Protocol)...)
		p.add(unique(families, familiesPath.Index(i), family)...)
	}
	if len(spec.ClusterIPs) > 0 && spec.ClusterIPs[0] != spec.ClusterIP {
		p.invalid(ipsPath, spec.ClusterIPs, "the first value must match clusterIP")
	}
	if isHeadless(svc) {
		p.forbidIf(len(spec.ClusterIPs) > 1, ipsPath, "None must be the only value")
		p.forbidIf(allowsNodePorts(svc), ipsPath, "may not be None for NodePort and LoadBalancer services")
		return field.ErrorList(p)
	}
	clear(families)
	for i, text := range spec.ClusterIPs {
		addr := p.address(ipsPath.Index(i), text)
		switch family := familyOf(addr); {
		case !addr.IsValid():
		case families.Has(family):
			p.invalid(ipsPath.Index(i), text, "may hold only one address of each family")
		case i < len(spec.IPFamilies) && spec.IPFamilies[i] != family:
			p.invalid(ipsPath.Index(i), text, fmt.Sprintf("must be %s, as ipFamilies[%d] says", spec.IPFamilies[i], i))
		default:
			families.Insert(family)
		}
	}
	return field.ErrorList(p)
}

// validateService checks a defaulted Service, apart from its addressing.
func validateService(svc *corev1.Service) field.ErrorList {
	var p problems
	spec := &svc.Spec
	p.add(oneOf(specPath.Child("type"), spec.Type, corev1.ServiceTypeClusterIP, corev1.ServiceTypeExternalName,
		corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort)...)
	if !needsClusterIP(svc) {
		p.invalid(specPath.Child("externalName"), spec.ExternalName, validation.IsDNS1123Subdomain(strings.TrimSuffix(spec.ExternalName, "."))...)
	}
	p.add(metavalidation.ValidateLabels(spec.Selector, specPath.Child("selector"))...)
	for i, text := range spec.ExternalIPs {
		p.routableAddress(specPath.Child("externalIPs").Index(i), text)
	}
	p.servicePorts(svc)
	p.trafficPolicies(svc)
	p.loadBalancer(svc)
	return field.ErrorList(p)
}

func (p *problems) servicePorts(svc *corev1.Service) {
	ports := svc.Spec.Ports
	if len(ports) == 0 && needsClusterIP(svc) && !isHeadless(svc) {
		p.add(field.Required(specPath.Child("ports"), ""))
	}
	names, numbers, nodePorts := sets.New[string](), sets.New[string](), sets.New[string]()
	for i, port := range ports {
		path := specPath.Child("ports").Index(i)
		if port.Name != "" {
			p.invalid(path.Child("name"), port.Name, validation.IsDNS1123Label(port.Name)...)
			p.add(unique(names, path.Child("name"), port.Name)...)
		} else if len(ports) > 1 {
			p.add(field.Required(path.Child("name"), "each of several ports needs a name"))
		}
		p.portNumber(path.Child("port"), port.Port)
		p.protocol(path.Child("protocol"), port.Protocol)
		p.add(unique(numbers, path, fmt.Sprintf("%d/%s", port.Port, port.Protocol))...)
		if target := port.TargetPort; target.Type == intstr.String {
			p.invalid(path.Child("targetPort"), target.StrVal, validation.IsValidPortName(target.StrVal)...)
		} else {
			p.portNumber(path.Child("targetPort"), target.IntVal)
		}
		if port.AppProtocol != nil {
			p.invalid(path.Child("appProtocol"), *port.AppProtocol, validation.IsQualifiedName(*port.AppProtocol)...)
		}
		if port.NodePort != 0 {
			p.forbidIf(!allowsNodePorts(svc), path.Child("nodePort"), "may only be used when type is NodePort or LoadBalancer")
			p.add(unique(nodePorts, path.Child("nodePort"), fmt.Sprintf("%d/%s", port.NodePort, port.Protocol))...)
		}
	}
}

func (p *problems) trafficPolicies(svc *corev1.Service) {
	spec := &svc.Spec
	p.add(oneOf(specPath.Child("sessionAffinity"), spec.SessionAffinity, corev1.ServiceAffinityClientIP, corev1.ServiceAffinityNone)...)
	if config := spec.SessionAffinityConfig; config != nil {
		seconds := *config.ClientIP.TimeoutSeconds
		p.invalid(specPath.Child("sessionAffinityConfig", "clientIP", "timeoutSeconds"), seconds,
			validation.IsInRange(int(seconds), 1, maxAffinitySeconds)...)
	}
	if path := specPath.Child("externalTrafficPolicy"); isExternal(svc) {
		p.add(oneOf(path, spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster, corev1.ServiceExternalTrafficPolicyLocal)...)
	} else {
		p.forbidIf(spec.ExternalTrafficPolicy != "", path, "may only be set for externally-accessible services")
	}
	if policy := spec.InternalTrafficPolicy; policy != nil {
		p.add(oneOf(specPath.Child("internalTrafficPolicy"), *policy, corev1.ServiceInternalTrafficPolicyCluster, corev1.ServiceInternalTrafficPolicyLocal)...)
	}
	if distribution := spec.TrafficDistribution; distribution != nil {
		p.add(oneOf(specPath.Child("trafficDistribution"), *distribution, "PreferClose", "PreferSameNode", "PreferSameZone")...)
	}
	p.forbidIf(spec.HealthCheckNodePort != 0 && !needsHealthCheck(svc), specPath.Child("healthCheckNodePort"),
		onlyLoadBalancer+" and externalTrafficPolicy is Local")
}

func (p *problems) loadBalancer(svc *corev1.Service) {
	spec := &svc.Spec
	rangesPath, ingressPath := specPath.Child("loadBalancerSourceRanges"), field.NewPath("status", "loadBalancer", "ingress")
	if !isLoadBalancer(svc) {
		p.forbidIf(len(spec.LoadBalancerSourceRanges) > 0, rangesPath, onlyLoadBalancer)
		p.forbidIf(spec.AllocateLoadBalancerNodePorts != nil, specPath.Child("allocateLoadBalancerNodePorts"), onlyLoadBalancer)
		p.forbidIf(spec.LoadBalancerClass != nil, specPath.Child("loadBalancerClass"), onlyLoadBalancer)
		p.forbidIf(len(svc.Status.LoadBalancer.Ingress) > 0, ingressPath, onlyLoadBalancer)
		return
	}
	for i, text := range spec.LoadBalancerSourceRanges {
		if _, err := netip.ParsePrefix(strings.TrimSpace(text)); err != nil {
			p.invalid(rangesPath.Index(i), text, "must be a valid CIDR")
		}
	}
	if class := spec.LoadBalancerClass; class != nil {
		p.invalid(specPath.Child("loadBalancerClass"), *class, validation.IsQualifiedName(*class)...)
	}
	for i, ingress := range svc.Status.LoadBalancer.Ingress {
		path := ingressPath.Index(i)
		if ingress.IP != "" {
			p.address(path.Child("ip"), ingress.IP)
			p.add(oneOf(path.Child("ipMode"), *ingress.IPMode, corev1.LoadBalancerIPModeProxy, corev1.LoadBalancerIPModeVIP)...)
		} else {
			p.forbidIf(ingress.IPMode != nil, path.Child("ipMode"), "may not be set without ip")
		}
		if _, err := netip.ParseAddr(ingress.Hostname); err == nil {
			p.invalid(path.Child("hostname"), ingress.Hostname, "must be a DNS name, not an IP address")
		} else if ingress.Hostname != "" {
			p.invalid(path.Child("hostname"), ingress.Hostname, validation.IsDNS1123Subdomain(ingress.Hostname)...)
		}
	}
}

func validateServiceUpdate(svc, old *corev1.Service) field.ErrorList {
	const immutable = "may not change once set"
	var p problems
	spec, was := &svc.Spec, &old.Spec
	for i := range min(len(spec.ClusterIPs), len(was.ClusterIPs)) {
		if spec.ClusterIPs[i] != was.ClusterIPs[i] {
			p.invalid(specPath.Child("clusterIPs").Index(i), spec.ClusterIPs[i], immutable)
		}
	}
	if needsHealthCheck(svc) && needsHealthCheck(old) && spec.HealthCheckNodePort != was.HealthCheckNodePort {
		p.invalid(specPath.Child("healthCheckNodePort"), spec.HealthCheckNodePort, immutable)
	}
	if isLoadBalancer(svc) && isLoadBalancer(old) && !reflect.DeepEqual(spec.LoadBalancerClass, was.LoadBalancerClass) {
		p.invalid(specPath.Child("loadBalancerClass"), spec.LoadBalancerClass, immutable)
	}
	return field.ErrorList(p)
}
