package kubeapi

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"
)

// applyService takes the fields of a spec, in YAML's flow style.
func applyService(s *Server, name, spec string) (*corev1.Service, error) {
	stored, err := applyYAML(s, fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {%s}}", name, spec))
	if err != nil {
		return nil, err
	}
	var svc corev1.Service
	return &svc, json.Unmarshal(stored, &svc)
}

func specIs(t *testing.T, svc *corev1.Service, want string) {
	t.Helper()
	var spec corev1.ServiceSpec
	succeeds(t, yaml.UnmarshalStrict([]byte("{"+want+"}"), &spec))
	equal(t, "spec", string(mustJSON(svc.Spec)), string(mustJSON(spec)))
}

const (
	port80     = "ports: [{port: 80}]"
	plainIPv4  = "clusterIP: 198.18.0.17, clusterIPs: [198.18.0.17], ipFamilies: [IPv4], ipFamilyPolicy: SingleStack, internalTrafficPolicy: Cluster, sessionAffinity: None, "
	stored80   = "ports: [{port: 80, protocol: TCP, targetPort: 80}]"
	stored80NP = "ports: [{port: 80, protocol: TCP, targetPort: 80, nodePort: 30086}]"
)

func TestServiceDefaults(t *testing.T) {
	for given, want := range map[string]string{
		port80: plainIPv4 + "type: ClusterIP, " + stored80,
		"type: LoadBalancer, externalTrafficPolicy: Local, " + port80: plainIPv4 + stored80NP +
			", type: LoadBalancer, externalTrafficPolicy: Local, allocateLoadBalancerNodePorts: true, healthCheckNodePort: 30087",
		"type: LoadBalancer, allocateLoadBalancerNodePorts: false, " + port80: plainIPv4 + stored80 +
			", type: LoadBalancer, externalTrafficPolicy: Cluster, allocateLoadBalancerNodePorts: false",
		"type: NodePort, ports: [{name: t, port: 53}, {name: u, port: 53, protocol: UDP, targetPort: dns}]": plainIPv4 +
			"type: NodePort, externalTrafficPolicy: Cluster, ports: [{name: t, port: 53, protocol: TCP, targetPort: 53, nodePort: 30086}, " +
			"{name: u, port: 53, protocol: UDP, targetPort: dns, nodePort: 30086}]",
		"ipFamilyPolicy: PreferDualStack, ipFamilies: [IPv6], sessionAffinity: ClientIP, " + port80: stored80 +
			", type: ClusterIP, clusterIP: '2001:db8::101', clusterIPs: ['2001:db8::101', 198.18.0.17], ipFamilies: [IPv6, IPv4], ipFamilyPolicy: PreferDualStack, " +
			"internalTrafficPolicy: Cluster, sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 10800}}",
		"clusterIP: None": "type: ClusterIP, clusterIP: None, clusterIPs: [None], ipFamilies: [IPv4, IPv6], ipFamilyPolicy: RequireDualStack, " +
			"internalTrafficPolicy: Cluster, sessionAffinity: None",
		"type: ExternalName, externalName: example.com": "type: ExternalName, externalName: example.com, sessionAffinity: None",
	} {
		specIs(t, must(applyService(must(New(Options{ServiceCIDRs: dualStack})), "web", given)), want)
	}
}

func TestServiceValidation(t *testing.T) {
	s := must(New(Options{ServiceCIDRs: dualStack[:1]}))
	must(applyService(s, "taken", "type: NodePort, clusterIP: 198.18.0.5, ports: [{port: 80, nodePort: 30001}]"))
	for spec, want := range map[string]string{
		"":                                                             "spec.ports: Required",
		"ports: [{port: 0}]":                                           "spec.ports[0].port",
		"ports: [{port: 1, protocol: ICMP}]":                           "spec.ports[0].protocol",
		"ports: [{port: 1, targetPort: A_B}]":                          "spec.ports[0].targetPort",
		"ports: [{port: 1}, {port: 2}]":                                "needs a name",
		"ports: [{port: 1, nodePort: 30002}]":                          "may only be used when type is NodePort",
		"type: Other, " + port80:                                       "spec.type",
		"clusterIP: 198.18.0.5, " + port80:                             "already allocated",
		"clusterIP: 198.18.0.255, " + port80:                           "not in the valid range",
		"clusterIP: 198.19.0.1, " + port80:                             "not in the valid range",
		"clusterIP: nonsense, " + port80:                               "valid IP",
		"ipFamilies: [IPv6], " + port80:                                "not configured",
		"externalIPs: [127.0.0.1], " + port80:                          "loopback",
		"type: NodePort, clusterIP: None":                              "may not be None",
		"type: ExternalName":                                           "spec.externalName",
		"externalTrafficPolicy: Local, " + port80:                      "externally-accessible",
		"ipFamilyPolicy: RequireDualStack, " + port80:                  "not configured for dual-stack",
		"ports: [{name: a, port: 1}, {name: b, port: 1}]":              "Duplicate",
		"type: NodePort, ports: [{port: 1, nodePort: 80}]":             "not in the valid range 30000-32767",
		"type: NodePort, ports: [{port: 1, nodePort: 30001}]":          "already allocated",
		"loadBalancerSourceRanges: [198.19.0.0/16], " + port80:         "type is LoadBalancer",
		"type: LoadBalancer, loadBalancerSourceRanges: [x], " + port80: "valid CIDR",
		"type: LoadBalancer, healthCheckNodePort: 30005, " + port80:    "externalTrafficPolicy is Local",
		"sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 0}}, " + port80: "timeoutSeconds",
	} {
		refused(t, errOf(applyService(s, "web", spec)), apierrors.IsInvalid, want)
	}
	specIs(t, must(applyService(s, "web", "type: NodePort, "+port80)), plainIPv4+"type: NodePort, externalTrafficPolicy: Cluster, "+stored80NP)
}

func TestServiceUpdates(t *testing.T) {
	s := must(New(Options{ServiceCIDRs: dualStack}))
	const local = "type: LoadBalancer, externalTrafficPolicy: Local, " + port80
	first := must(applyService(s, "web", local))
	equal(t, "the same again", must(applyService(s, "web", local)), first)
	refused(t, errOf(applyService(s, "web", "clusterIP: 198.18.0.9, "+local)), apierrors.IsInvalid, "may not change")
	refused(t, errOf(applyService(s, "web", "healthCheckNodePort: 30009, "+local)), apierrors.IsInvalid, "may not change")
	refused(t, errOf(applyService(s, "web", "ipFamilies: [IPv6], "+local)), apierrors.IsInvalid, "must be IPv6")

	dual := must(applyService(s, "web", "ipFamilyPolicy: RequireDualStack, "+local))
	equal(t, "dual-stack", dual.Spec.ClusterIPs, []string{"198.18.0.17", "2001:db8::101"})
	specIs(t, must(applyService(s, "web", "type: NodePort, ipFamilyPolicy: SingleStack, "+port80)),
		plainIPv4+"type: NodePort, externalTrafficPolicy: Cluster, "+stored80NP)
	specIs(t, must(applyService(s, "web", port80)), plainIPv4+"type: ClusterIP, "+stored80)
	must(applyService(s, "web", "type: ExternalName, externalName: example.com"))
	must(applyService(s, "heir", "type: NodePort, ipFamilyPolicy: RequireDualStack, clusterIP: 198.18.0.17, clusterIPs: [198.18.0.17, '2001:db8::101'], "+
		"ports: [{name: a, port: 1, nodePort: 30086}, {name: b, port: 2, nodePort: 30087}]"))
}

// Whatever is written, no two Services share an address or a node port, and a
// range is full only when all of it is in use.
func TestAllocationNeitherSharesNorLeaks(t *testing.T) {
	const capacity = 6
	s := must(New(Options{ServiceCIDRs: []netip.Prefix{netip.MustParsePrefix("198.18.0.0/29")}}))
	random, live := rand.New(rand.NewPCG(1, 2)), map[string]*corev1.Service{}
	specs := []string{port80, "type: NodePort, " + port80, "type: LoadBalancer, externalTrafficPolicy: Local, ports: [{name: a, port: 80}, {name: b, port: 81}]"}
	full := 0
	for range 600 {
		name := fmt.Sprint("s", random.IntN(10))
		if live[name] != nil && random.IntN(3) == 0 {
			succeeds(t, s.Delete("v1", "Service", "", name))
			delete(live, name)
		} else if svc, err := applyService(s, name, specs[random.IntN(len(specs))]); live[name] == nil && len(live) == capacity {
			refused(t, err, anyError, "is full")
			full++
		} else {
			succeeds(t, err)
			live[name] = svc
		}
		addresses, ports, count := sets.New[string](), sets.New[int32](), 0
		for _, svc := range live {
			own := nodePortsOf(svc)
			if svc.Spec.HealthCheckNodePort != 0 {
				own = append(own, svc.Spec.HealthCheckNodePort)
			}
			addresses.Insert(svc.Spec.ClusterIP)
			ports.Insert(own...)
			count += len(own)
		}
		equal(t, "distinct addresses and node ports", []int{len(addresses), len(ports)}, []int{len(live), count})
		equal(t, "node ports in use", s.allocator.nodePorts.used, ports)
	}
	equal(t, "the range was full at times", full > 0, true)
}

func TestBackendValidation(t *testing.T) {
	s := must(New(Options{}))
	const slice, pod = "{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: a}, %s}", "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {%s}}"
	var stored struct{ Ports []map[string]any }
	succeeds(t, json.Unmarshal(must(applyYAML(s, fmt.Sprintf(slice, "addressType: IPv4, ports: [{port: 80}]"))), &stored))
	equal(t, "ports", stored.Ports, []map[string]any{{"name": "", "protocol": "TCP", "port": 80.0}})
	for object, want := range map[string]string{
		fmt.Sprintf(slice, "addressType: IPv6"):                                                         "immutable",
		fmt.Sprintf(slice, "addressType: IPv4, ports: [{port: 1}, {port: 2}]"):                          "Duplicate",
		fmt.Sprintf(slice, "addressType: IPv4, endpoints: [{}]"):                                        "at least 1 address",
		fmt.Sprintf(slice, "addressType: IPv4, endpoints: [{addresses: ['2001:db8::1']}]"):              "must be an IPv4 address",
		fmt.Sprintf(slice, "addressType: IPv4, endpoints: [{addresses: [127.0.0.1]}]"):                  "loopback",
		fmt.Sprintf(pod, "containers: [{ports: [{containerPort: 0}]}]"):                                 "containerPort",
		fmt.Sprintf(pod, "hostNetwork: true, containers: [{ports: [{containerPort: 1, hostPort: 2}]}]"): "must match",
	} {
		refused(t, errOf(applyYAML(s, object)), apierrors.IsInvalid, want)
	}
}
