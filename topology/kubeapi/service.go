package kubeapi

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func isLoadBalancer(svc *corev1.Service) bool { return svc.Spec.Type == corev1.ServiceTypeLoadBalancer }

func isHeadless(svc *corev1.Service) bool { return svc.Spec.ClusterIP == corev1.ClusterIPNone }

func needsClusterIP(svc *corev1.Service) bool { return svc.Spec.Type != corev1.ServiceTypeExternalName }

func allowsNodePorts(svc *corev1.Service) bool {
	return svc.Spec.Type == corev1.ServiceTypeNodePort || isLoadBalancer(svc)
}

// allocatesNodePorts needs a defaulted Service.
func allocatesNodePorts(svc *corev1.Service) bool {
	return svc.Spec.Type == corev1.ServiceTypeNodePort || isLoadBalancer(svc) && *svc.Spec.AllocateLoadBalancerNodePorts
}

func needsHealthCheck(svc *corev1.Service) bool {
	return isLoadBalancer(svc) && svc.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func isExternal(svc *corev1.Service) bool {
	return allowsNodePorts(svc) || svc.Spec.Type == corev1.ServiceTypeClusterIP && len(svc.Spec.ExternalIPs) > 0
}

func nodePortsOf(svc *corev1.Service) []int32 {
	var nodePorts []int32
	for _, port := range svc.Spec.Ports {
		if port.NodePort != 0 {
			nodePorts = append(nodePorts, port.NodePort)
		}
	}
	return nodePorts
}

func setDefault[T comparable](field *T, value T) {
	if *field == *new(T) {
		*field = value
	}
}

// defaultService sets the defaults that depend on nothing but the Service.
func defaultService(svc *corev1.Service) {
	spec := &svc.Spec
	setDefault(&spec.Type, corev1.ServiceTypeClusterIP)
	setDefault(&spec.SessionAffinity, corev1.ServiceAffinityNone)
	if spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		setDefault(&spec.SessionAffinityConfig, &corev1.SessionAffinityConfig{})
		setDefault(&spec.SessionAffinityConfig.ClientIP, &corev1.ClientIPConfig{})
		setDefault(&spec.SessionAffinityConfig.ClientIP.TimeoutSeconds, new(corev1.DefaultClientIPServiceAffinitySeconds))
	} else {
		spec.SessionAffinityConfig = nil
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		setDefault(&port.Protocol, corev1.ProtocolTCP)
		if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}
	if isExternal(svc) {
		setDefault(&spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if needsClusterIP(svc) {
		setDefault(&spec.InternalTrafficPolicy, new(corev1.ServiceInternalTrafficPolicyCluster))
	}
	if isLoadBalancer(svc) {
		setDefault(&spec.AllocateLoadBalancerNodePorts, new(true))
		for i := range svc.Status.LoadBalancer.Ingress {
			if ingress := &svc.Status.LoadBalancer.Ingress[i]; ingress.IP != "" {
				setDefault(&ingress.IPMode, new(corev1.LoadBalancerIPModeVIP))
			}
		}
	}
}

// keepAllocated carries over what was allocated and an update leaves out.
func keepAllocated(svc, old *corev1.Service) {
	spec, was := &svc.Spec, &old.Spec
	if needsClusterIP(svc) && needsClusterIP(old) {
		setDefault(&spec.ClusterIP, was.ClusterIP)
		if len(spec.ClusterIPs) == 0 {
			spec.ClusterIPs = slices.Clone(was.ClusterIPs)
		}
		if len(spec.IPFamilies) == 0 {
			spec.IPFamilies = slices.Clone(was.IPFamilies)
		}
	}
	// A client that knows only clusterIP changes it and sends clusterIPs back as it was.
	if spec.ClusterIP != was.ClusterIP && slices.Equal(spec.ClusterIPs, was.ClusterIPs) {
		spec.ClusterIPs = nil
	}
	if needsHealthCheck(svc) && needsHealthCheck(old) {
		setDefault(&spec.HealthCheckNodePort, was.HealthCheckNodePort)
	}
	if !allocatesNodePorts(svc) {
		return
	}
	requested := nodePortsOf(svc)
	for _, same := range []func(a, b corev1.ServicePort) bool{
		func(a, b corev1.ServicePort) bool { return a.Name == b.Name },
		func(a, b corev1.ServicePort) bool { return a.Port == b.Port },
	} {
		for i := range spec.Ports {
			for _, before := range was.Ports {
				if same(spec.Ports[i], before) && !slices.Contains(requested, before.NodePort) {
					adoptNodePort(svc, &spec.Ports[i], before.NodePort)
				}
			}
		}
	}
}

// adoptNodePort gives a node port to a port that has none, unless the Service
// already uses it for that protocol.
func adoptNodePort(svc *corev1.Service, port *corev1.ServicePort, nodePort int32) {
	if !slices.ContainsFunc(svc.Spec.Ports, func(other corev1.ServicePort) bool {
		return other.NodePort == nodePort && other.Protocol == port.Protocol
	}) {
		setDefault(&port.NodePort, nodePort)
	}
}

// dropUnneeded clears what a change of type or policy has made meaningless. A
// value that the update itself changed stays, for validation to refuse.
func dropUnneeded(svc, old *corev1.Service) {
	spec, was := &svc.Spec, &old.Spec
	lost := func(needs func(*corev1.Service) bool) bool { return needs(old) && !needs(svc) }
	if lost(needsClusterIP) {
		dropUnchanged(&spec.ClusterIP, was.ClusterIP)
		dropUnchanged(&spec.ClusterIPs, was.ClusterIPs)
		dropUnchanged(&spec.IPFamilies, was.IPFamilies)
		dropUnchanged(&spec.IPFamilyPolicy, was.IPFamilyPolicy)
		dropUnchanged(&spec.InternalTrafficPolicy, was.InternalTrafficPolicy)
	}
	if lost(allowsNodePorts) {
		for i := range spec.Ports {
			if slices.Contains(nodePortsOf(old), spec.Ports[i].NodePort) {
				spec.Ports[i].NodePort = 0
			}
		}
	}
	if lost(needsHealthCheck) {
		dropUnchanged(&spec.HealthCheckNodePort, was.HealthCheckNodePort)
	}
	if lost(isExternal) {
		dropUnchanged(&spec.ExternalTrafficPolicy, was.ExternalTrafficPolicy)
	}
	if lost(isLoadBalancer) {
		dropUnchanged(&spec.AllocateLoadBalancerNodePorts, was.AllocateLoadBalancerNodePorts)
		dropUnchanged(&spec.LoadBalancerClass, was.LoadBalancerClass)
		svc.Status.LoadBalancer = corev1.LoadBalancerStatus{}
	}
}

func dropUnchanged[T any](field *T, was T) {
	if reflect.DeepEqual(*field, was) {
		*field = *new(T)
	}
}
